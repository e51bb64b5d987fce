"""Child processes that run users' code, so that a crash fails one task and edited code is always read afresh."""

import os
import pickle
import queue
import subprocess
import sys
import threading
import traceback
import warnings
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, Self, TypeVar

from netsim.errors import InputError, Note, RunError, note, require_whole
from netsim.plugins import FAULTS, PLUG_IN_FOLDERS, own_neighbours

T = TypeVar("T")
MAX_JOBS = 1024
_PROTOCOL = 5  # of pickle; it passes arrays without copying them first
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
# The child's ends of the conversation.
_received: queue.SimpleQueue[Any] = queue.SimpleQueue()
_replies: BinaryIO
_asking = threading.Lock()
NOTES: list[str] = []  # those of the call under way


class Worker:
    """One child process, started when it is needed. It ends when its parent does, however that happens.

    `answer` is called here for each question that the child puts to `ask`.
    """

    def __init__(self, folder: Path, answer: Callable[[Any], Any] | None = None, pipe_bytes: int = -1) -> None:
        self._folder, self._answer, self._pipe_bytes = folder, answer, pipe_bytes
        self._child: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        self.submit(function, *arguments)
        return self.result()

    def submit(self, function: Callable[..., Any], *arguments: Any, keep_modules: bool = False) -> None:
        """Start a call. Unless it is to `keep_modules`, the child then forgets the users' files that it loaded."""
        self._child = self._child or self._start()
        self._send((function, arguments, keep_modules))

    def result(self) -> Any:
        """Wait for the call that was submitted."""
        while True:
            kind, value = self._receive()
            if kind == "note":
                note(value)
            elif kind == "question" and self._answer:
                self._send(self._answer(value))
            elif kind == "error":
                raise value
            else:
                return value

    def _send(self, message: Any) -> None:
        assert self._child and self._child.stdin
        with suppress(OSError, ValueError):  # if it has ended, the reply will say how
            pickle.dump(message, self._child.stdin, _PROTOCOL)
            self._child.stdin.flush()

    def _receive(self) -> tuple[str, Any]:
        assert self._child and self._child.stdout
        try:
            return pickle.load(self._child.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            status, self._child = self._child.wait(), None
            how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
            raise RunError(f"its process {how}") from None

    def stop(self) -> None:
        if child := self._child:
            child.kill()
            child.wait()

    def _start(self) -> subprocess.Popen[bytes]:
        path = os.pathsep.join(os.path.abspath(entry) for entry in sys.path if entry and entry not in PLUG_IN_FOLDERS)
        return subprocess.Popen(
            [sys.executable, "-P", "-c", "from netsim.worker import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pipesize=self._pipe_bytes,
            cwd=self._folder,
            env=os.environ | _ONE_THREAD | {"PYTHONPATH": path},
            start_new_session=True,  # Ctrl-C goes to the parent alone
        )


def require_jobs(jobs: int) -> None:
    require_whole("jobs", jobs, 1, MAX_JOBS)


def packed(value: Any) -> bytes:
    """For a child, with the code of any classes and functions that a script or a notebook defined."""
    import cloudpickle

    try:
        return cloudpickle.dumps(value)
    except Exception as error:
        raise InputError(
            f"with several jobs, each process needs a copy of your objects, which failed: {error}"
        ) from None


def unpacked(value: bytes) -> Any:
    try:
        return pickle.loads(value)
    except ModuleNotFoundError as error:
        raise InputError(f"a worker cannot rebuild your objects ({error}); name them, as in file.py:Class") from None


def ask(question: Any) -> Any:
    """In the child: the parent's answer."""
    with _asking:
        _reply("question", question)
        return _received.get()


def _reply(kind: str, value: Any) -> None:
    pickle.dump((kind, value), _replies, _PROTOCOL)
    _replies.flush()


def _pass_on_notes(show: Callable[..., None], message: Warning | str, category: type[Warning], *where: Any) -> None:
    if category is not Note:
        show(message, category, *where)
    elif str(message) not in NOTES:
        NOTES.append(str(message))
        with _asking:
            _reply("note", str(message))


def serve() -> None:
    global _replies
    requests, _replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what a controller prints must not mix with the replies
    sys.stdout = sys.stderr
    sys.path.append("")
    warnings.simplefilter("always", Note)
    warnings.showwarning = partial(_pass_on_notes, warnings.showwarning)
    sys.dont_write_bytecode = True  # cached bytecode misses an edit that keeps the file's size and second

    def listen() -> None:
        try:
            while True:
                _received.put(pickle.load(requests))
        finally:
            os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        function, arguments, keep_modules = _received.get()
        NOTES.clear()
        try:
            with nullcontext() if keep_modules else own_neighbours():
                reply = "result", function(*arguments)
        except FAULTS as error:
            if os.environ.get("NETSIM_TRACEBACK"):
                traceback.print_exc()
            text = str(error) if isinstance(error, InputError | RunError) else f"{type(error).__name__}: {error}"
            reply = "error", (InputError if isinstance(error, InputError) else RunError)(text)
        _reply(*reply)

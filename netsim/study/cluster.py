"""Tasks on a Dask cluster. Files go to the workers and outputs come back, so no disk need be shared."""

import logging
import os
import queue
import tempfile
import threading
import time
import uuid
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from netsim.errors import InputError, RunError
from netsim.files import atomic, claim
from netsim.study.mirror import Content, Mirror, content_of
from netsim.study.pools import Outcomes, attempt
from netsim.study.tasks import Task
from netsim.worker import Worker, ask

CONNECT_S = 10
RETURN_S = 20.0  # for a worker to come back, as when its nanny restarts it
_ANSWER_S = 300
_POLL_S = 0.5


class Cluster:
    def __init__(self, address: str, home: Path, stack: ExitStack) -> None:
        try:
            from distributed import Client, Queue
        except ImportError:
            raise InputError("--scheduler needs Dask: pip install 'dask[distributed]'") from None
        try:
            self._client = stack.enter_context(Client(address, timeout=CONNECT_S, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
        self._address, self._home = address, str(home.resolve())
        self._had_workers = self._has_workers()
        self._requests = Queue(client=self._client)
        threading.Thread(target=self._serve_files, daemon=True).start()

    def run(self, tasks: Sequence[Task], output: Path) -> Outcomes:
        contents = {path: content_of(path) for path in {path for task in tasks for path in task.files}}
        futures, finished = {}, queue.SimpleQueue[Any]()
        for task in tasks:
            sent = {path: contents[path] for path in task.files}
            future = self._client.submit(_in_mirror, task, sent, self._home, output, self._requests.name, pure=False)
            futures[future] = task
        threading.Thread(target=self._collect, args=(futures, finished), daemon=True).start()
        for _ in tasks:
            task, outcome, files = self._next(finished)
            self._had_workers = True
            for name, content in files.items():
                with atomic(claim(output / name, force=True)) as temporary:
                    temporary.write_bytes(content)
            yield task, outcome

    def _collect(self, futures: dict[Any, Task], finished: queue.SimpleQueue[Any]) -> None:
        """In a thread, since even a finished future blocks if the worker that holds its result has gone."""
        from distributed import CancelledError, as_completed

        for future in as_completed(futures, loop=self._client.loop):
            try:
                outcome, files = future.result()
            except (Exception, CancelledError) as error:
                outcome, files = f"the cluster could not run it: {type(error).__name__}: {error}", {}
            finished.put((futures.pop(future), outcome, files))
            future.release()

    def _next(self, finished: queue.SimpleQueue[Any]) -> Any:
        """The next result. Dask would wait for it for ever, even with no worker left."""
        idle_since_s = None
        while True:
            with suppress(queue.Empty):
                return finished.get(timeout=_POLL_S)
            if self._has_workers():
                self._had_workers, idle_since_s = True, None
            elif idle_since_s is None:
                idle_since_s = time.monotonic()
                wait = f"waiting {RETURN_S:g} s for one to return" if self._had_workers else "waiting for the first"
                logging.getLogger(__name__).warning(f"the Dask scheduler at {self._address} has no workers; {wait}")
            elif self._had_workers and time.monotonic() - idle_since_s > RETURN_S:
                raise RunError(
                    f"all workers of the Dask scheduler at {self._address} have gone; "
                    "what finished is kept, so start workers and run the sweep again"
                )

    def _has_workers(self) -> bool:
        try:
            return bool(self._client.nthreads())
        except Exception as error:  # Dask's type depends on how far its client has closed
            raise RunError(f"lost the Dask scheduler at {self._address}: {error}") from None

    def _serve_files(self) -> None:
        from distributed import Queue

        with suppress(Exception):  # it ends when the client closes
            while True:
                replies, path = self._requests.get()
                with closing(Queue(replies, self._client)) as reply:
                    reply.put(content_of(path))


def _in_mirror(
    task: Task, files: dict[str, Content], home: str, output: Path, requests: str
) -> tuple[dict[str, Any] | str, dict[str, bytes]]:
    """On a Dask worker: run a task among copies of its files, and give its outcome and the files that it made."""
    from distributed import Queue, get_worker

    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(dir=get_worker().local_directory))
        questions, replies = (stack.enter_context(closing(Queue(name))) for name in (requests, uuid.uuid4().hex))

        def fetch(path: str) -> Content:
            questions.put([replies.name, path])
            return replies.get(timeout=_ANSWER_S)

        mirror = Mirror(os.path.realpath(scratch), ask)
        mirror.copy_of(home).mkdir(parents=True)
        for path, content in files.items():
            mirror.put(path, content)
        output = mirror.copy_of(output)
        with Worker(mirror.copy_of(home), fetch) as worker:
            outcome = attempt(worker, replace(task, **mirror.moved(vars(task))), output, mirror)
        made = () if isinstance(outcome, str) else filter(Path.is_file, task.place(output).rglob("*"))
        return outcome, {str(path.relative_to(output)): path.read_bytes() for path in made}

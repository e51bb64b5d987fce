"""Where tasks run: on this machine's cores, or on a Dask cluster."""

import os
import queue
import re
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from netsim.errors import InputError, RunError
from netsim.files import atomic, claim
from netsim.study.tasks import Task, perform
from netsim.study.worker import Worker

Outcomes: TypeAlias = Iterator[tuple[Task, dict[str, Any] | str]]  # each task's record, or why it failed
CONNECT_S = 10


def _attempt(worker: Worker, task: Task, output: Path) -> dict[str, Any] | str:
    try:
        return worker.call(perform, task, output)
    except (InputError, RunError) as error:
        return str(error)


class Cores:
    """Child processes whose working folder is `home`."""

    def __init__(self, count: int, home: Path, stack: ExitStack) -> None:
        self._threads = stack.enter_context(ThreadPoolExecutor(count))
        workers = [stack.enter_context(Worker(home)) for _ in range(count)]
        stack.callback(self._threads.shutdown, wait=False, cancel_futures=True)
        self.first = workers[-1]
        self._idle: queue.LifoQueue[Worker] = queue.LifoQueue()
        for worker in workers:
            self._idle.put(worker)

    def run(self, tasks: Sequence[Task], output: Path) -> Outcomes:
        def on_idle_worker(task: Task) -> dict[str, Any] | str:
            worker = self._idle.get()
            try:
                return _attempt(worker, task, output)
            finally:
                self._idle.put(worker)

        futures = {self._threads.submit(on_idle_worker, task): task for task in tasks}
        return ((futures.pop(future), future.result()) for future in as_completed(futures))


class Cluster:
    """A Dask scheduler. Each task travels with its files, and its output comes back, so no disk need be shared."""

    def __init__(self, address: str, home: Path, stack: ExitStack) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("--scheduler needs Dask: pip install 'dask[distributed]'") from None
        try:
            self._client = stack.enter_context(Client(address, timeout=CONNECT_S, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
        self._home = home

    def run(self, tasks: Sequence[Task], output: Path) -> Outcomes:
        import distributed

        contents = {path: path.read_bytes() for path in {path for task in tasks for path in task.files}}
        futures = {}
        for task in tasks:
            files = {str(path): contents[path] for path in task.files}
            futures[self._client.submit(_with_copies, task, files, str(self._home), pure=False)] = task
        for future in distributed.as_completed(futures, loop=self._client.loop):
            task = futures.pop(future)
            try:
                outcome, files = future.result()
            except (Exception, distributed.CancelledError) as error:
                outcome, files = f"the cluster could not run it: {type(error).__name__}: {error}", {}
            future.release()
            for name, content in files.items():
                with atomic(claim(output / name, force=True)) as temporary:
                    temporary.write_bytes(content)
            yield task, outcome


def _with_copies(task: Task, files: dict[str, bytes], home: str) -> tuple[dict[str, Any] | str, dict[str, bytes]]:
    """On a Dask worker: run a task in a scratch folder that mirrors the paths of its files."""
    from distributed import get_worker

    with tempfile.TemporaryDirectory(dir=get_worker().local_directory) as scratch:
        mirror, output = Path(scratch, "mirror"), Path(scratch, "output")

        def copy_of(path: str) -> Path:
            return mirror / path.lstrip("/")

        def moved(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: moved(item) for key, item in value.items()}
            if isinstance(value, list):
                return list(map(moved, value))
            if not isinstance(value, str):
                return value
            absolute = r"(?<![^=])/[^,:]+"  # a whole value, or one of a controller's options
            return re.sub(absolute, lambda at: str(copy_of(at[0])) if os.path.exists(copy_of(at[0])) else at[0], value)

        copy_of(home).mkdir(parents=True)
        for path, content in files.items():
            claim(copy_of(path)).write_bytes(content)
        with Worker(copy_of(home)) as worker:
            outcome = _attempt(worker, replace(task, **moved(vars(task))), output)
        made = () if isinstance(outcome, str) else filter(Path.is_file, output.rglob("*"))
        return outcome, {str(path.relative_to(output)): path.read_bytes() for path in made}

"""Tasks on this machine's cores."""

import queue
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeAlias

from netsim.errors import InputError, RunError
from netsim.study.mirror import Mirror
from netsim.study.tasks import Task, perform
from netsim.worker import Worker

Outcomes: TypeAlias = Iterator[tuple[Task, dict[str, Any] | str]]  # each task's record, or why it failed


def attempt(worker: Worker, task: Task, output: Path, mirror: Mirror | None = None) -> dict[str, Any] | str:
    try:
        return worker.call(perform, task, output, mirror)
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
                return attempt(worker, task, output)
            finally:
                self._idle.put(worker)

        futures = {self._threads.submit(on_idle_worker, task): task for task in tasks}
        return ((futures.pop(future), future.result()) for future in as_completed(futures))

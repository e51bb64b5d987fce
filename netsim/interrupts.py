"""Holds Ctrl-C back during work on an HDF5 file.

h5py runs a finaliser for each of its objects, and Python discards a KeyboardInterrupt that is raised in one: the
program would carry on. Raised elsewhere in h5py, it could leave a file half made.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A SIGINT takes effect when the block, or the decorated function, ends. Keep it short."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield  # no Python handler can run here
        return
    held: list[int] = []
    signal.signal(signal.SIGINT, lambda number, _: held.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            signal.raise_signal(signal.SIGINT)

"""Ctrl-C and SIGTERM: both end a command in good order, and both can be held back."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from netsim.errors import WriteError

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def interruptible() -> Iterator[None]:
    """Either signal unwinds the block as a KeyboardInterrupt, and then exits with 128 plus its number."""
    received: list[int] = []
    process = os.getpid()

    def stop(number: int, _: object) -> None:
        if number == signal.SIGTERM and os.getpid() != process:  # a controller's pool is ending its forked workers
            os._exit(128 + number)
        received.append(number)
        raise KeyboardInterrupt

    try:
        with _handled(stop, lambda handler: handler != signal.SIG_IGN):
            yield
    except BaseException as error:  # a library that was being imported may have turned it into any error
        if not received or isinstance(error, WriteError):
            raise
        sys.exit(128 + received[0])


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Either signal takes effect when the block, or the decorated function, ends. Keep it short.

    h5py and importlib run finalisers, and Python discards a KeyboardInterrupt that is raised in one: the program would
    carry on. Raised elsewhere in h5py, it could leave a file half made.
    """
    held: list[int] = []
    try:
        with _handled(lambda number, _: held.append(number), callable):
            yield
    finally:
        if held:
            signal.raise_signal(held[0])


@contextmanager
def _handled(handler: Callable[[int, object], None], replaces: Callable[[object], bool]) -> Iterator[None]:
    """Give `handler` each signal whose present handler it `replaces`. Only the main thread handles signals."""
    numbers = _SIGNALS if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, handler) for number in numbers if replaces(signal.getsignal(number))}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)

"""The entry point, and the exit statuses. It imports nothing slow until it can catch Ctrl-C."""

import os
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from netsim.errors import InputError, Note, RunError, WriteError
from netsim.interrupts import interruptible, uninterrupted


def main(arguments: list[str] | None = None) -> None:
    """Exit 0 when done, 1 if a run or a verification failed, 2 for bad input, 130 at Ctrl-C and 143 at SIGTERM."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if "" not in sys.path:
        sys.path.append("")  # `module:Class` finds a module in this folder, after the installed ones
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]  # a terminal may lack "±"
    try:
        with interruptible(), _notes_printed():
            with uninterrupted():
                from netsim.cli.app import build_app

                app = build_app(arguments)
            app(arguments, prog_name="netsim")
    except MemoryError as error:
        _fail(error, f"out of memory; use a smaller batch or a smaller scenario. {error}".strip())
    except (InputError, RunError, OSError) as error:
        _fail(error, str(error))


@contextmanager
def _notes_printed() -> Iterator[None]:
    """Each once, as a plain line."""
    said, usual = set(), warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if category is not Note:
            usual(message, category, *where, **more)
        elif str(message) not in said:
            said.add(str(message))
            print(f"note: {message}", file=sys.stderr)

    with warnings.catch_warnings(action="always", category=Note):
        warnings.showwarning = show
        yield


def _fail(error: Exception, message: str) -> NoReturn:
    if os.environ.get("NETSIM_TRACEBACK"):
        traceback.print_exc()
    print("\n".join([f"error: {message}", *getattr(error, "__notes__", [])]), file=sys.stderr, flush=True)
    if isinstance(error, WriteError):
        os._exit(1)
    sys.exit(2 if isinstance(error, InputError | FileNotFoundError | PermissionError) else 1)

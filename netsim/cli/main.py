"""The entry point, and the exit statuses."""

import importlib
import os
import sys
import traceback
from typing import Annotated

import typer

from netsim.errors import InputError, RunError
from netsim.trace import WriteError

# Only the module of the command in use is imported.
COMMANDS = {
    "run": "runs:run",
    "replay": "runs:replay",
    "inspect": "runs:inspect",
    "recover": "runs:recover",
    "list": "scenarios:list_all",
    "init": "scenarios:init",
    "check": "scenarios:check",
    "mobility": "mobility:mobility",
    "train": "train:train",
    "compare": "studies:compare",
    "sweep": "studies:sweep",
    "reproduce": "reproduce:reproduce",
    "plot": "figures:plot",
    "view": "figures:view",
    "export": "figures:export",
}


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("netsim-spectrum"))
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """A discrete-event simulator for spectrum-sharing wireless networks."""


def build_app(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback(context_settings={"help_option_names": ["-h", "--help"]})(_root)
    for name in arguments[:1] if arguments and arguments[0] in COMMANDS else COMMANDS:
        module, function = COMMANDS[name].split(":")
        app.command(name)(getattr(importlib.import_module(f"netsim.cli.{module}"), function))
    return app


def main(arguments: list[str] | None = None) -> None:
    """Exit 0 when done, 1 if a run or a verification failed, and 2 for bad input."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if "" not in sys.path:
        sys.path.append("")  # `module:Class` finds a module in this folder, after the installed ones
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]  # a terminal may lack "±"
    try:
        build_app(arguments)(arguments, prog_name="netsim")
    except (InputError, RunError, OSError) as error:
        if os.environ.get("NETSIM_TRACEBACK"):
            traceback.print_exc()
        print("\n".join([f"error: {error}", *getattr(error, "__notes__", [])]), file=sys.stderr, flush=True)
        if isinstance(error, WriteError):
            os._exit(1)
        sys.exit(2 if isinstance(error, InputError | FileNotFoundError | PermissionError) else 1)

"""The commands, by name."""

import importlib
from typing import Annotated

import typer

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
    "raytrace": "raytrace:raytrace",
    "train": "train:train",
    "compare": "studies:compare",
    "sweep": "studies:sweep",
    "reproduce": "reproduce:reproduce",
    "plot": "plots:plot",
    "view": "plots:view",
    "export": "plots:export",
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
    wanted = [name for name in arguments[:1] if name in COMMANDS] or COMMANDS
    for name in () if arguments == ["--version"] else wanted:
        module, function = COMMANDS[name].split(":")
        app.command(name)(getattr(importlib.import_module(f"netsim.cli.{module}"), function))
    return app

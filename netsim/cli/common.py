"""Options and output that the commands share."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table

from netsim.report.tables import fitted, plain_text, result_table
from netsim.running import Result

_MOST_ROWS = 300  # Rich takes a third of a millisecond to lay out each

ScenarioArgument = Annotated[str, typer.Argument(metavar="SCENARIO", help="A shipped name or a YAML file.")]
TraceArgument = Annotated[str, typer.Argument(metavar="TRACE", help="An HDF5 trace.")]
ControllersOption = Annotated[
    list[str] | None,
    typer.Option(
        "--controller", "-c", help="A name, file.py:Class, module:Class or training folder, then any ,key=value."
    ),
]
SeedOption = Annotated[int, typer.Option(min=0, max=2**63 - 1, help="With the episode's number, it fixes every draw.")]
EpisodesOption = Annotated[int, typer.Option(min=1, help="How many episodes to run.")]
BatchOption = Annotated[int, typer.Option(min=1, help="Episodes run together. It is faster, and changes no result.")]
SetOption = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a scenario key.")]
JobsOption = Annotated[int, typer.Option("--jobs", "-j", min=1, help="Processes to use on this machine.")]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace existing output.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def show(*items: Any) -> None:
    """Print results. Text stays text."""
    console = Console(markup=False, emoji=False, highlight=False)
    for item in items:
        if not isinstance(item, Table):
            console.print(item, soft_wrap=True)
        elif item.row_count > _MOST_ROWS:
            print(plain_text(item))
        elif not item.columns[0].no_wrap:
            console.print(item)
        else:  # a terminal would break its lines, but a file or a pipe takes them whole
            for part in fitted(item, console.width) if console.is_terminal else [item]:
                Console(width=10_000, highlight=False).print(part)


def show_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def show_result(result: Result, as_json: bool) -> None:
    if as_json:
        show_json(result.summary)
    else:
        show(result_table(result), *([f"Trace: {result.trace}"] if result.trace else []))


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float, float], None] | None]:
    """A function of (done, total) that draws a bar with the time left on stderr; None if that is no terminal."""
    console = Console(stderr=True)
    with redirect_stdout(sys.stderr):  # what a controller prints must not spoil the results
        if not console.is_terminal:
            yield None
            return
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
        )
        with Progress(*columns, console=console, transient=True, refresh_per_second=4) as bar:
            task = bar.add_task(title, total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)

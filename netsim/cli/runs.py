"""`run`, `replay`, `inspect` and `recover`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from netsim import running, trace
from netsim.cli.common import (
    BatchOption,
    ControllersOption,
    EpisodesOption,
    ForceOption,
    JobsOption,
    JsonOption,
    ScenarioArgument,
    SeedOption,
    SetOption,
    TraceArgument,
    progress_bar,
    show,
    show_json,
    show_result,
)
from netsim.errors import InputError
from netsim.report.inspection import run_tables, slot_tables, stored_result


def run(
    scenario: ScenarioArgument,
    controllers: ControllersOption = None,
    seed: SeedOption = 0,
    episodes: EpisodesOption = 1,
    batch: BatchOption = 1,
    jobs: JobsOption = 1,
    settings: SetOption = None,
    record: Annotated[Literal["standard", "channels", "none"], typer.Option(help="What the trace holds.")] = "standard",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The trace; traces/NAME-N.h5 by default.")
    ] = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Run a scenario, print its figures and write a trace. Repeat -c to give parts to different controllers."""
    with progress_bar(scenario) as progress:
        result = running.run(
            scenario,
            controllers or None,
            seed=seed,
            episodes=episodes,
            batch=batch,
            jobs=jobs,
            overrides=settings or (),
            record=record,
            output=output,
            force=force,
            progress=progress,
        )
    show_result(result, as_json)


def replay(
    path: TraceArgument,
    verify: Annotated[bool, typer.Option("--verify", help="Exit 1 at the first slot that differs.")] = False,
    controllers: ControllersOption = None,
    models: Annotated[
        list[str] | None, typer.Option("--model", help="A file or module with models that the run used.")
    ] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="metrics.NAME=FILE.py:CLASS", help="Measure this too.")
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write the replay as a new trace.")] = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Play a trace's commands through the engine again, or give its world to another controller."""
    with progress_bar(path) as progress:
        result = running.replay(
            path,
            controllers or None,
            verify=verify,
            models=models or (),
            overrides=settings or (),
            output=output,
            force=force,
            progress=progress,
        )
    show_result(result, as_json)
    if verify:
        typer.echo("Verified: every slot matches the trace.", err=as_json)


def inspect(
    path: TraceArgument,
    slot: Annotated[int | None, typer.Option(min=0, help="Show this slot, with its messages.")] = None,
    episode: Annotated[int | None, typer.Option(min=0, help="The episode of --slot; 0 by default.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the run's figures as one JSON object.")] = False,
) -> None:
    """Show a run, or one slot of it."""
    if (slot is None and episode is not None) or (slot is not None and as_json):
        raise InputError("--episode goes with --slot, and --json without it; `netsim export` writes slots as data")
    with trace.open_trace(path) as opened:
        if as_json:
            show_json(stored_result(opened).summary)
        else:
            show(*(run_tables(opened) if slot is None else slot_tables(opened, episode or 0, slot)))


def recover(
    path: TraceArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="The new file.")],
    force: ForceOption = False,
) -> None:
    """Make an ordinary HDF5 file of a trace whose run was killed."""
    show(f"Recovered {trace.recover(path, output, force):,} slots to {output}")

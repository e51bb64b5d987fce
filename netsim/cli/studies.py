"""`compare` and `sweep`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

import typer

from netsim import study
from netsim.cli.common import (
    BatchOption,
    ControllersOption,
    EpisodesOption,
    JobsOption,
    JsonOption,
    ScenarioArgument,
    SeedOption,
    SetOption,
    progress_bar,
    show,
    show_json,
)
from netsim.errors import InputError, RunError
from netsim.report.comparison import comparison_tables, sweep_tables
from netsim.scenario.load import parse_overrides
from netsim.scenario.vary import parse_vary
from netsim.study.folder import TABLE
from netsim.study.schema import is_study
from netsim.study.sweeping import failure_lines

SchedulerOption = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")]
AgainOption = Annotated[bool, typer.Option("--force", help="Do everything again, even in a folder with other files.")]
QuickOption = Annotated[bool, typer.Option("--quick", help="Run the short form, whose learners are undertrained.")]
UNDERTRAINED = "This is the quick form: its learners are undertrained and its episodes few, so draw no conclusions."
_MOST_ROWS = 200


@contextmanager
def steps_shown(title: str) -> Iterator[Callable[[study.Step], None]]:
    """A bar in a terminal, and a line a task elsewhere."""
    with progress_bar(title) as bar:

        def note(step: study.Step) -> None:
            if bar:
                bar(step.done, step.total)
            if not step.name:
                typer.echo(f"{title}: {step.total} {step.phase} to do, {step.reused} already done", err=True)
            elif step.error or not bar:
                left = f"; about {timedelta(seconds=round(step.left_s))} left" if step.left_s else ""
                typer.echo(
                    f"[{step.done}/{step.total}] {step.name}: {'failed' if step.error else 'done'}{left}", err=True
                )

        yield note


def carry_out(plan: study.Study, output: Path, figures: Path, quick: bool, **how: Any) -> study.Sweep:
    """Run a study, print its tables and, if nothing failed, draw its plots."""
    plan = plan.shortened() if quick else plan
    with steps_shown(plan.name or str(plan.scenario)) as progress:
        done = study.run_study(plan, output, progress=progress, **how)
    if len(done.frame) and len(done.manifest["cells"]) <= _MOST_ROWS:
        show(*sweep_tables(done))
    show(f"Table: {output / TABLE}")
    if plan.figures and not done.failures:
        from netsim.report.drawings import draw_study

        show(*(f"Figure: {path}" for path in draw_study(plan, done, figures, quick)))
    return done


def raise_failures(sweeps: list[study.Sweep]) -> None:
    failures = [failure for done in sweeps for failure in done.failures]
    if failures:
        heading = f"{len(failures):,} failed; the rest are kept, and running again retries these"
        raise RunError("\n  ".join([heading, *failure_lines(failures)]))


def compare(
    scenario: ScenarioArgument,
    controllers: ControllersOption = None,
    seed: SeedOption = 0,
    episodes: EpisodesOption = 10,
    batch: BatchOption = 1,
    jobs: JobsOption = 1,
    settings: SetOption = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Keep traces and a table here.")] = None,
    force: AgainOption = False,
    as_json: JsonOption = False,
    intervals: Annotated[
        bool, typer.Option("--intervals", help="With --json: add intervals, paired differences and units.")
    ] = False,
) -> None:
    """Run controllers on the same worlds. -c 'runs/gcn-*' counts several training folders as one method."""
    if intervals and not as_json:
        raise InputError("--intervals goes with --json; the tables always have them")
    with steps_shown(scenario) as progress:
        results = study.compare(
            scenario,
            controllers or [],
            seed=seed,
            episodes=episodes,
            batch=batch,
            jobs=jobs,
            overrides=settings or (),
            output=output,
            force=force,
            progress=progress,
        )
    if as_json:
        show_json(results.intervals if intervals else results.summary)
    else:
        show(*comparison_tables(results), *([f"Table: {output / TABLE}"] if output else []))


def sweep(
    source: Annotated[str, typer.Argument(metavar="SCENARIO", help="A shipped name, a scenario file or a study file.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder. Run again, only what it lacks is done.")],
    vary: Annotated[list[str] | None, typer.Option(metavar="KEY=V1,V2", help="A scenario key and its values.")] = None,
    controllers: ControllersOption = None,
    seeds: Annotated[list[int] | None, typer.Option("--seed", min=0, help="Repeat for several; 0 by default.")] = None,
    episodes: Annotated[int | None, typer.Option(min=1, help="For each cell; 10 by default.")] = None,
    batch: Annotated[int | None, typer.Option(min=1, help="Episodes run together; 1 by default.")] = None,
    settings: SetOption = None,
    record: Annotated[str | None, typer.Option(metavar="standard|channels|none", help="What traces hold.")] = None,
    jobs: JobsOption = 1,
    scheduler: SchedulerOption = None,
    quick: QuickOption = False,
    force: AgainOption = False,
    tidy: Annotated[bool, typer.Option("--tidy", help="Delete results that this sweep no longer uses.")] = False,
) -> None:
    """Run controllers over a grid of scenarios, with a trace a cell and a CSV row an episode."""
    given: dict[str, Any] = {
        "set": parse_overrides(settings or ()),
        "vary": parse_vary(vary or ()),
        "controllers": controllers,
        "seeds": seeds,
        "episodes": episodes,
        "batch": batch,
        "record": record,
    }
    given = {name: value for name, value in given.items() if value}
    if not is_study(source):
        plan = study.load_study({"scenario": source} | given)
    elif given:
        raise InputError(f"{source} is a study file, so write these in it: {', '.join(given)}")
    else:
        plan = study.load_study(source)
    raise_failures([carry_out(plan, output, output, quick, jobs=jobs, scheduler=scheduler, force=force, tidy=tidy)])
    if quick:
        show(UNDERTRAINED)

"""`train`."""

import math
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from netsim.cli.common import (
    ForceOption,
    JsonOption,
    ScenarioArgument,
    SeedOption,
    SetOption,
    progress_bar,
    show,
    show_json,
)
from netsim.control.loading import registered
from netsim.learning.curves import read_units
from netsim.report.tables import USERS_RATES, label_of, number, own_figures, table

if TYPE_CHECKING:
    from netsim.learning.trainer import Status
    from netsim.learning.training import Training

_SHOWN = ("sum_rate_bps", "energy_efficiency_bit_per_j", "pu_violation_rate", "completed", "arrival_error_m")


def train(
    scenario: ScenarioArgument,
    learner: Annotated[
        str, typer.Option("--controller", "-c", help="A learner's name or file.py:Class, then any ,key=value.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The training folder.")],
    minutes: Annotated[float | None, typer.Option(help="The budget in wall time.")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="The budget in rounds of experience and updates.")] = None,
    seed: SeedOption = 0,
    device: Annotated[str, typer.Option(help="A torch device, such as cpu or cuda.")] = "cpu",
    resume: Annotated[bool, typer.Option("--resume", help="Continue from the folder's last checkpoint.")] = False,
    settings: SetOption = None,
    vary: Annotated[
        list[str] | None, typer.Option(metavar="KEY=V1,V2", help="Draw a scenario key afresh for each batch.")
    ] = None,
    eval_episodes: Annotated[int, typer.Option(min=0, help="Episodes in an evaluation; 0 for none.")] = 32,
    eval_every: Annotated[
        int | None, typer.Option(min=1, help="Steps between evaluations; by default they take a tenth of the work.")
    ] = None,
    score: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The figure that picks the best checkpoint; -NAME if less is better."),
    ] = None,
    checkpoint_s: Annotated[float, typer.Option(min=0, help="Seconds between checkpoints.")] = 10,
    threads: Annotated[int, typer.Option(min=1, help="Threads for torch.")] = 1,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Train a learner. The folder then works as a controller: -c DIR."""
    from netsim.learning import training

    try:
        with _progress(f"{learner} on {scenario}") as progress:
            done = training.train(
                scenario,
                learner,
                output,
                minutes=minutes,
                steps=steps,
                seed=seed,
                device=device,
                resume=resume,
                force=force,
                overrides=settings or (),
                vary=vary or (),
                eval_episodes=eval_episodes,
                eval_every=eval_every,
                score=score,
                checkpoint_s=checkpoint_s,
                threads=threads,
                progress=progress,
            )
    except KeyboardInterrupt:
        print("stopped; the same command with --resume continues from the last checkpoint", file=sys.stderr)
        raise
    if as_json:
        show_json(asdict(done) | {"folder": str(done.folder)})
    else:
        _show_training(done, score)
        folder = "./" * (str(output) in registered()) + str(output)  # a bare name means the installed controller
        show(f"Run it with: {shlex.join(['netsim', 'run', scenario, '-c', folder])}")


@contextmanager
def _progress(title: str) -> Iterator[Callable[["Status"], None]]:
    """A bar in a terminal; in a log, a line for each tenth of the budget."""
    tenths = 0

    def log(status: "Status") -> None:
        nonlocal tenths
        if int(10 * status.share) > tenths:
            tenths = int(10 * status.share)
            score = "" if math.isnan(status.score) else f", score {number(status.score)}"
            left_s = status.wall_s * (1 / status.share - 1)
            print(f"{status.share:4.0%}  step {status.step:,}{score}, {left_s:,.0f} s left", file=sys.stderr)

    with progress_bar(title) as bar:
        yield log if bar is None else lambda status: bar(status.share, 1)


def _show_training(done: "Training", score: str | None) -> None:
    curves, units = done.curves["evaluation"], read_units(done.folder)
    shown = dict.fromkeys([*_SHOWN, *USERS_RATES, *own_figures(units), *([score.removeprefix("-")] if score else [])])
    if done.best_score is not None:
        columns = {"Untrained": 0, "Best": curves["step"].tolist().index(done.best_step), "Latest": -1}
        rows = [["Step", *(f"{curves['step'][index]:,}" for index in columns.values()), ""]]
        for name in filter(curves.__contains__, shown):
            title, unit, scale = label_of(name, units)
            means, halves = curves[name] / scale, curves[f"{name}_ci95"] / scale
            cells = (
                number(means[at]) + f" ± {number(halves[at], 2)}" * bool(halves[at] > 0) for at in columns.values()
            )
            rows.append([title, *cells, unit])
        show(table("Evaluation, on the episodes that picked the best (mean ± 95%)", ["Figure", *columns, "Unit"], rows))
    show(f"{done.steps:,} steps and {done.slots:,} slots in {done.wall_s:,.1f} s ({done.cpu_s:,.1f} s of CPU)")

"""`plot`, `view` and `export`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from netsim.cli.common import ForceOption, TraceArgument, show
from netsim.errors import InputError

EpisodeOption = Annotated[int | None, typer.Option(min=0, help="Only this episode of a trace.")]
SlotsOption = Annotated[
    str | None, typer.Option(metavar="FIRST:END", help="Only these slots, END excluded. Either side can be empty.")
]


def _slots(text: str | None) -> slice:
    match = re.fullmatch(r"\s*(\d{0,18})\s*:\s*(\d{0,18})\s*", text or ":")
    if not match:
        raise InputError(f"--slots takes FIRST:END, such as 0:1000 or 500:, not {text!r}")
    return slice(*(int(bound) if bound else None for bound in match.groups()))


def _pairs(options: list[str] | None) -> dict[str, list[str]]:
    pairs: dict[str, list[str]] = {}
    for option in options or ():
        key, equals, value = option.partition("=")
        if not equals:
            raise InputError(f"--where takes KEY=VALUE, such as csi.loss=0.1, not {option!r}")
        pairs.setdefault(key.strip(), []).append(value.strip())
    return pairs


def plot(
    sources: Annotated[
        list[Path], typer.Argument(metavar="SOURCE...", help="Traces, sweep folders or training folders.")
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A .pdf, .svg or .png file; NAME-KIND-N.pdf by default.")
    ] = None,
    kind: Annotated[
        str | None,
        typer.Option(
            help="Traces: overview, map, walks, rate, energy, queues, spectrum, serving, sensing, interference, "
            "values, cdf, bars. Sweeps: lines, bars, cdf, curves. Training: curves."
        ),
    ] = None,
    metrics: Annotated[
        list[str] | None,
        typer.Option(
            "--metric", help="A figure, a log or a learning curve; for a cdf, rate, sinr or delay. Repeatable."
        ),
    ] = None,
    x: Annotated[str | None, typer.Option("--x", metavar="KEY", help="The swept key, or a curve's x axis.")] = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="Keep only these rows of a sweep. Repeatable.")
    ] = None,
    episode: EpisodeOption = None,
    slots: SlotsOption = None,
    smooth: Annotated[int, typer.Option(min=1, help="Points in a learning curve's moving mean.")] = 1,
    baseline: Annotated[
        str | None, typer.Option(metavar="CONTROLLER", help="Draw a sweep's paired differences from this one.")
    ] = None,
    log: Annotated[list[str] | None, typer.Option(metavar="x|y", help="A logarithmic axis. Repeatable.")] = None,
    title: Annotated[str, typer.Option(help="A title above the plot.")] = "",
    x_labels: Annotated[
        list[str] | None, typer.Option("--x-label", help="The x axis's title. Repeat it for further panels.")
    ] = None,
    y_labels: Annotated[list[str] | None, typer.Option("--y-label", help="Likewise, the y axis's.")] = None,
    width_in: Annotated[float | None, typer.Option(help="The width in inches; 3.5 for a single plot.")] = None,
    force: ForceOption = False,
) -> None:
    """Draw a plot for a paper from traces, a sweep or training folders."""
    from netsim.report import plotting

    options = plotting.Options(
        tuple(metrics or ()), x, _pairs(where), episode, _slots(slots), smooth, baseline, tuple(log or ())
    )
    path = plotting.plot(
        sources,
        output,
        kind,
        options,
        title=title,
        x_labels=x_labels or (),
        y_labels=y_labels or (),
        width_in=width_in,
        force=force,
    )
    show(f"Wrote {path}")


def view(
    path: TraceArgument,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The page; NAME-N.html by default.")] = None,
    episode: Annotated[int, typer.Option(min=0, help="The episode to play.")] = 0,
    slots: SlotsOption = None,
    force: ForceOption = False,
) -> None:
    """Write one HTML file that plays an episode, and works offline."""
    from netsim.report.viewer import write_page

    show(f"Wrote {write_page(path, output, episode=episode, slots=_slots(slots), force=force)}")


def export(
    path: TraceArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="A .csv or .mat file.")],
    table: Annotated[
        str | None,
        typer.Option(
            help="What a CSV holds: slots (default), users, stations, uavs, transmissions, sensing, messages, "
            "episodes, figures, log/NAME or metrics/NAME."
        ),
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A group or dataset for a .mat file. Repeatable.")
    ] = None,
    episode: EpisodeOption = None,
    slots: SlotsOption = None,
    force: ForceOption = False,
) -> None:
    """Write one of a trace's tables as CSV, or its arrays for MATLAB."""
    from netsim.report import exporting

    written = exporting.export(
        path, output, table=table, only=only or (), episode=episode, slots=_slots(slots), force=force
    )
    show(f"Wrote {written}")

"""`netsim plot`: from traces, sweep folders or training folders to a plot."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from netsim.errors import InputError
from netsim.files import claim, numbered
from netsim.report import distributions, maps, style
from netsim.report.inspection import stored_result
from netsim.report.panels import fixed_panels, value_panels
from netsim.report.sources import credit_traces, remarks, selections
from netsim.report.tables import counted, remarked
from netsim.running.result import MARKS, merged_units
from netsim.trace.selection import ALL

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Options:
    """What `make_figure` draws. They are the options of `netsim plot`."""

    metrics: Sequence[str] = ()  #: figures, logs, learning curves, or the quantities of a cdf
    x: str | None = None  #: the swept key, or what learning curves are drawn against
    where: Mapping[str, Sequence[str]] = field(default_factory=dict)  #: the controllers or values to keep
    episode: int | None = None  #: by default lines are means over all episodes, and the rest shows episode 0
    slots: slice = field(default_factory=lambda: ALL)  #: the part of each episode to draw
    smooth: int = 1  #: the points in a learning curve's trailing mean
    baseline: str | None = None  #: a sweep's controller, from which paired differences are drawn
    log: Sequence[str] = ()  #: the logarithmic axes of `lines`: "x", "y" or both


_AVERAGED = ("rate", "energy", "queues", "values")
_OVER_TIME = ("overview", "map", "walks", *_AVERAGED, "spectrum", "serving", "sensing", "interference")
_KINDS = {"trace": (*_OVER_TIME, "cdf", "bars"), "sweep": ("lines", "bars", "cdf", "curves"), "training": ("curves",)}
_USES = dict.fromkeys(_OVER_TIME, ("episode", "slots")) | {
    "values": ("metrics", "episode", "slots"),
    "cdf": ("metrics", "where", "episode", "slots"),
    "lines": ("metrics", "x", "where", "baseline", "log"),
    "bars": ("metrics", "where", "baseline"),
    "curves": ("metrics", "x", "smooth"),
}


def plot(
    sources: str | Path | Sequence[str | Path],
    output: str | Path | None = None,
    kind: str | None = None,
    options: Options | None = None,
    *,
    title: str = "",
    x_labels: Sequence[str] = (),
    y_labels: Sequence[str] = (),
    width_in: float | None = None,
    force: bool = False,
) -> Path:
    """Draw and save. Without `output`, the file is a numbered PDF in the working folder."""
    paths = _paths(sources)
    if output:
        style.check_format(output)
        claim(output, force, paths)
    if width_in is not None and not 2.5 <= width_in <= 20:
        raise InputError(f"--width-in is from 2.5 to 20 inches, not {width_in}")
    figure = make_figure(paths, kind, options)
    style.relabel(figure, x_labels, y_labels)
    if width_in:
        figure.set_figwidth(width_in)
    stem = "-".join(filter(None, [paths[0].resolve().stem, kind]))
    return style.save(figure, output or numbered(".", stem, ".pdf"), force or not output, title)


@style.styled()
def make_figure(
    sources: str | Path | Sequence[str | Path], kind: str | None = None, options: Options | None = None
) -> Figure:
    """The matplotlib figure that `netsim plot` would draw, to change before `style.save` writes it."""
    paths, options = _paths(sources), options or Options()
    source, *others = {_source(path) for path in paths}
    if others or (source == "sweep" and len(paths) > 1):
        raise InputError("give any number of traces, any number of training folders, or one sweep folder")
    figure = _drawn(paths, source, kind, options)
    if source == "trace":
        credit_traces(figure, paths)
    else:
        for path in paths:
            style.credit(figure, path, source)
    return figure


def _drawn(paths: list[Path], source: str, kind: str | None, options: Options) -> Figure:
    if kind is not None and kind not in _KINDS[source]:
        raise InputError(f"--kind for a {source} is one of {', '.join(_KINDS[source])}, not {kind!r}")
    if source == "sweep" and kind != "curves":
        rows, keys = _sweep_rows(paths[0], options.where)
        kind = kind or ("lines" if keys or options.x else "bars")
    kind = kind or ("values" if source == "trace" and options.metrics else _KINDS[source][0])
    for name in (option.name for option in fields(Options)):
        if name not in _USES[kind] and getattr(options, name) != getattr(Options(), name):
            raise InputError(f"--{name.replace('metrics', 'metric')} does not apply to --kind {kind}")
    if kind in _OVER_TIME:
        return _trace_figure(paths, kind, options)
    if kind == "curves":
        from netsim.report import curves
        from netsim.study import open_sweep

        methods = open_sweep(paths[0]).trainings() if source == "sweep" else curves.methods_of(paths)
        return curves.curve_figure(methods, options.metrics, options.x, options.smooth)
    if source == "trace" and (options.where or options.baseline):
        raise InputError(f"--{'where' if options.where else 'baseline'} applies only to a sweep")
    if kind == "cdf":
        pools = _trace_pools(paths, options) if source == "trace" else _sweep_pools(paths[0], rows, keys)
        return distributions.cdf_plot(pools, options.metrics, options.episode, options.slots)
    if source == "trace":
        rows, keys = _trace_rows(paths), []
    return _chart(rows, keys, kind, options)


def _paths(sources: str | Path | Sequence[str | Path]) -> list[Path]:
    paths = [Path(sources)] if isinstance(sources, str | Path) else list(dict.fromkeys(map(Path, sources)))
    if not paths:
        raise InputError("there is nothing to plot")
    return paths


def _source(path: Path) -> str:
    if not path.is_dir():
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        return "trace"
    for source, marker in (("sweep", "sweep.json"), ("training", "training.json")):
        if (path / marker).is_file():
            return source
    raise InputError(f"{path} is neither a sweep's folder (sweep.json) nor a training folder (training.json)")


def _sweep_rows(folder: Path, where: Mapping[str, Sequence[str]]) -> tuple["pd.DataFrame", list[str]]:
    """The rows that match, and the keys that still vary among them."""
    from netsim.report.charts import matching
    from netsim.study import open_sweep

    sweep = open_sweep(folder)
    rows, cells = sweep.frame, sweep.manifest["cells"]
    if absent := sum(cell["status"] != "done" for cell in cells):
        logging.getLogger(__name__).warning(f"{absent} of the {len(cells)} cells in {folder} have no result")
    for key, wanted in where.items():
        if key not in (choices := ["controller", *sweep.keys]):
            raise InputError(f"--where takes one of {', '.join(choices)}, not {key!r}")
        rows = matching(rows, key, wanted)
    return rows, [key for key in sweep.keys if rows[key].nunique() > 1]


def _sweep_pools(folder: Path, rows: "pd.DataFrame", keys: list[str]) -> distributions.Pools:
    from netsim.report.charts import trace_pools

    return trace_pools(rows, folder, ["controller", *keys])


def _trace_pools(paths: list[Path], options: Options) -> distributions.Pools:
    with selections(paths, options.episode, options.slots) as parts:
        return {name: [part.trace.path] for name, part in parts.items()}


def _trace_rows(paths: list[Path]) -> "pd.DataFrame":
    import pandas as pd

    with selections(paths, None) as parts:
        figures = [pd.DataFrame(stored_result(part.trace).figures).rename_axis("episode") for part in parts.values()]
        uneven, frames = len(set(map(len, figures))) > 1, {}
        for (name, part), frame in zip(parts.items(), figures, strict=True):
            bare = name.removesuffix(remarked("", *remarks(part)))  # a bar has its own marks
            label = remarked(bare, counted(len(frame), "episode") * uneven)
            frames[label, *(bool(part.trace.attrs.get(mark)) for mark in MARKS), ""] = frame
        rows = pd.concat(frames, names=["controller", *MARKS, "training"]).reset_index()
        rows.attrs["units"] = merged_units(part.trace.units() for part in parts.values())
        return rows


def _chart(rows: "pd.DataFrame", keys: list[str], kind: str, options: Options) -> Figure:
    from netsim.report import charts

    metrics = options.metrics or ["sum_rate_bps"]
    if kind == "bars":
        return charts.bar_figure(rows, metrics, ["controller", *keys], options.baseline)
    for axis in set(options.log) - {"x", "y"}:
        raise InputError(f"--log takes x or y, not {axis!r}; repeat it for both")
    x = options.x or next(iter(keys), None)
    if x is None or x not in keys:
        raise InputError(f"--x takes a key that varies in these results: {', '.join(keys) or 'none does; try bars'}")
    return charts.metric_figure(
        rows, x, metrics, ["controller", *(key for key in keys if key != x)], options.baseline, options.log
    )


def _trace_figure(paths: list[Path], kind: str, options: Options) -> Figure:
    episode = options.episode or 0
    if kind in ("spectrum", "sensing", "walks") and len(paths) > 1:
        raise InputError(f"--kind {kind} shows one trace")
    if kind in ("map", "walks"):
        return maps.map_figure(paths, episode, options.slots, walks_only=kind == "walks")
    with selections(paths, options.episode if kind in _AVERAGED else episode, options.slots) as parts:
        rows = value_panels(parts, options.metrics) if kind == "values" else fixed_panels(parts, kind)
        height_in = 1.8 if len(rows) == 1 else 1.45 if kind == "values" else 1.1
        figure, grid = style.panels([height_in] * len(rows), 2 if kind == "overview" else 1)
        if kind == "overview":
            cells = grid[0].get_gridspec()
            for axes in grid[::2]:
                axes.remove()
            maps.draw_map(figure.add_subplot(cells[:, 0]), paths, episode, options.slots)  # type: ignore[index]
            grid = grid[1::2]
        for axes, draw in zip(grid, rows, strict=True):
            draw(axes)
            axes.locator_params("x", nbins=5)
        plain = [name for name, part in parts.items() if len(parts) == 1 and not remarks(part)]
    for axes in grid[:-1]:
        axes.set_xlabel("")
    notes = [axes.get_title("right") for axes in grid]
    for axes, note, above in zip(grid[1:], notes[1:], notes, strict=False):
        style.note(axes, note * (note != above))
    style.legend(figure, skip=plain)
    return figure

"""How every plot looks, and how it is saved. Nothing here touches pyplot."""

import io
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from netsim.errors import InputError
from netsim.files import atomic, claim, portable_name, writing
from netsim.report.fonts import cover_characters
from netsim.report.tables import Label, counted, remarked

COLUMN_IN, PAGE_IN = 3.5, 7.16  # the text widths of a two-column paper
# Okabe and Ito's colours, with grey for their yellow, which is faint on white.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c8c8c")
SECONDARY, PRIMARY, FAINT = COLOURS[0], COLOURS[4], "#555555"
ROLE_COLOURS = {"secondary": SECONDARY, "primary": PRIMARY, "listener": "#7b3294", "jammer": "#b2182b"}
_MARKERS = "osD^vPX"  # one fewer than the colours, so that pairs stay distinct
_UNDATED: dict[str, dict[str, None]] = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}, ".png": {}}
_SETTINGS = {
    "font.size": 8,
    "axes.titlesize": 8,
    "figure.titlesize": 9,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "savefig.dpi": 300,
    "text.parse_math": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.hashsalt": "netsim",
}


class Plot(Figure):
    """A matplotlib figure that knows what it shows, for its file's metadata."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.sources: dict[str, None] = {}  # ordered sets
        self.statistics: dict[str, None] = {}


def cite(axes: Axes, statistic: str) -> None:
    if isinstance(axes.figure, Plot):
        axes.figure.statistics[statistic] = None


def credit(figure: Figure, source: str | Path, detail: str = "") -> None:
    """Name a file or folder that the data came from."""
    if isinstance(figure, Plot):
        figure.sources[remarked(portable_name(Path(os.path.abspath(source))), detail)] = None


@contextmanager
def styled() -> Iterator[None]:
    """Make and draw plots inside this, as a block or a decorator. The user's matplotlibrc has no effect there."""
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # `save` says it once, and only if no font has it
        yield


def panels(heights_in: Sequence[float], columns: int = 1, sharex: bool = True) -> tuple[Plot, list[Axes]]:
    """A plot with a row of each height, one column or one page wide, and its axes in reading order."""
    figure = Plot(figsize=(COLUMN_IN if columns == 1 else PAGE_IN, sum(heights_in) + 0.4), layout="constrained")
    grid = figure.subplots(len(heights_in), columns, sharex=sharex, squeeze=False, height_ratios=heights_in)
    figure.align_ylabels()
    return figure, list(grid.flat)


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def marker(index: int) -> str:
    return _MARKERS[index % len(_MARKERS)]


def dashes(index: int) -> str:
    """These tell lines apart once the colours repeat."""
    return ("-", "--", "-.", ":")[index // len(COLOURS) % 4]


def shown(name: object, most: int = 48) -> str:
    """A name that fits. Matplotlib leaves out of a legend one that starts with an underscore."""
    text = " ".join(str(name).split())
    text = text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2 - 1) :]}"
    return "\u200b" * text.startswith("_") + text


def axis_title(label: Label, gap: str = " ") -> str:
    return shown(label.title) + f"{gap}({shown(label.unit, 24)})" * bool(label.unit)


def note(axes: Axes, text: str) -> None:
    axes.set_title(text, loc="right", fontsize=6.5, color=FAINT, pad=3)


def from_zero(axes: Axes) -> None:
    """Limits for a share in percent, in which a line at zero is seen and an interval below zero is not."""
    top = axes.dataLim.y1 * 1.08 if axes.dataLim.y1 > 0 else 1
    axes.set_ylim(-0.06 * top, min(top, 106))


def band(axes: Axes, x: np.ndarray, mean: np.ndarray, half: np.ndarray, **line: Any) -> None:
    """A line, and its interval where it has one."""
    if len(x) == 1:
        line["marker"] = "o"
    axes.plot(x, mean, **line)
    axes.fill_between(x, mean - half, mean + half, color=line["color"], alpha=0.18, linewidth=0)


def legend(figure: Figure, skip: Sequence[str] = ()) -> None:
    """One legend below the plot, which grows to hold it, with each label once."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        if not axes.get_legend():
            for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
                if label not in skip:
                    entries.setdefault(label, handle)
    if entries:
        entry_in = 0.45 + 0.056 * max(map(len, entries))
        columns = max(1, min(len(entries), int(figure.get_figwidth() / entry_in)))
        figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns)
        figure.set_figheight(figure.get_figheight() + 0.1 + 0.15 * -(-len(entries) // columns))


def side_legend(axes: Axes, handles: Sequence[Any], labels: Sequence[str]) -> None:
    """For colours that mean something in this panel alone."""
    spacing = {"handlelength": 0.8, "labelspacing": 0.2, "borderaxespad": 0.1, "fontsize": 6.5}
    axes.legend(handles, labels, loc="center left", bbox_to_anchor=(1, 0.5), **spacing)


def relabel(figure: Figure, x_labels: Sequence[str], y_labels: Sequence[str]) -> None:
    """Replace the first few titles of the x axes, and of the y axes, from the left column down."""
    ordered = sorted(figure.axes, key=lambda axes: (axes.get_position(True).x0, -axes.get_position(True).y0))
    for name, labels in (("x", x_labels), ("y", y_labels)):
        titled = [title for axes in ordered if (title := getattr(axes, f"{name}axis").label).get_text()]
        if len(labels) > len(titled):
            raise InputError(f"this plot has {counted(len(titled), f'{name} label')}, not {len(labels)}")
        for title, label in zip(titled, labels, strict=False):
            title.set_text(label)


def check_format(path: str | Path) -> None:
    if Path(path).suffix.lower() not in _UNDATED:
        raise InputError(f"{path}: a plot's name ends in .png, .svg or .pdf")


def _metadata(figure: Figure, suffix: str) -> dict[str, str]:
    if not isinstance(figure, Plot):
        return {}
    facts = {"Source": "; ".join(figure.sources), "Statistic": "; ".join(figure.statistics)}
    facts = {key: "".join(filter(str.isprintable, text)) for key, text in facts.items() if text}  # XML takes no others
    text = " ".join(f"{key}: {text}." for key, text in facts.items())
    return {"Subject": text} if suffix == ".pdf" else {"Description": text, "Source": facts.get("Source", "")}


@styled()
def save(figure: Figure, path: str | Path, force: bool = False, title: str = "") -> Path:
    """Write PDF, SVG or PNG, with fonts embedded. The same data give the same bytes."""
    check_format(path)
    path, content = claim(path, force), io.BytesIO()
    if title:
        figure.suptitle(title)
    with writing(path), atomic(path) as temporary:
        cover_characters(figure)
        suffix = path.suffix.lower()
        # In memory first: on a full disk, matplotlib's PDF writer hides the cause behind an error of its own.
        figure.savefig(content, format=suffix[1:], metadata=_UNDATED[suffix] | _metadata(figure, suffix))
        temporary.write_bytes(content.getbuffer())
    return path

"""A map of a movement's paths."""

import warnings
from pathlib import Path

import numpy as np

from netsim.errors import InputError
from netsim.movement.paths import Movement

MAX_LABELS = 20


def plot_paths(movement: Movement, title: str, path: Path) -> None:
    """Draw each node's path through the window, with a dot where it starts."""
    from matplotlib import colormaps, rc_context
    from matplotlib.collections import LineCollection
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{path}: a plot's name ends in .png, .svg or .pdf")
    paths_m = [path_m[:, :2] for _, path_m in movement.paths()]
    palette = colormaps["tab10" if len(paths_m) <= 10 else "tab20"]
    colours = palette(np.arange(len(paths_m)) % palette.N)

    with rc_context({"text.parse_math": False, "text.usetex": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure(figsize=(8, 6), layout="constrained")
        axes = figure.subplots()
        axes.add_collection(LineCollection(paths_m, colors=colours, linewidths=1))
        starts_m = np.array([path_m[0] for path_m in paths_m])
        axes.scatter(starts_m[:, 0], starts_m[:, 1], color=colours, s=12)
        x_name, y_name = ("east", "north") if movement.origin_deg else ("x", "y")
        axes.set(title=title, xlabel=f"{x_name} (m)", ylabel=f"{y_name} (m)")
        axes.set_aspect("equal", adjustable="datalim")
        if len(paths_m) <= MAX_LABELS:
            handles = [Line2D([], [], color=colour) for colour in colours]
            figure.legend(handles, [name[:40] for name in movement.ids], loc="outside right upper")
        try:
            figure.savefig(path, dpi=150)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None

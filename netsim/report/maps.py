"""The network from above: flights, stations and users' walks, or the paths of a movement file."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle

from netsim.movement import Movement
from netsim.report import style
from netsim.report.outlines import areas, buildings_m, outlines_m
from netsim.report.sources import Traces, remarks, selections
from netsim.report.tables import remarked
from netsim.scenario.schema import entry_of
from netsim.trace.derived import station_roles, switched_on, user_roles
from netsim.trace.selection import ALL, Selection

MAX_POINTS = 2000  # of one path
MAX_NAMES = 20
_FLIGHTS = ("#000000", *style.COLOURS[1:4], style.COLOURS[7])  # not the users' colours
_USERS = {"secondary": ("o", "secondary users"), "primary": ("D", "primary users"), "listener": ("P", "listeners")}


def draw_map(axes: Axes, traces: Traces, episode: int = 0, slots: slice = ALL) -> None:
    """The flights of every trace, over the stations and walks of the first. A user's mark is where its walk ends."""
    with selections(traces, episode, slots) as parts:
        first = next(iter(parts.values()))
        _buildings(axes, first)
        _ground(axes, first)
        _zones(axes, first)
        _users(axes, first)
        for rank, (name, part) in enumerate(parts.items()):
            for index, uav in enumerate(part.trace.names("uavs")):
                # Several traces keep the colours that they have in the other plots.
                alone = remarked(style.shown(uav), *remarks(part)), _FLIGHTS[index % len(_FLIGHTS)]
                _flight(axes, part, index, *((name, style.colour(rank)) if len(parts) > 1 else alone))
    _frame(axes, "x", "y")
    style.cite(axes, f"positions in episode {episode}")


def draw_walks(axes: Axes, traces: Traces, episode: int = 0, slots: slice = ALL) -> None:
    """The first trace's walks, each moved to start at the origin, since a map hides walks of a few metres."""
    with selections(traces, episode, slots) as parts:
        part = next(iter(parts.values()))
        (walks_m, starts_m, ends_m), names = _walks_m(part), part.trace.names("users")
        listener = user_roles(part.trace) == "listener"
    colours = [style.colour(user) for user in range(len(names))]
    axes.add_collection(LineCollection(list(walks_m - starts_m[:, None]), colors=colours, linewidths=0.7))
    for user, name in enumerate(names[:MAX_NAMES]):
        label = remarked(style.shown(name, 20), "listener" * int(listener[user])) if len(names) <= MAX_NAMES else ""
        _mark(axes, ends_m[user] - starts_m[user], style.marker(user), colours[user], label, size=5)
    _frame(axes, "x from the start", "y from the start")
    style.cite(axes, f"users' displacements in episode {episode}")


@style.styled()
def map_figure(traces: Traces, episode: int = 0, slots: slice = ALL, walks_only: bool = False) -> Figure:
    figure, (axes,) = style.panels([2.8])
    (draw_walks if walks_only else draw_map)(axes, traces, episode, slots)
    style.legend(figure)
    return figure


@style.styled()
def plot_paths(movement: Movement, title: str, path: Path, force: bool = False) -> None:
    """Draw each node's path through a movement file's window, with a dot where it starts."""
    figure, (axes,) = style.panels([2.8])
    paths_m = [path_m[:, :2] for _, path_m in movement.paths()]
    colours = [style.colour(index) for index in range(len(paths_m))]
    axes.add_collection(LineCollection(paths_m, colors=colours, linewidths=0.9))
    starts_m = np.array([path_m[0] for path_m in paths_m])
    axes.scatter(starts_m[:, 0], starts_m[:, 1], color=colours, s=9)
    if len(paths_m) <= MAX_NAMES:
        for name, path_m in zip(movement.ids, paths_m, strict=True):
            _name(axes, name, path_m[0])
    _frame(axes, *(("east", "north") if movement.origin_deg else ("x", "y")))
    style.cite(axes, "the path of each node")
    style.credit(figure, title)
    style.save(figure, path, force, style.shown(title))


def _frame(axes: Axes, x: str, y: str) -> None:
    axes.set(xlabel=f"{x} (m)", ylabel=f"{y} (m)")
    axes.margins(0.07)
    axes.set_aspect("equal", adjustable="datalim")


def _name(axes: Axes, name: str, point_m: Any) -> None:
    axes.annotate(style.shown(name, 24), point_m[:2], (4, 3), textcoords="offset points", fontsize=6, color=style.FAINT)


def _mark(axes: Axes, point_m: Any, marker: str, colour: str, label: str, size: float = 6) -> None:
    look: dict[str, Any] = {"markersize": size, "markeredgecolor": "white", "markeredgewidth": 0.5, "zorder": 4}
    axes.plot(point_m[0], point_m[1], marker, color=colour, label=label, **look)


def _buildings(axes: Axes, part: Selection) -> None:
    """A scene may be far larger than the network, so they do not widen the map."""
    if lines_m := buildings_m(part.trace):
        whole = [line_m for line_m in lines_m if (line_m[0] == line_m[-1]).all()]
        axes.add_collection(PolyCollection(whole, facecolors="0.9", linewidths=0, label="buildings"), autolim=False)
        axes.add_collection(LineCollection(lines_m, colors="0.6", linewidths=0.6, zorder=1), autolim=False)


def _ground(axes: Axes, part: Selection) -> None:
    scenario, colours = part.trace.scenario, style.ROLE_COLOURS
    for area in areas(scenario):
        (left, right), (low, high), tint = area["x"], area["y"], (colours[area["role"]], 0.07)
        axes.add_patch(Rectangle((left, low), right - left, high - low, facecolor=tint, edgecolor="white"))
    if lines_m := outlines_m(scenario):
        axes.add_collection(LineCollection(lines_m, colors=style.FAINT, linewidths=0.4, alpha=0.6))
    looks = {role: ("^", colours[role], f"{role} station") for role in ("primary", "secondary")}
    looks["jammer"] = "X", colours["jammer"], "jammer"
    fixed = [(name, s.position_m, *looks[s.role]) for name, s in scenario.each_station().items()]
    fixed += [(name, s.position_m, "s", style.COLOURS[2], "surface") for name, s in scenario.surfaces.items()]
    for name, position_m, marker, colour, label in fixed:
        if position_m:
            _mark(axes, position_m, marker, colour, label, size=7)
            if len(fixed) <= MAX_NAMES // 2:
                _name(axes, name, position_m)
    _portable(axes, part, looks)


def _portable(axes: Axes, part: Selection, looks: dict[str, tuple[str, str, str]]) -> None:
    """The walks of portable stations, each joined at its end to the user that it is paired with."""
    scenario, roles = part.trace.scenario, station_roles(part.trace)
    portable = np.array([station.portable for station in scenario.each_station().values()])
    if not portable.any():
        return
    (walks_m, _, ends_m), users_m = _walks_m(part, "stations"), _walks_m(part)[2]
    for role, (marker, colour, label) in looks.items():
        if (members := portable & (roles == role)).any():
            axes.add_collection(LineCollection(list(walks_m[members]), colors=colour, linewidths=0.7))
            _mark(axes, ends_m[members].T, marker, colour, label, size=5)
    paired = np.array([scenario.users[entry_of(name)].paired for name in part.trace.names("users")])
    pairs_m = np.stack([users_m, ends_m[part.trace.read("users/station")]], 1)[paired]
    axes.add_collection(LineCollection(list(pairs_m), colors=style.FAINT, linewidths=0.6, zorder=3))


def _zones(axes: Axes, part: Selection) -> None:
    airspace, colour = part.trace.scenario.airspace, style.ROLE_COLOURS["jammer"]
    zones = airspace.no_fly if airspace else {}
    for name, zone in zones.items():
        look: dict[str, Any] = {"facecolor": (colour, 0.12), "edgecolor": colour, "linewidth": 0.6}
        axes.add_patch(Circle(zone.centre_m, zone.radius_m, label="no-fly zone", **look))
        if len(zones) <= MAX_NAMES // 2:
            axes.text(*zone.centre_m, style.shown(name, 24), ha="center", va="center", fontsize=6, color=colour)


def _walks_m(part: Selection, kind: str = "users") -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """[user, point, 2], with NaN while a user is absent, and each user's first and last place; or of stations."""
    part = part.thinned(min(MAX_POINTS, 10**6 // max(1, part.trace.sizes[kind[0].upper()])))
    present = (part.read("users/present", 0) > 0 if kind == "users" else switched_on(part, kind)[0]).T
    walks_m = np.where(present[..., None], part.read(f"{kind}/position_m", 0).swapaxes(0, 1)[..., :2], np.nan)
    users = np.arange(len(present))
    return walks_m, walks_m[users, present.argmax(1)], walks_m[users, -1 - present[:, ::-1].argmax(1)]


def _users(axes: Axes, part: Selection) -> None:
    (walks_m, _, ends_m), roles = _walks_m(part), user_roles(part.trace)
    for role, (marker, label) in _USERS.items():
        colour, members = style.ROLE_COLOURS[role], roles == role
        if members.any():
            axes.add_collection(LineCollection(list(walks_m[members]), colors=colour, linewidths=0.7))
            _mark(axes, ends_m[members].T, marker, colour, label, size=6 if role == "listener" else 3.8)


def _flight(axes: Axes, part: Selection, index: int, name: str, colour: str) -> None:
    path_m = part.thinned(MAX_POINTS).read("uavs/position_m", 0, ALL, index)
    # A slot's row is where it starts, so the flight goes on for one more step.
    place_m, velocity_mps = (part.read(f"uavs/{vector}", 0, -1, index) for vector in ("position_m", "velocity_mps"))
    scenario = part.trace.scenario
    slot_s, destination_m = scenario.time.slot_s, list(scenario.uavs.values())[index].destination_m
    path_m = np.vstack([path_m, place_m + velocity_mps * slot_s])
    axes.plot(*path_m.T[:2], color=colour, label=name, linestyle="--" if part.trace.attrs["oracle"] else "-", zorder=3)
    _mark(axes, path_m[0], "o", style.FAINT, f"at {part.time_s[0]:g} s" if part.slots.start else "start")
    if destination_m:
        _mark(axes, destination_m, "*", style.FAINT, "destination", size=10)

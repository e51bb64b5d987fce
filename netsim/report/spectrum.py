"""Who holds each subchannel, and which station serves each user, over time."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from netsim.report import style
from netsim.trace.derived import (
    SENSING_OUTCOMES,
    sensing_outcomes,
    serving_stations,
    station_roles,
    transmissions,
    user_roles,
)
from netsim.trace.selection import Selection

MAX_COLUMNS = 500
_FREE = "#f2f2f2"


def user_groups(part: Selection) -> dict[str, np.ndarray]:
    """The users of each station, or of each role where stations are many or hand users over."""
    stations, station, roles = part.trace.names("stations"), part.trace.read("users/station"), user_roles(part.trace)
    few = len(stations) <= 6 and "users/handover" not in part.trace
    masks = {name: station == index for index, name in enumerate(stations)}
    masks = masks if few else {role: roles == role for role in ("primary", "secondary")}
    return {name: np.flatnonzero(mask) for name, mask in masks.items() if mask.any()}


def draw_holders(axes: Axes, part: Selection, title: str, users: np.ndarray) -> None:
    """Which of `users` holds each subchannel; or how many, if they share subchannels or outnumber the colours."""
    count, holder = _held(part, users)
    if count.max() <= 1 and len(users) <= len(style.COLOURS):
        names = part.trace.names("users")
        classes = {style.shown(names[user], 20): style.colour(index) for index, user in enumerate(users)}
        _image(axes, part, np.where(count > 0, np.searchsorted(users, holder) + 1, 0), classes)
    else:
        shades = ("#7fb8dc", "#3585c0", "#0b529c", "#051c3f")
        classes = dict(zip(("1 user", "2 users", "3 users", "4 or more"), shades, strict=True))
        _image(axes, part, np.minimum(count, 4), dict(list(classes.items())[: max(1, count.max())]))
    axes.set_title(style.shown(title, 24), loc="left", pad=3)


def draw_sharing(axes: Axes, part: Selection) -> None:
    """Whether primary users, secondary users or both are on each subchannel."""
    roles = user_roles(part.trace)
    first, second = (_held(part, np.flatnonzero(roles == role))[0] > 0 for role in ("primary", "secondary"))
    _image(axes, part, first + 2 * second, {"primary": style.PRIMARY, "secondary": style.COLOURS[5], "both": "#3d4f66"})
    axes.set_title("all stations", loc="left", pad=3)


def draw_jamming(axes: Axes, part: Selection) -> None:
    """Whether a jammer is on each subchannel."""
    _image(axes, part, np.minimum(_held(part, np.array([-1]))[0], 1), {"jammed": style.ROLE_COLOURS["jammer"]})
    jammers = np.array(part.trace.names("stations"))[station_roles(part.trace) == "jammer"]
    axes.set_title(style.shown(", ".join(jammers), 24), loc="left", pad=3)


def draw_serving(axes: Axes, part: Selection) -> None:
    """Each user's station. Beyond the number of colours, stations share them."""
    shown, names = _shown(part), part.trace.names("stations")
    blocks = list(shown.blocks("users/rate_bps"))
    serving = np.concatenate([serving_stations(block)[0] for block in blocks])
    if "users/interrupted" in part.trace:
        serving[np.concatenate([block.read("users/interrupted", 0) for block in blocks]) > 0] = -1
    count = len(style.COLOURS)
    classes = {
        style.shown(name, 20) + ", …" * (index + count < len(names)): style.colour(index)
        for index, name in enumerate(names[:count])
    }
    _image(axes, part, np.where(serving < 0, 0, serving % count + 1), classes, "User", "each user's station")


def draw_sensing(axes: Axes, part: Selection, user: int) -> None:
    """What one user's detector made of each subchannel."""
    outcome = np.concatenate([sensing_outcomes(block)[0, :, user] for block in _shown(part).blocks()])
    colours = "#bfe3cf", style.COLOURS[5], "#000000", style.PRIMARY
    _image(axes, part, outcome + 1, dict(zip(SENSING_OUTCOMES, colours, strict=True)))
    axes.set_title(style.shown(f"sensed by {part.trace.names('users')[user]}", 24), loc="left", pad=3)


def _held(part: Selection, users: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[slot, subchannel] each, for the first episode: how many of `users` are served, and one of them.

    The user -1 stands for jammers' beams.
    """
    counts, holders = [], []
    for block in _shown(part).blocks():
        (_, slot, _, subchannel, _), sent = transmissions(block)
        theirs = np.isin(sent["user"], users)
        count, holder = np.zeros((2, len(block.slots), part.trace.sizes["D"]), int)
        np.add.at(count, (slot[theirs], subchannel[theirs]), 1)
        holder[slot[theirs], subchannel[theirs]] = sent["user"][theirs]
        counts.append(count)
        holders.append(holder)
    return np.concatenate(counts), np.concatenate(holders)


def _shown(part: Selection) -> Selection:
    return part.first_episodes(1).thinned(MAX_COLUMNS)


def _image(
    axes: Axes,
    part: Selection,
    classes: np.ndarray,
    colours: dict[str, str],
    rows: str = "Subchannel",
    what: str = "the use of each subchannel",
) -> None:
    slot_s, step = part.trace.attrs["slot_s"], _shown(part).slots.step
    extent = part.slots.start * slot_s, part.slots.stop * slot_s, -0.5, classes.shape[1] - 0.5
    palette = ListedColormap([_FREE, *colours.values()])
    look: dict[str, Any] = {"aspect": "auto", "origin": "lower", "interpolation": "nearest"}
    axes.imshow(classes.T, palette, vmin=-0.5, vmax=len(colours) + 0.5, extent=extent, **look)
    axes.set(xlabel="Time (s)", ylabel=rows)
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
    axes.grid(False)
    style.side_legend(axes, [Patch(color=colour) for colour in colours.values()], list(colours))
    style.note(axes, f"episode {part.episodes.start}" + f", one slot in {step}" * (step > 1))
    style.cite(axes, f"{what} over time, in episode {part.episodes.start}")

"""An observation as a picture: the network from above, and each user's rate."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from netsim.control import Observation
from netsim.learning.features import scene_m
from netsim.network.layout import Stations, Users

_SECONDARY, _PRIMARY, _OUTSIDER, _SURFACE = "#0072b2", "#e69f00", "#cc79a7", "#009e73"


def frame(obs: Observation, flown_m: np.ndarray) -> np.ndarray:
    """[400, 640, 3] bytes, from one episode's observation and the UAVs' positions so far, [steps, V, 3]."""
    figure = Figure(figsize=(8, 5), dpi=80)
    canvas, network = FigureCanvasAgg(figure), obs.network
    _draw_map(figure.add_axes((0.1, 0.11, 0.5, 0.8)), obs, flown_m)
    rates = figure.add_axes((0.7, 0.11, 0.28, 0.8), xlabel="user", ylabel="rate (Mbit/s)")
    rates.bar(range(len(network.users)), obs.users.rate_bps / 1e6, color=_colours(network.users))
    rates.set_ylim(bottom=0)
    rates.locator_params("x", integer=True, min_n_ticks=1)
    figure.suptitle(f"{network.scenario.name[:60]}, {obs.time_s:g} s", parse_math=False)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()


def _colours(kind: Users | Stations) -> np.ndarray:
    return np.select([kind.primary, kind.secondary], [_PRIMARY, _SECONDARY], _OUTSIDER)


def _draw_map(axes: Axes, obs: Observation, flown_m: np.ndarray) -> None:
    network, known, users_m = obs.network, obs.users.known, obs.users.position_m[:, :2]
    stations, ends_m = network.stations, obs.ends_m[:, :2]
    served = obs.issued.schedule.reshape(len(stations), -1, 1) == np.arange(len(users_m))
    station, user = np.nonzero(served.any(1) & known)
    links_m = np.stack([ends_m[station], users_m[user]], 1)
    axes.add_collection(LineCollection(list(links_m), colors=list(_colours(stations)[station]), alpha=0.4))
    for places_m, colours, marker, size in (
        (users_m[known], _colours(network.users)[known], "o", 25),
        (ends_m[len(stations) :], [_SURFACE], "s", 130),
        (ends_m[: len(stations)], _colours(stations), "^", 90),
    ):
        axes.scatter(places_m[:, 0], places_m[:, 1], size, list(colours), marker=marker, zorder=3)
    for uav, spec in enumerate(network.uavs.specs):
        axes.plot(*flown_m[:, uav, :2].T, color="black", marker="x", markevery=[-1])
        if spec.destination_m:
            axes.plot(*spec.destination_m[:2], "*", color="grey", markersize=12)
    centre_m, half_m = scene_m(network)
    shown_m = np.concatenate([users_m[known], flown_m[..., :2].reshape(-1, 2)])
    half_m = 1.08 * abs(shown_m - centre_m[:2]).max(initial=half_m)
    x_m, y_m = centre_m[:2, None] + [-half_m, half_m]
    axes.set(xlim=x_m, ylim=y_m, xlabel="x (m)", ylabel="y (m)")

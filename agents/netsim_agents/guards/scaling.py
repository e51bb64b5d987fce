"""Turns secondary beams down until what they leak fits the primary users' budgets. Gradients pass through it."""

import numpy as np

from netsim import Network
from netsim.compiled import formula, kernel
from netsim.physics.arrays import (
    TINY,
    Array,
    at_least,
    at_most,
    inner,
    is_numpy,
    like,
    norm2,
    read_only,
    root,
    scaled,
    smallest,
    stack,
    where,
)
from netsim.physics.signal import level_scale
from netsim_agents.common.commands import Command
from netsim_agents.common.limits import AMPLE_W
from netsim_agents.guards.amplifier_noise import steered, with_cut_w
from netsim_agents.guards.channel_forecast import ChannelForecast


class Scaling:
    """For the X `secondaries` among a controller's stations, and the Y primary users."""

    def __init__(self, network: Network, stations: tuple[int, ...]) -> None:
        layout, users = network.stations, network.users
        self.secondaries = read_only(np.array([s for s in sorted(stations) if layout.secondary[s]], int))
        self._network, self._steered = network, steered(network, stations)
        self._victims = np.flatnonzero(users.primary)
        self._levels_w = {s: layout.levels_w[s] for s in self.secondaries.tolist() if layout.levels_w[s].size}
        # A null is only as deep as rounding allows, which matters once a limit is 140 dB below a station's power.
        lowest_limit_w = users.max_interference_w[self._victims].min(initial=np.inf)
        deep = layout.max_power_w[self.secondaries].max(initial=0) > 1e14 * lowest_limit_w
        self._rounding = 4 * float(np.finfo(network.propagation.real).eps) if deep else 0.0

    def leak_w(self, forecast: ChannelForecast, beams: Array) -> Array:
        """[..., X, Y, D]: an upper bound on what each station leaks."""
        leak_w = forecast.most_received_w(self.secondaries, self._victims, beams)
        if self._network.surfaces.any_active:
            leak_w = with_cut_w(
                self._network, forecast, beams, self._steered, leak_w, (self.secondaries, self._victims)
            )
        if not self._rounding:
            return leak_w
        rows, columns = like(self.secondaries[:, None], beams), like(self._victims, beams)
        unnulled_w = norm2(forecast.mean[..., rows, columns, :, :]) * norm2(beams[..., rows, :, :, :]).sum(-1)
        return (root(leak_w) + self._rounding * root(unnulled_w)) ** 2

    def __call__(
        self, forecast: ChannelForecast, schedule: Array, beams: Array, budget_w: Array, lingering_w: Array | None
    ) -> Command:
        if not is_numpy(beams):
            return self._on_torch(schedule, beams, self.leak_w(forecast, beams), budget_w, lingering_w)
        lead, schedule, beams = schedule.shape[:-3], schedule.copy(), beams.copy()
        leak_w = self.leak_w(forecast, beams)
        lingering_w = np.zeros(leak_w.shape, leak_w.dtype) if lingering_w is None else lingering_w
        _scale_into_budget(lead, schedule, beams, leak_w, lingering_w, budget_w, self.secondaries)
        for station, levels_w in self._levels_w.items():
            _round_down(lead, schedule, beams, station, levels_w)
        return schedule, beams

    def _on_torch(
        self, schedule: Array, beams: Array, leak_w: Array, budget_w: Array, lingering_w: Array | None
    ) -> Command:
        leak_w = leak_w.movedim(-3, 0)
        lingering_w = 0 * leak_w.detach() if lingering_w is None else lingering_w.movedim(-3, 0)
        scales = smallest(_scale(leak_w, lingering_w, *_shared_out(budget_w, leak_w, lingering_w)), -2)
        power_w = norm2(beams)
        rows = list(power_w.new_ones(power_w.shape).unbind(-3))
        for station, scale in zip(self.secondaries.tolist(), scales, strict=True):
            rows[station] = rows[station] * scale[..., None]
        for station, levels_w in self._levels_w.items():
            rows[station] = rows[station] * level_scale(power_w[..., station, :, :] * rows[station], levels_w)
        scale = stack(rows, -3)
        return where(scale > 0, schedule, -1), beams * root(scale)[..., None]


@formula
def _shared_out(budget_w: Array, leak_w: Array, lingering_w: Array) -> tuple[Array, Array]:
    """The share of its lingering leak that each station keeps, and the most that it may add: [...], [X, ...] twice.

    Stations that ask for less than an equal share of what is left get it, and the others split the rest.
    """
    count, budget_w, all_lingering_w = len(leak_w), at_most(budget_w, AMPLE_W), TINY
    for x in range(count):
        all_lingering_w = all_lingering_w + lingering_w[x]
    kept, left_w = at_most(all_lingering_w, budget_w) / all_lingering_w, at_least(budget_w - all_lingering_w, 0.0)
    all_asked_w = modest_w = others = 0.0
    for x in range(count):
        asked_w = at_least(leak_w[x] - kept * lingering_w[x], 0.0)
        modest = 1.0 * (asked_w * count < left_w)
        all_asked_w, modest_w, others = all_asked_w + asked_w, modest_w + asked_w * modest, others + (1 - modest)
    return kept, where(all_asked_w <= left_w, left_w, (left_w - modest_w) / at_least(others, 1.0))


@formula
def _scale(leak_w: Array, lingering_w: Array, kept: Array, added_w: Array) -> Array:
    """The factor on a station's power that brings its leak within what `_shared_out` gives it."""
    allowed_w = kept * lingering_w + added_w
    return allowed_w / at_least(at_least(leak_w, TINY), allowed_w)


@formula
def _turn_down(schedule: np.ndarray, beams: np.ndarray, station: int, d: int, layer: int, scale: float) -> None:
    if scale == 0:
        schedule[station, d, layer] = -1
    for antenna in range(beams.shape[3]):
        beams[station, d, layer, antenna] = scaled(beams[station, d, layer, antenna], np.sqrt(scale))


@kernel
def _scale_into_budget(
    schedule: np.ndarray,
    beams: np.ndarray,
    leak_w: np.ndarray,
    lingering_w: np.ndarray,
    budget_w: np.ndarray,
    /,
    stations: np.ndarray,
) -> None:
    (victims, subchannels), scale = budget_w.shape, np.empty(len(stations))
    for d in range(subchannels):
        scale.fill(1.0)
        for y in range(victims):
            if budget_w[y, d] < np.inf:
                kept, added_w = _shared_out(budget_w[y, d], leak_w[:, y, d], lingering_w[:, y, d])
                for x in range(len(stations)):
                    scale[x] = at_most(scale[x], _scale(leak_w[x, y, d], lingering_w[x, y, d], kept, added_w))
        for x, station in enumerate(stations):
            for layer in range(schedule.shape[2] if scale[x] < 1 else 0):
                _turn_down(schedule, beams, station, d, layer, scale[x])


@kernel
def _round_down(schedule: np.ndarray, beams: np.ndarray, /, station: int, levels_w: np.ndarray) -> None:
    for d in range(schedule.shape[1]):
        for layer in range(schedule.shape[2]):
            power_w = inner(beams[station, d, layer], beams[station, d, layer]).real
            _turn_down(schedule, beams, station, d, layer, level_scale(power_w, levels_w))

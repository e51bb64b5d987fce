"""One station's radio, and the limits that it holds commands to."""

from typing import Any

import numpy as np

from netsim.compiled import formula, kernel
from netsim.network import Network
from netsim.physics.arrays import ROUNDING, Array, abs2, is_numpy, like, norm2, read_only, root, scaled, to_numpy
from netsim.physics.signal import budget_scale, level_scale


class Transmitter:
    def __init__(self, network: Network, index: int) -> None:
        stations = network.stations
        self._network, self._index = network, index
        self._limits = (
            index,
            int(stations.layers[index]),
            int(stations.antennas[index]),
            float(stations.max_power_w[index]),
            float(stations.max_link_w[index]),
        )
        self._levels_w, self._most = stations.levels_w[index], network.users.max_subchannels
        if stations.jammer[index]:
            self._most = read_only(np.array([network.subchannels]))

    def jamming(self, schedule: Array, beams: Array) -> tuple[tuple[Array, Array], Any]:
        """A jammer serves nobody. Its power is limited as if every beam were for one user of its own."""
        one_user = np.full((*schedule.shape[:-2], 1), self._index)
        (_, sent), cut = self.limited(0 * schedule, beams, one_user)
        return (0 * schedule - 1, sent), cut

    def limited(self, schedule: Array, beams: Array, serving: Array) -> tuple[tuple[Array, Array], Any]:
        """What it can send of a schedule [..., D, L] and beams [..., D, L, A], and whether that is a cut, [...].

        It serves only its own users. A user who may hold only so many transmissions keeps the strongest. Each link
        is cut to its cap, and then power is scaled down to the budget, and rounded down to a level.
        """
        asked, asked_beams = to_numpy(schedule), to_numpy(beams)
        admitted, kept, sent = (
            np.empty(asked.shape, int),
            np.empty(asked.shape, int),
            np.empty(beams.shape, asked_beams.dtype),
        )
        commands = asked, asked_beams, to_numpy(serving), admitted, kept, sent
        cut = _limit(asked.shape[:-2], *commands, *self._limits, self._most, self._levels_w)
        if is_numpy(beams):
            return (kept, sent), cut
        exists = like(self._network.stations.antenna_mask[self._index], beams)
        beams = beams * exists * like(admitted >= 0, beams)[..., None]
        power_w, (budget_w, link_w) = norm2(beams), self._limits[3:]
        scale = budget_scale(power_w, link_w) if link_w < np.inf else 1.0
        scale = scale * budget_scale((power_w * scale).sum((-2, -1)), budget_w)[..., None, None]
        if self._levels_w.size:
            scale = scale * level_scale(power_w * scale, self._levels_w)
        return (like(kept, beams), beams * root(scale)[..., None]), cut


@kernel
def _limit(
    asked: np.ndarray,
    beams: np.ndarray,
    serving: np.ndarray,
    admitted: np.ndarray,
    schedule: np.ndarray,
    sent: np.ndarray,
    /,
    station: int,
    own_layers: int,
    own_antennas: int,
    budget_w: float,
    link_w: float,
    most: np.ndarray,
    levels_w: np.ndarray,
) -> bool:
    """`admitted` is the schedule before powers are rounded, which may silence more."""
    subchannels, layers, antennas = beams.shape
    power_w, held = np.empty((2, subchannels, layers)), np.zeros(len(serving), np.int64)  # as asked, and as it can
    for d in range(subchannels):
        for layer in range(layers):
            user, asked_w, own_w = asked[d, layer], 0.0, 0.0
            for antenna in range(antennas):
                asked_w += abs2(beams[d, layer, antenna])
                own_w = asked_w if antenna < own_antennas else own_w
            allowed = user >= 0 and serving[user] == station and layer < own_layers
            admitted[d, layer], power_w[0, d, layer], power_w[1, d, layer] = user if allowed else -1, asked_w, own_w
            held[user] += allowed

    total_w = 0.0
    for d in range(subchannels):
        for layer in range(layers):
            user = admitted[d, layer]
            if user >= 0 and held[user] > most[user] and _outranked(admitted, power_w[1], d, layer, most[user]):
                admitted[d, layer] = -1
            if admitted[d, layer] >= 0:
                total_w += power_w[1, d, layer] * budget_scale(power_w[1, d, layer], link_w)

    cut, within_budget = False, budget_scale(total_w, budget_w)
    for d in range(subchannels):
        for layer in range(layers):
            if admitted[d, layer] < 0:
                cut |= asked[d, layer] >= 0 or power_w[0, d, layer] > 0
                schedule[d, layer] = -1
                for antenna in range(antennas):
                    sent[d, layer, antenna] = 0
                continue
            scale = within_budget * budget_scale(power_w[1, d, layer], link_w)
            if len(levels_w):
                scale *= level_scale(power_w[1, d, layer] * scale, levels_w)
            schedule[d, layer] = admitted[d, layer] if scale > 0 else -1
            cut |= schedule[d, layer] != asked[d, layer]
            cut |= power_w[1, d, layer] * scale < power_w[0, d, layer] * (1 - ROUNDING)
            for antenna in range(antennas):
                sent[d, layer, antenna] = scaled(beams[d, layer, antenna], np.sqrt(scale) * (antenna < own_antennas))
    return cut


@formula
def _outranked(schedule: np.ndarray, power_w: np.ndarray, d: int, layer: int, most: int) -> bool:
    """Whether this transmission's user has `most` others that are stronger, or as strong and earlier."""
    stronger = 0
    for other_d in range(schedule.shape[0]):
        for other_layer in range(schedule.shape[1]):
            if schedule[other_d, other_layer] == schedule[d, layer]:
                other_w, earlier = power_w[other_d, other_layer], other_d < d or (other_d == d and other_layer < layer)
                stronger += other_w > power_w[d, layer] or (other_w == power_w[d, layer] and earlier)
        if stronger >= most:
            return True
    return False

"""A subchannel for every primary user, chosen together so that primary stations that share one all keep their SINR."""

from dataclasses import dataclass

import numpy as np

from netsim import Network
from netsim.compiled import formula, kernel
from netsim.physics.arrays import TINY, Array, like, where
from netsim.physics.signal import level_scale
from netsim_agents.common.limits import HEADROOM
from netsim_agents.guards.channel_forecast import ChannelForecast

MAX_STEPS = 50_000  # of one search, after which it settles for what a single pass finds
_ANY_POWER = 10 ** (np.arange(-60, 1) / 10)  # of its top power: the levels tried for a station that has none
_PREFERRED = 1e30  # outweighs any difference in quality


@dataclass(frozen=True)
class Placement:
    """Each station may send anything up to its ceiling without harm to the others' primary users."""

    user: np.ndarray  # [..., S, D], or -1
    ceiling_w: np.ndarray  # [..., S, D]


@formula
def top_power_w(total_w: float, link_w: float, links: int, levels_w: np.ndarray) -> float:
    """The most that each of so many transmissions can have within a station's power, cap and levels."""
    share_w = min(total_w / max(links, 1), link_w)
    return share_w * level_scale(share_w, levels_w) if len(levels_w) else share_w


def least_favourable_gain(network: Network, forecast: ChannelForecast) -> Array:
    """[..., S, U, D]: the least gain from each user's own station, and the most from the others."""
    if forecast.uncertainty is None:
        return forecast.gain(most=True)
    own = (network.users.home == np.arange(len(network.stations))[:, None])[..., None]
    return where(like(own, forecast.mean), forecast.gain(most=False), forecast.gain(most=True))


def place_primaries(
    network: Network,
    stations: np.ndarray,
    gain: np.ndarray,
    noise_and_interference_w: np.ndarray,
    wanting: np.ndarray,
    preferred: np.ndarray | None = None,
) -> Placement:
    """Place the users of these primary stations: [..., S, U, D], [..., U, D], [..., U].

    Users stay where `preferred` [..., S, D] has them if they can. Otherwise the weakest chooses first; but where
    subchannels are too few, the weakest are the ones left out.
    """
    lead, users = gain.shape[:-3], network.users
    shape = (*lead, len(network.stations), network.subchannels)
    user, ceiling_w = np.empty(shape, int), np.zeros(shape)
    user.fill(-1)
    if len(stations):
        preferred = user.copy() if preferred is None else preferred
        given = map(np.ascontiguousarray, (gain, noise_and_interference_w, wanting, preferred))
        ladders_w = network.shared(_ladders_w)
        _place(lead, *given, user, ceiling_w, stations, users.home, users.min_sinr, ladders_w)
    return Placement(user, ceiling_w)


def _ladders_w(network: Network) -> np.ndarray:
    """[S, K], rising: the powers that each primary station can give all its users at once, padded with the top one."""
    stations, ladders_w = network.stations, {}
    for station in np.flatnonzero(stations.primary & stations.commanded):
        levels_w, links = stations.levels_w[station], min(len(stations.candidates[station]), network.subchannels)
        top_w = top_power_w(stations.max_power_w[station], stations.max_link_w[station], links, levels_w)
        ladders_w[station] = np.minimum(levels_w, top_w) if levels_w.size else top_w * _ANY_POWER
    rungs = np.arange(max(map(len, ladders_w.values())))
    table_w = np.zeros((len(stations), len(rungs)))
    for station, ladder_w in ladders_w.items():
        table_w[station] = ladder_w[np.minimum(rungs, len(ladder_w) - 1)]
    return table_w


# One episode: gain [S, U, D], floor_w [U, D], target SINR [U], ladders_w [S, K], holder [S, D], and the stations that
# are being placed. `level` [S] holds their rungs of `ladders_w` on one subchannel.
Links = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@kernel
def _place(
    gain: np.ndarray,
    floor_w: np.ndarray,
    wanting: np.ndarray,
    preferred: np.ndarray,
    holder: np.ndarray,
    ceiling_w: np.ndarray,
    /,
    stations: np.ndarray,
    station_of: np.ndarray,
    min_sinr: np.ndarray,
    ladders_w: np.ndarray,
) -> None:
    target, level = np.zeros(len(wanting)), np.zeros(len(holder), np.int64)
    links = gain, floor_w, target, ladders_w, holder, stations
    queue = _weakest_first(links, wanting, station_of, min_sinr)
    if not _search(links, queue, preferred, station_of, level, True):
        _search(links, queue, preferred, station_of, level, False)
    for subchannel in range(holder.shape[1]):
        _highest_levels(links, subchannel, level)
        for station in stations:
            if holder[station, subchannel] >= 0:
                ceiling_w[station, subchannel] = ladders_w[station, level[station]]


@formula
def _weakest_first(links: Links, wanting: np.ndarray, station_of: np.ndarray, min_sinr: np.ndarray) -> np.ndarray:
    """Station by station, the users for whom there is a subchannel. It sets the targets of those not past helping."""
    gain, floor_w, target, ladders_w, holder, stations = links
    queue, strength, end = np.empty(len(wanting), np.int64), np.zeros(len(wanting)), 0
    for station in stations:
        start = end
        for user in range(len(wanting)):
            if station_of[user] != station or not wanting[user]:
                continue
            for subchannel in range(holder.shape[1]):
                quality = (gain[station, user, subchannel] + TINY) / floor_w[user, subchannel]
                strength[user] = max(strength[user], quality)
            sinr = min_sinr[user] / HEADROOM**2
            target[user] = sinr if strength[user] * ladders_w[station, -1] >= sinr else 0.0
            place = end
            while place > start and strength[queue[place - 1]] > strength[user]:
                queue[place], place = queue[place - 1], place - 1
            queue[place], end = user, end + 1
        left_out = max(end - start - holder.shape[1], 0)
        end -= left_out
        for place in range(start, end):
            queue[place] = queue[place + left_out]
    return queue[:end]


@formula
def _search(
    links: Links, queue: np.ndarray, preferred: np.ndarray, station_of: np.ndarray, level: np.ndarray, strict: bool
) -> bool:
    """Depth first: each user in the queue takes its best subchannel that fits, and on a dead end the last moves on.

    Unless `strict`, a user whom nothing fits takes its best subchannel anyway.
    """
    holder = links[4]
    holder.fill(-1)
    taken, below = np.empty(len(queue), np.int64), np.empty(len(queue))
    depth, direction = 0, 1
    for _ in range(MAX_STEPS):
        if not 0 <= depth < len(queue):
            break
        user = queue[depth]
        station = station_of[user]
        if direction < 0:
            holder[station, taken[depth]] = -1
        else:
            below[depth] = np.inf
        taken[depth], below[depth] = _best_free(links, station, user, preferred, below[depth], level, True)
        if taken[depth] < 0 and not strict:
            taken[depth], below[depth] = _best_free(links, station, user, preferred, np.inf, level, False)
        direction = 1 if taken[depth] >= 0 else -1
        if direction > 0:
            holder[station, taken[depth]] = user
        depth += direction
    return depth == len(queue)


@formula
def _best_free(
    links: Links, station: int, user: int, preferred: np.ndarray, below: float, level: np.ndarray, must_fit: bool
) -> tuple[int, float]:
    """The best subchannel of a quality under `below`, or -1, and its quality. Equal ones are alike, so one will do."""
    gain, floor_w, _, ladders_w, holder, stations = links
    best, best_quality = -1, -1.0
    for subchannel in range(holder.shape[1]):
        if holder[station, subchannel] >= 0:
            continue
        heard_w = floor_w[user, subchannel]
        for other in stations:
            if holder[other, subchannel] >= 0:
                heard_w += gain[other, user, subchannel] * ladders_w[other, -1]
        quality = (gain[station, user, subchannel] + TINY) / heard_w
        quality *= _PREFERRED if preferred[station, subchannel] == user else 1.0
        if best_quality < quality < below:
            holder[station, subchannel] = user
            if not must_fit or _lowest_levels(links, subchannel, level):
                best, best_quality = subchannel, quality
            holder[station, subchannel] = -1
    return best, best_quality


@formula
def _first_too_weak(links: Links, subchannel: int, level: np.ndarray) -> int:
    """A station whose user on this subchannel falls short of its target at these levels, or -1."""
    gain, floor_w, target, ladders_w, holder, stations = links
    for station in stations:
        user = holder[station, subchannel]
        if user < 0:
            continue
        heard_w = floor_w[user, subchannel]
        for other in stations:
            if other != station and holder[other, subchannel] >= 0:
                heard_w += gain[other, user, subchannel] * ladders_w[other, level[other]]
        if gain[station, user, subchannel] * ladders_w[station, level[station]] < target[user] * heard_w:
            return station
    return -1


@formula
def _lowest_levels(links: Links, subchannel: int, level: np.ndarray) -> bool:
    """Whether any levels will do. Raising whoever is too weak ends at the lowest that do, if there are any."""
    top = links[3].shape[1] - 1
    level.fill(0)
    weak = _first_too_weak(links, subchannel, level)
    while weak >= 0 and level[weak] < top:
        level[weak] += 1
        weak = _first_too_weak(links, subchannel, level)
    return weak < 0


@formula
def _highest_levels(links: Links, subchannel: int, level: np.ndarray) -> None:
    """From the lowest levels, raise all stations together and then each alone, as far as every SINR allows."""
    top, stations, trial = links[3].shape[1] - 1, links[5], np.empty_like(level)
    if not _lowest_levels(links, subchannel, level):
        level.fill(top)
    for alone in range(-1, len(stations)):
        for _ in range(top):
            for row, station in enumerate(stations):
                trial[station] = min(level[station] + 1, top) if alone < 0 or alone == row else level[station]
            if _first_too_weak(links, subchannel, trial) >= 0:
                break
            for station in stations:
                level[station] = trial[station]

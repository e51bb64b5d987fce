"""A subchannel for every primary user, chosen together so that primary stations that share one all keep their SINR."""

from dataclasses import dataclass

import numpy as np

from netsim import Network
from netsim.compiled import formula, kernel
from netsim.physics.arrays import TINY, Array, like, where
from netsim.physics.signal import level_scale
from netsim_agents.guards.channel_forecast import HEADROOM, ChannelForecast

MAX_STEPS = 50_000  # of one search, after which it settles for what a single pass finds
_ANY_POWER = 10 ** (np.arange(-60, 1) / 10)  # of its top power: the levels tried for a station that has none
_PREFERRED = 1e30  # outweighs any difference in quality


@dataclass(frozen=True)
class Placement:
    """Each station may send anything up to its ceiling without harm to the others' primary users."""

    user: np.ndarray  # [B, S, D], or -1
    ceiling_w: np.ndarray  # [B, S, D]


def top_power_w(network: Network, station: int, links: Array) -> np.ndarray:
    """The most that each of so many transmissions can have within the station's budget and levels."""
    share_w, levels_w = network.stations.max_power_w[station] / np.maximum(links, 1), network.stations.levels_w[station]
    return np.asarray(share_w * level_scale(np.asarray(share_w), levels_w) if levels_w.size else share_w)


def least_favourable_gain(network: Network, forecast: ChannelForecast) -> Array:
    """[..., S, U, D]: the least gain from each user's own station, and the most from the others."""
    own = (network.users.station == np.arange(len(network.stations))[:, None])[..., None]
    return where(like(own, forecast.mean), forecast.gain(most=False), forecast.gain(most=True))


def place_primaries(
    network: Network,
    stations: np.ndarray,
    gain: np.ndarray,
    noise_and_interference_w: np.ndarray,
    wanting: np.ndarray,
    preferred: np.ndarray | None = None,
) -> Placement:
    """Place the users of these primary stations: [B, S, U, D], [B, U, D], [B, U].

    Users stay where `preferred` [B, S, D] has them if they can. Otherwise the weakest chooses first; but where
    subchannels are too few, the weakest are the ones left out.
    """
    users, (episodes, count, _, subchannels) = network.users, gain.shape
    user, ceiling_w = np.full((episodes, count, subchannels), -1), np.zeros((episodes, count, subchannels))
    if not len(stations):
        return Placement(user, ceiling_w)
    primary, ladders_w = np.flatnonzero(np.isin(users.station, stations)), _ladders_w(network, stations)
    row = np.searchsorted(stations, users.station[primary])
    gain = np.ascontiguousarray(gain[:, stations][:, :, primary], float)
    floor_w = np.ascontiguousarray(noise_and_interference_w[:, primary], float)
    strength = ((gain[:, row, np.arange(len(primary))] + TINY) / floor_w).max(2)
    min_sinr = users.min_sinr[primary] / HEADROOM**2
    min_sinr = np.where(strength * ladders_w[row, -1] >= min_sinr, min_sinr, 0.0)  # the rest are past helping

    claim, queues = np.where(wanting[:, primary], strength, -1), []
    for members in (np.flatnonzero(row == index) for index in range(len(stations))):
        queue = members[claim[:, members].argsort(1, kind="stable")[:, -subchannels:]]
        queues.append(np.where(np.take_along_axis(claim, queue, 1) >= 0, queue, -1))
    liked = (user if preferred is None else preferred)[:, users.station[primary]] == primary[:, None]
    holder, power_w = (
        np.full((episodes, len(stations), subchannels), -1),
        np.zeros((episodes, len(stations), subchannels)),
    )
    tables = map(np.ascontiguousarray, (gain, floor_w, min_sinr, np.concatenate(queues, 1), liked))
    _place((episodes,), *tables, holder, power_w, row, ladders_w)
    user[:, stations], ceiling_w[:, stations] = np.append(primary, -1)[holder], power_w
    return Placement(user, ceiling_w)


def _ladders_w(network: Network, stations: np.ndarray) -> np.ndarray:
    """[X, K], rising: the powers that each station can give all its users at once, with the top one as padding."""
    ladders_w = []
    for station in stations:
        top_w = top_power_w(network, station, min(len(network.stations.members[station]), network.subchannels))
        levels_w = network.stations.levels_w[station]
        ladders_w.append(np.minimum(levels_w, top_w) if levels_w.size else top_w * _ANY_POWER)
    rungs = np.arange(max(map(len, ladders_w)))
    return np.array([ladder_w[np.minimum(rungs, len(ladder_w) - 1)] for ladder_w in ladders_w], float)


# Below, for one episode, X counts the primary stations and Y their users: gain [X, Y, D], floor_w and liked [Y, D],
# min_sinr and station [Y], holder [X, D], and level [X], the rungs of `ladders_w` on one subchannel.
Links = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # gain, floor_w, min_sinr, ladders_w, holder


@kernel
def _place(
    gain: np.ndarray,
    floor_w: np.ndarray,
    min_sinr: np.ndarray,
    queue: np.ndarray,
    liked: np.ndarray,
    holder: np.ndarray,
    ceiling_w: np.ndarray,
    /,
    station: np.ndarray,
    ladders_w: np.ndarray,
) -> None:
    links, level = (gain, floor_w, min_sinr, ladders_w, holder), np.zeros(len(holder), np.int64)
    if not _search(links, queue, liked, station, level, True):
        _search(links, queue, liked, station, level, False)
    for subchannel in range(holder.shape[1]):
        _highest_levels(links, subchannel, level)
        for x in range(len(holder)):
            ceiling_w[x, subchannel] = ladders_w[x, level[x]] if holder[x, subchannel] >= 0 else 0.0


@formula
def _search(
    links: Links, queue: np.ndarray, liked: np.ndarray, station: np.ndarray, level: np.ndarray, strict: bool
) -> bool:
    """Depth first: each user in the queue takes its best subchannel that fits, and on a dead end the last moves on.

    Unless `strict`, a user whom nothing fits takes its best subchannel anyway.
    """
    holder = links[4]
    holder.fill(-1)
    taken, below = np.full(len(queue), -1), np.full(len(queue), np.inf)
    depth, direction = 0, 1
    for _ in range(MAX_STEPS):
        if not 0 <= depth < len(queue):
            break
        user = queue[depth]
        if user >= 0:
            x = station[user]
            if direction < 0:
                holder[x, taken[depth]] = -1
            else:
                below[depth] = np.inf
            taken[depth], below[depth] = _best_free(links, x, user, liked, below[depth], level, True)
            if taken[depth] < 0 and not strict:
                taken[depth], below[depth] = _best_free(links, x, user, liked, np.inf, level, False)
            direction = 1 if taken[depth] >= 0 else -1
            if direction > 0:
                holder[x, taken[depth]] = user
        depth += direction
    return depth == len(queue)


@formula
def _best_free(
    links: Links, x: int, user: int, liked: np.ndarray, below: float, level: np.ndarray, must_fit: bool
) -> tuple[int, float]:
    """The best subchannel of a quality under `below`, or -1, and its quality. Equal ones are alike, so one will do."""
    gain, floor_w, _, ladders_w, holder = links
    best, best_quality = -1, -1.0
    for subchannel in range(holder.shape[1]):
        if holder[x, subchannel] >= 0:
            continue
        heard_w = floor_w[user, subchannel]
        for other in range(len(holder)):
            if holder[other, subchannel] >= 0:
                heard_w += gain[other, user, subchannel] * ladders_w[other, -1]
        quality = (gain[x, user, subchannel] + TINY) / heard_w * (_PREFERRED if liked[user, subchannel] else 1.0)
        if best_quality < quality < below:
            holder[x, subchannel] = user
            if not must_fit or _lowest_levels(links, subchannel, level):
                best, best_quality = subchannel, quality
            holder[x, subchannel] = -1
    return best, best_quality


@formula
def _first_too_weak(links: Links, subchannel: int, level: np.ndarray) -> int:
    """A station whose user on this subchannel falls short of its SINR at these levels, or -1."""
    gain, floor_w, min_sinr, ladders_w, holder = links
    for x in range(len(holder)):
        user = holder[x, subchannel]
        if user < 0:
            continue
        heard_w = floor_w[user, subchannel]
        for other in range(len(holder)):
            if other != x and holder[other, subchannel] >= 0:
                heard_w += gain[other, user, subchannel] * ladders_w[other, level[other]]
        if gain[x, user, subchannel] * ladders_w[x, level[x]] < min_sinr[user] * heard_w:
            return x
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
    top, trial = links[3].shape[1] - 1, level.copy()
    if not _lowest_levels(links, subchannel, level):
        level.fill(top)
    for alone in range(-1, len(level)):
        for _ in range(top):
            for x in range(len(level)):
                trial[x] = min(level[x] + 1, top) if alone < 0 or alone == x else level[x]
            if _first_too_weak(links, subchannel, trial) >= 0:
                break
            for x in range(len(level)):
                level[x] = trial[x]

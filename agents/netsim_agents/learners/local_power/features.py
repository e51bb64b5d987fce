"""What each link feeds its network. Every feature is the logarithm of a ratio.

A user's neighbours are the few stations, other than its own, that it hears best on average. Its cell learns their old
commands, and they learn its old report. Any other station is taken to send a fixed share of its power.
"""

import numpy as np

from netsim import Observation
from netsim.compiled import formula, kernel
from netsim.physics.arrays import abs2, to_numpy
from netsim_agents.common.link import Link, link_constants, planned_sinr
from netsim_agents.learners.local_power.news import Reported
from netsim_agents.rules.link_scheduler import Links

_LEVELS = (1.0, 1e-1, 1e-2, 1e-3)  # shares of full power, at which gain and harm are tried
_ASSUMED = 0.3  # of a station's power, where there is no news of it
_HARMS = 3 * len(_LEVELS)
FEATURES = 15 + len(_LEVELS) + _HARMS


def features_of(obs: Observation, links: Links, now: Reported, old: Reported, neighbours: int) -> np.ndarray:
    """[..., U, D, FEATURES]; 0 where there is no link."""
    network, ratios = obs.network, np.ones((*links.sender.shape, FEATURES), np.float32)
    given = (to_numpy(x).copy() for x in (obs.issued.schedule, obs.issued.beams, obs.serving))
    full_w, weight = network.stations.subchannel_w * network.stations.commanded, network.users.weight
    settings = full_w, weight / weight[network.users.secondary].mean(), neighbours, link_constants(network)
    _fill(ratios.shape[:-3], *now[:2], *old, *given, links.sender, links.full_w, ratios, *settings)
    return np.log(ratios.clip(1e-5, 1e15)) / 4


@kernel
def _fill(
    gain: np.ndarray,
    mean_gain: np.ndarray,
    old_gain: np.ndarray,
    old_mean_gain: np.ndarray,
    old_serving: np.ndarray,
    schedule: np.ndarray,
    beams: np.ndarray,
    serving: np.ndarray,
    sender: np.ndarray,
    link_w: np.ndarray,
    ratios: np.ndarray,
    /,
    full_w: np.ndarray,
    weight: np.ndarray,
    neighbours: int,
    link: Link,
) -> None:
    users, subchannels, stations = gain.shape
    near, believed_w = np.empty(stations, np.bool_), np.empty(stations)
    for d in range(subchannels):
        station_w, user_w = _last_powers_w(schedule, beams, old_serving, d)
        harm, old_sinr, worth = np.ones((stations, _HARMS)), np.zeros(users), np.zeros(users)
        for user in range(users):
            own = old_serving[user]
            if own < 0:
                continue
            _fill_beliefs(near, believed_w, old_mean_gain[user, d], own, neighbours, station_w, full_w)
            heard = _heard(old_gain[user, d], believed_w)
            old_sinr[user] = old_gain[user, d, own] * full_w[own] / heard
            beside = old_gain[user, d, own] * max(station_w[own] - user_w[user], 0.0)
            signals = old_gain[user, d, own] * user_w[user], old_gain[user, d, own] * full_w[own]
            for station in range(stations):
                if near[station] and serving[user] != station:  # a user who has joined it is no longer a neighbour
                    rest = max(heard - old_gain[user, d, station] * believed_w[station], 1.0)
                    top_w = full_w[station]
                    leaks = old_gain[user, d, station] * top_w, old_mean_gain[user, d, station] * top_w
                    _add_harm(harm[station], signals, leaks, rest, beside, weight[user], link)

        for user in range(users):
            own = sender[user, d]
            if own < 0:
                continue
            row, gains, stayed = ratios[user, d], gain[user, d], old_serving[user] == own
            _fill_beliefs(near, believed_w, mean_gain[user, d], own, neighbours, station_w, full_w)
            signal, heard = gains[own] * link_w[user, d], _heard(gains, believed_w)
            row[0], row[1] = signal, signal / heard
            row[2] = mean_gain[user, d, own] * link_w[user, d] / _heard(mean_gain[user, d], believed_w)
            row[3], row[4] = old_sinr[user] if stayed else signal / heard, weight[user]
            row[5], row[6] = user_w[user] * stayed / link_w[user, d], station_w[own] / link_w[user, d]
            row[7] = np.exp(4 * min(station_w[own] / link_w[user, d], 2.0))
            _fill_interferers(row[8:12], gains, near, believed_w, full_w, own, heard)
            for place, level in enumerate(_LEVELS):
                row[15 + place] = _growth(signal * level / heard, weight[user], link)
            row[15 + len(_LEVELS) :] = harm[own]
            worth[user] = _weighted(1 + signal / heard, weight[user])
        _fill_rivals(ratios[:, d, 12:15], sender[:, d], worth)


@formula
def _last_powers_w(
    schedule: np.ndarray, beams: np.ndarray, serving: np.ndarray, d: int
) -> tuple[np.ndarray, np.ndarray]:
    """On one subchannel: each station's power [S], and each user's [U]."""
    station_w, user_w = np.zeros(len(schedule)), np.zeros(len(serving))
    for station in range(len(schedule)):
        for layer in range(schedule.shape[2]):
            user = schedule[station, d, layer]
            if user >= 0:
                station_w[station] += abs2(beams[station, d, layer, 0])
                user_w[user] += abs2(beams[station, d, layer, 0]) * (serving[user] == station)
    return station_w, user_w


@formula
def _fill_beliefs(
    near: np.ndarray,
    believed_w: np.ndarray,
    mean_gain: np.ndarray,
    own: int,
    neighbours: int,
    station_w: np.ndarray,
    full_w: np.ndarray,
) -> None:
    """Which stations are one user's neighbours, and what its cell takes each other station to send. All are [S]."""
    own_strength = mean_gain[own] * full_w[own]
    for station in range(len(near)):
        strength, stronger = mean_gain[station] * full_w[station], 0
        for other in range(len(near)):
            stronger += mean_gain[other] * full_w[other] > strength
        near[station] = stronger - (own_strength > strength) < neighbours and station != own and strength > 0
        believed_w[station] = station_w[station] if near[station] else _ASSUMED * full_w[station] * (station != own)


@formula
def _heard(gain: np.ndarray, power_w: np.ndarray) -> float:
    heard = 1.0
    for station in range(len(gain)):
        heard += gain[station] * power_w[station]
    return heard


@formula
def _weighted(growth: float, weight: float) -> float:
    return growth if weight == 1 else growth**weight


@formula
def _growth(sinr: float, weight: float, link: Link) -> float:
    """2 to the power of a weighted rate. Where rates add, these multiply."""
    return _weighted(1 + planned_sinr(sinr, link), weight)


@formula
def _add_harm(
    harm: np.ndarray,
    signals: tuple[float, float],
    leaks: tuple[float, float],
    rest: float,
    beside: float,
    weight: float,
    link: Link,
) -> None:
    """What one user loses to a station at each level: as it was served, by the old and by the mean leak; and if it had
    its cell's full power to itself.
    """
    cases = (signals[0], leaks[0], rest + beside), (signals[0], leaks[1], rest + beside), (signals[1], leaks[0], rest)
    for case, (signal, leak, heard) in enumerate(cases):
        if signal > 1e-3 * heard:
            alone = _growth(signal / heard, weight, link)
            for place, level in enumerate(_LEVELS):
                at = case * len(_LEVELS) + place
                harm[at] = min(harm[at] * alone / _growth(signal / (heard + leak * level), weight, link), 1e30)


@formula
def _fill_interferers(
    row: np.ndarray,
    gain: np.ndarray,
    near: np.ndarray,
    believed_w: np.ndarray,
    full_w: np.ndarray,
    own: int,
    heard: float,
) -> None:
    """How far the interference could move: if all sent at full power, if the loudest fell silent, if the loudest
    possible woke, and if only the neighbours were heard.
    """
    all_on, loudest, waking, from_near = 1.0, 0.0, 0.0, 1.0
    for station in range(len(gain)):
        if station != own:
            now, most = gain[station] * believed_w[station], gain[station] * full_w[station]
            all_on, loudest, waking = all_on + most, max(loudest, now), max(waking, most - now)
            from_near += now * near[station]
    row[0], row[1] = all_on / heard, heard / max(heard - loudest, 1.0)
    row[2], row[3] = 1 + waking / heard, heard / from_near


@formula
def _fill_rivals(rows: np.ndarray, sender: np.ndarray, worth: np.ndarray) -> None:
    """The best of the other links of each link's station, and whether this one is ahead of it: [U, 3], [U], [U]."""
    for user, own in enumerate(sender):
        best, ahead = 1.0, True
        for other in range(len(sender) if own >= 0 else 0):
            if sender[other] == own and other != user:
                best = max(best, worth[other])
                ahead &= worth[user] > worth[other] or (worth[user] == worth[other] and user < other)
        if own >= 0:
            rows[user, 0], rows[user, 1], rows[user, 2] = best, worth[user] / best, 50.0 if ahead else 0.02

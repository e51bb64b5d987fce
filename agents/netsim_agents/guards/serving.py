"""Sees to it that commanded primary stations serve every one of their users well enough."""

import numpy as np

from netsim import Network
from netsim.compiled import formula, kernel
from netsim.physics.arrays import ROUNDING, TINY, inner
from netsim.physics.signal import level_scale, violates
from netsim_agents.common.commands import fill_beam_towards
from netsim_agents.common.limits import HEADROOM
from netsim_agents.guards.placement import place_primaries, top_power_w

_LAST_RESORT = 1e-9  # of its quality: a subchannel is taken from another user only when none is free


def serve(
    network: Network,
    stations: np.ndarray,
    schedule: np.ndarray,
    beams: np.ndarray,
    channels: np.ndarray,
    gain: np.ndarray,
    floor_w: np.ndarray,
    secondary_w: np.ndarray,
    wanting: np.ndarray,
    out_of_step: bool,
) -> None:
    """Mend these stations' rows of `schedule` and `beams` in place.

    `channels` [..., S, U, D, A] are to aim at, and `gain` [..., S, U, D] is at its least favourable. Users hear
    `floor_w` [..., U, D] whatever is commanded, and `secondary_w` besides. `wanting` [..., U] is who must be served.
    """
    lead, users, layout = schedule.shape[:-3], network.users, network.stations
    given = channels, gain, floor_w + secondary_w, wanting
    for station in stations.tolist():
        # The station will drop what is meant for layers and antennas that it lacks.
        layers, antennas = layout.layers[station], layout.antennas[station]
        schedule[..., station, :, layers:], beams[..., station, :, layers:, :] = -1, 0
        beams[..., station, :, :, antennas:] = 0
        limits = layout.levels_w[station], layout.max_power_w[station], layout.max_link_w[station]
        _serve_alone(lead, schedule, beams, *given, station, users.home, users.min_sinr, *limits, out_of_step)
    # Out of step, several keep to their ceilings: a raised power could harm a station that missed its own rise.
    anew = np.array(_too_weak(lead, schedule, beams, gain, floor_w, stations, users.min_sinr), bool)
    anew |= out_of_step and len(stations) > 1
    if anew.any():
        placement = place_primaries(network, stations, gain, floor_w, wanting, schedule[..., 0])
        _send_as_placed(lead, schedule, beams, channels, placement.user, placement.ceiling_w, anew[..., None], stations)


@kernel
def _serve_alone(
    schedule: np.ndarray,
    beams: np.ndarray,
    channels: np.ndarray,
    gain: np.ndarray,
    noise_and_interference_w: np.ndarray,
    wanting: np.ndarray,
    /,
    station: int,
    station_of: np.ndarray,
    min_sinr: np.ndarray,
    levels_w: np.ndarray,
    total_w: float,
    link_w: float,
    out_of_step: bool,
) -> None:
    """One station, as if no other were commanded: seat whoever is left out, and raise powers that are too low."""
    _, subchannels, _, antennas = beams.shape
    user, placed = schedule[station, :, 0], np.zeros(subchannels, np.bool_)
    asked_w, power_w = np.empty(subchannels), np.empty(subchannels)
    for d in range(subchannels):
        asked_w[d] = inner(beams[station, d, 0], beams[station, d, 0]).real
        power_w[d] = asked_w[d] * level_scale(asked_w[d], levels_w) if len(levels_w) else min(asked_w[d], link_w)
        if station_of[user[d]] != station or power_w[d] == 0:
            user[d] = -1

    for member in range(len(wanting)):
        if station_of[member] == station and wanting[member] and not _count(schedule[station], member):
            d = _quietest_spare(user, gain[station, member], noise_and_interference_w[member])
            if d >= 0:
                user[d], placed[d], power_w[d] = member, True, 0.0

    top_w, sum_w = top_power_w(total_w, link_w, schedule[station].size - _count(schedule[station], -1), levels_w), 0.0
    for d in range(subchannels):
        per_sinr_w = noise_and_interference_w[user[d], d] / max(gain[station, user[d], d], TINY)
        # Headroom once for rounding, and twice for what `interference_budget_w` will keep back.
        need_w = _level_above_w(min_sinr[user[d]] * per_sinr_w / HEADROOM**3, levels_w)
        least_w = top_w if placed[d] and not len(levels_w) else min(need_w, top_w)
        power_w[d] = max(power_w[d], least_w) if user[d] >= 0 else 0.0
        sum_w += power_w[d]

    for d in range(subchannels):
        sent_w = min(power_w[d], top_w) if sum_w > total_w * (1 + ROUNDING) else power_w[d]
        changed = placed[d] or abs(sent_w - asked_w[d]) > ROUNDING * asked_w[d]
        # The power needed holds for a matched beam; and out of step, the last beam was aimed at an older channel.
        if changed or (antennas > 1 and min_sinr[user[d]] > 0) or out_of_step:
            fill_beam_towards(beams[station, d, 0], channels[station, user[d], d], sent_w)


@formula
def _count(schedule: np.ndarray, user: int) -> int:
    """How many transmissions of [D, L] are for this user."""
    count = 0
    for scheduled in schedule.flat:
        count += scheduled == user
    return count


@formula
def _quietest_spare(user: np.ndarray, gain: np.ndarray, noise_and_interference_w: np.ndarray) -> int:
    """The best subchannel that is free, or else that is some user's second; or -1. All are [D]."""
    best, best_quality = -1, -1.0
    for d in range(len(user)):
        spare = user[d] < 0
        for earlier in range(d):
            spare |= user[earlier] == user[d]
        quality = (gain[d] + TINY) / noise_and_interference_w[d] * (1.0 if user[d] < 0 else _LAST_RESORT)
        if spare and quality > best_quality:
            best, best_quality = d, quality
    return best


@formula
def _level_above_w(need_w: float, levels_w: np.ndarray) -> float:
    """The lowest level that meets a need, or else the top one. Without levels, any power can be had."""
    for level_w in levels_w:
        if level_w >= need_w:
            return level_w
    return levels_w[-1] if len(levels_w) else need_w


@kernel
def _too_weak(
    schedule: np.ndarray,
    beams: np.ndarray,
    gain: np.ndarray,
    floor_w: np.ndarray,
    /,
    stations: np.ndarray,
    min_sinr: np.ndarray,
) -> bool:
    """Whether some user of these stations would miss its SINR even with every secondary station silent."""
    _, subchannels, layers = schedule.shape
    for station in stations:
        for d in range(subchannels):
            user, signal_w, others_w = schedule[station, d, 0], 0.0, 0.0
            if user < 0:
                continue
            for source in stations:
                for layer in range(layers):
                    heard_w = gain[source, user, d] * inner(beams[source, d, layer], beams[source, d, layer]).real
                    own = source == station and layer == 0
                    signal_w, others_w = signal_w + heard_w * own, others_w + heard_w * (not own)
            if violates(0.0, signal_w / (floor_w[user, d] + others_w), np.inf, min_sinr[user]):
                return True
    return False


@kernel
def _send_as_placed(
    schedule: np.ndarray,
    beams: np.ndarray,
    channels: np.ndarray,
    user: np.ndarray,
    power_w: np.ndarray,
    anew: np.ndarray,
    /,
    stations: np.ndarray,
) -> None:
    """`anew` [1] says whether to, in this episode."""
    if not anew[0]:
        return
    for station in stations:
        schedule[station].fill(-1)
        beams[station].fill(0)
        for d in range(schedule.shape[1]):
            schedule[station, d, 0] = user[station, d]
            fill_beam_towards(beams[station, d, 0], channels[station, user[station, d], d], power_w[station, d])

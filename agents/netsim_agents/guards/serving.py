"""Sees to it that commanded primary stations serve every one of their users well enough."""

import math
from typing import TYPE_CHECKING

import numpy as np

from netsim import Network, Observation
from netsim.physics.arrays import TINY, Array, like, norm2, stack, to_numpy
from netsim.physics.beams import matched_beam
from netsim.physics.signal import level_scale
from netsim_agents.guards.channel_forecast import ChannelForecast
from netsim_agents.guards.placement import least_favourable_gain, place_primaries, top_power_w

if TYPE_CHECKING:
    from netsim_agents.guards.protection import Protection


def silence(obs: Observation) -> tuple[Array, Array]:
    """A schedule and beams with which no station sends."""
    return 0 * obs.issued.schedule - 1, 0 * obs.issued.beams


def beam_towards(channels: Array, power_w: Array) -> Array:
    """A matched beam, or all power on the first antenna where the channel is unknown: [..., A], [...] -> [..., A]."""
    blind = (norm2(channels) == 0)[..., None] & like(np.arange(channels.shape[-1]) == 0, channels)
    return matched_beam(channels + blind, power_w)


def serve_primaries(
    guard: "Protection", obs: Observation, forecast: ChannelForecast, schedule: Array, beams: Array, stations: list[int]
) -> tuple[Array, Array]:
    """Give each unserved primary user the quietest subchannel to be had, and raise powers that are too low.

    Where commands can be out of step, it starts from the last one, so that users stay put and no power falls.
    """
    network, users = guard.network, guard.network.users
    lead, subchannels = schedule.shape[:-3], network.subchannels

    def flat(x: Array) -> np.ndarray:
        return to_numpy(x).reshape(math.prod(lead), *x.shape[len(lead) :])

    plan, sent, mean = flat(schedule).copy(), flat(beams).copy(), flat(forecast.mean)
    gain = flat(least_favourable_gain(network, forecast))
    if guard.out_of_step:
        for station in stations:
            begun = (flat(obs.issued.schedule)[:, station] >= 0).any((1, 2))
            plan[begun, station], sent[begun, station] = (
                flat(x)[begun, station] for x in (obs.issued.schedule, obs.issued.beams)
            )
    floor_w = flat(obs.users.interference_w) + users.noise_w[:, None]
    noise_and_interference_w = floor_w.copy()
    if guard.secondaries.size:
        noise_and_interference_w[:, guard.victims] += flat(guard.leak_w(forecast, beams).sum(-3))
    wanting = flat(guard.may_be_active(obs))
    rows, columns = np.arange(len(plan))[:, None], np.arange(subchannels)
    for station in stations:
        levels_w, user = network.stations.levels_w[station], plan[:, station, :, 0]
        power_w = asked_w = norm2(sent[:, station, :, 0])
        power_w = power_w * level_scale(power_w, levels_w) if levels_w.size else power_w.copy()
        user[(users.station[user] != station) | (power_w == 0)] = -1
        placed = np.zeros(user.shape, bool)
        for member in network.stations.members[station]:
            unserved = wanting[:, member] & ~(plan[:, station] == member).any((1, 2))
            if unserved.any():
                spare = (user < 0) | np.triu(user[:, :, None] == user[:, None, :], 1).any(
                    1
                )  # free, or someone's second
                quality = np.where(
                    spare,
                    (gain[:, station, member] + TINY)
                    / noise_and_interference_w[:, member]
                    * np.where(user < 0, 1, 1e-9),
                    -1,
                )
                episodes = np.flatnonzero(unserved & spare.any(1))
                best = quality[episodes].argmax(1)
                user[episodes, best], placed[episodes, best], power_w[episodes, best] = member, True, 0
        holder, top_w = np.maximum(user, 0), top_power_w(network, station, (plan[:, station] >= 0).sum((1, 2)))[:, None]
        need_w = (
            users.min_sinr[holder]
            * 1.003
            * noise_and_interference_w[rows, holder, columns]
            / np.maximum(gain[rows, station, holder, columns], TINY)
        )
        if levels_w.size:
            need_w = levels_w[np.minimum(np.searchsorted(levels_w, need_w), len(levels_w) - 1)]
        raised_w = np.maximum(power_w, np.where(placed & (not levels_w.size), top_w, np.minimum(need_w, top_w))) * (
            user >= 0
        )
        too_much = raised_w.sum(1, keepdims=True) > network.stations.max_power_w[station] * (1 + 1e-5)
        raised_w = np.where(too_much, np.minimum(raised_w, top_w), raised_w)
        # The power needed was worked out for a matched beam.
        changed = (
            placed | (abs(raised_w - asked_w) > 1e-5 * asked_w) | (network.antennas > 1) & (users.min_sinr[holder] > 0)
        )
        changed |= guard.out_of_step  # the last beam was aimed at an older channel
        sent[:, station, :, 0][changed] = beam_towards(mean[rows, station, holder, columns], raised_w)[changed]

    # So far each station was served alone, and one user after another.
    served = np.array(stations)
    # Out of step, several keep to their ceilings: a raised power could harm a station that missed its own rise.
    anew = _too_weak(network, served, gain, floor_w, plan, sent) | (guard.out_of_step and len(stations) > 1)
    if anew.any():
        placement = place_primaries(network, served, gain, floor_w, wanting, plan[..., 0])
        episodes = np.flatnonzero(anew)[:, None]
        user, power_w = placement.user[episodes, served], placement.ceiling_w[episodes, served]
        channels = mean[episodes[..., None], served[:, None], np.maximum(user, 0), columns]
        plan[episodes, served], sent[episodes, served] = -1, 0
        plan[episodes, served, :, 0], sent[episodes, served, :, 0] = user, beam_towards(channels, power_w)
    mended = like(sent.reshape(beams.shape), beams)
    by_station = [
        (mended if station in stations else beams)[..., station, :, :, :] for station in range(len(network.stations))
    ]
    return like(plan.reshape(schedule.shape), beams), stack(by_station, -4)


def _too_weak(
    network: Network, stations: np.ndarray, gain: np.ndarray, floor_w: np.ndarray, plan: np.ndarray, sent: np.ndarray
) -> np.ndarray:
    """[B]: whether some user of these stations would miss its SINR even with every secondary station silent."""
    power_w, weak = norm2(sent[:, stations]).sum(-1), np.zeros(len(plan), bool)
    rows, columns = np.arange(len(plan))[:, None], np.arange(network.subchannels)
    for row, station in enumerate(stations):
        user = plan[:, station, :, 0]
        heard_w = gain[rows[:, None], stations[:, None], user[:, None], columns] * power_w
        others_w = floor_w[rows, user, columns] + np.delete(heard_w, row, 1).sum(1)
        weak |= ((user >= 0) & (heard_w[:, row] < network.users.min_sinr[user] * others_w)).any(1)
    return weak

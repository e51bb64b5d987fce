"""The radio step on one slot's forecast."""

import numpy as np

from netsim import Observation
from netsim.physics.arrays import norm2
from netsim.physics.beams import limited_beam
from netsim_agents.common.commands import Command, pick
from netsim_agents.common.link import link_constants
from netsim_agents.guards import ChannelForecast, Protection
from netsim_agents.optimisers.water_filling import allotted_w
from netsim_agents.rules.quotas import within_quotas
from netsim_agents.rules.victims import most_at_risk, within_margin
from netsim_agents.rules.worth import heard_w


def divided(
    obs: Observation, forecast: ChannelForecast, command: Command, stations: list[int], shares: np.ndarray
) -> Command:
    """With these stations' subchannels divided among their users by `shares` [U]. The beams are still to be set."""
    network, schedule = obs.network, command[0].copy()
    for station in stations:
        members, in_use = network.stations.members[station], schedule[station, :, 0] >= 0
        if (own := shares[members] * obs.users.active[members]).any():
            room = np.diff(np.round(own.cumsum() / own.sum() * in_use.sum()), prepend=0)
            gain = norm2(forecast.expected[station, members]) * in_use
            row = within_quotas(gain, gain, np.inf, room)
            schedule[station, :, 0] = np.where(row >= 0, members[row], -1)
    return schedule, command[1]


def water_filled(
    obs: Observation, guard: Protection, forecast: ChannelForecast, command: Command, stations: list[int]
) -> Command:
    """The same users, with these stations' power spread over their first layers for the highest sum rate."""
    network, (schedule, beams) = obs.network, (x.copy() for x in command)
    budget_w, to_avoid = guard.budget_w(obs, forecast, schedule, beams), forecast.to_avoid()
    noise_and_interference_w, link = heard_w(obs, forecast, command)[1], link_constants(network)
    for station in stations:
        user, total_w = schedule[station, :, 0], float(network.stations.max_power_w[station])
        channel = pick(forecast.expected[station], user.clip(0)) * (user >= 0)[:, None]
        _, victim, limit_w, spread = most_at_risk(
            forecast, to_avoid, station, guard.victims, budget_w, 1 / len(stations)
        )
        power_w = allotted_w(channel, victim, limit_w, noise_and_interference_w[station, :, 0], total_w, link)
        allowed_w = within_margin(power_w.astype(limit_w.dtype), limit_w, spread)
        beams[station, :, 0], user[power_w == 0] = limited_beam(channel, victim, *allowed_w), -1
    return guard.limit(forecast, schedule, beams, budget_w)

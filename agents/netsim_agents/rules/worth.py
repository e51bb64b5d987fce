"""What a radio decision is worth on a forecast."""

import numpy as np

from netsim import Observation
from netsim.network.reception import at_scheduled_users_w
from netsim.physics.arrays import gather, to_numpy
from netsim.physics.signal import per_user
from netsim_agents.common.commands import Command
from netsim_agents.guards import ChannelForecast
from netsim_agents.rules.quotas import needs


def worth_of(obs: Observation, forecast: ChannelForecast, command: Command, priority: np.ndarray) -> np.ndarray:
    """[...]: the secondary users' spectral efficiencies, each up to what its queue needs, weighed by `priority`."""
    network, everyone = obs.network, np.arange(len(obs.network.users))
    signal_w, noise_and_interference_w = heard_w(obs, forecast, command)
    rate = network.link.spectral_efficiency(signal_w / noise_and_interference_w).astype(float)
    each = per_user(rate, np.ascontiguousarray(to_numpy(command[0])), len(everyone))
    return (priority * network.users.secondary * np.minimum(each, needs(obs, everyone))).sum(-1)


def heard_w(obs: Observation, forecast: ChannelForecast, command: Command) -> tuple[np.ndarray, np.ndarray]:
    """The signal of each transmission, and the noise and interference at its user: [..., S, D, L] each."""
    network = obs.network
    channels, user, beams = (np.ascontiguousarray(to_numpy(x)) for x in (forecast.expected, *command))
    by_kind_w = at_scheduled_users_w(channels, user, beams, network.stations.secondary, True)
    signal_w, *others_w = np.moveaxis(by_kind_w, -4, 0)
    outside_w = gather(to_numpy(forecast.interference_w(obs)).mT[..., None, :, :], user.clip(0), -1)
    return signal_w, sum(others_w) + outside_w + network.users.noise_w[user]

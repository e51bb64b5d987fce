"""How much a station may send beside a primary user who has not reported, going by the scenario's statistics alone."""

import math

import numpy as np

from netsim import Network
from netsim.errors import note
from netsim.network.crowd import start_m
from netsim.physics.arrays import TINY, norm2, read_only
from netsim.scenario import entry_of
from netsim.scenario.draws import Seeds

_PAST_THE_BOUND = 10  # how many of the worlds drawn are expected there
_MOST_WORLDS, _VALUES_AT_ONCE = 25_000, 1_000_000


def safe_power_w(network: Network, risk: float) -> np.ndarray:
    """[S, Y]: the power on a subchannel with which any beam keeps each primary user's limit, but for this `risk`.

    Secondary stations take equal shares of a limit. It is 0 where one slot's statistics do not settle it.
    """
    users, stations = network.users, network.stations
    victims, moving = np.flatnonzero(users.primary), network.scenario.moving()
    still = np.array([name not in moving for name in users.groups])[users.group]
    standing = np.array([entry_of(name) not in moving for name in stations.names]) & (stations.uav < 0)
    settled = standing[:, None] & (still & (users.min_sinr == 0))[victims]
    settled &= not (network.surfaces or network.channel_file)
    if not settled[stations.secondary].all():
        note(
            "without a primary user's report, its subchannels are underlaid only if it and the station stay put, "
            "it has no min_sinr_db, and there is no surface or channel file"
        )
    if not settled.any():
        return read_only(np.zeros(settled.shape))
    limit_w = users.max_interference_w[victims] / stations.secondary.sum()
    return read_only(np.where(settled, limit_w / np.maximum(_gain_bound(network, victims, risk), TINY), 0.0))


def _gain_bound(network: Network, victims: np.ndarray, risk: float) -> np.ndarray:
    """[S, Y]: over the drops, shadowing and fading of training worlds, which no evaluation shares."""
    count, step = min(math.ceil(_PAST_THE_BOUND / risk), _MOST_WORLDS), max(1, _VALUES_AT_ONCE // network.largest_array)
    gains = []
    for first in range(0, count, step):
        seeds = Seeds(0, range(first, min(first + step, count)), training=True)
        (users_m, portable_m), uavs_m = start_m(network, seeds), np.tile(network.start_m(), (*seeds.lead, 1, 1))
        places_m = network.propagation.ends_m(uavs_m, portable_m), users_m
        channels = network.channel_source(seeds).next(*map(read_only, places_m)).channel.effective()
        gains.append(norm2(channels[:, :, victims, 0]))
    return np.quantile(np.concatenate(gains), 1 - risk, 0, method="higher").astype(float)

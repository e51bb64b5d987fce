"""What a station that runs itself sends. Controllers can work it out too, from the channel that they expect."""

import numpy as np

from netsim.compiled import kernel
from netsim.network.channel import Channel
from netsim.network.network import Network
from netsim.physics.arrays import Array, cast, is_numpy, like, to_numpy, where
from netsim.physics.beams import fill_matched_beam, matched_beam


def matched_command(network: Network, station: int, channel: Channel, active: Array) -> tuple[Array, Array]:
    """Fixed subchannels, equal power, and beams matched to the direct channel, for the users that are `active`.

    [..., U] -> a schedule [..., D, L] and beams [..., D, L, A]
    """
    lead, user = active.shape[:-1], network.stations.fixed_user[station]
    power_w = float(network.stations.subchannel_w[station])
    schedule = np.full((*lead, network.subchannels, network.layers), -1)
    beams = np.zeros((*schedule.shape, network.antennas), network.propagation.complex)
    taps, response = to_numpy(channel.taps), network.propagation.response
    _match(lead, taps, to_numpy(active), schedule, beams, station, user, response, power_w)
    if is_numpy(active):
        return schedule, beams
    direct = channel.effective()[..., station, np.maximum(user, 0), np.arange(len(user)), :]
    sending = like(schedule, direct)
    return sending, matched_beam(direct[..., None, :], cast(where(sending >= 0, power_w, 0.0), direct.real.dtype))


@kernel
def _match(
    taps: np.ndarray,
    active: np.ndarray,
    schedule: np.ndarray,
    beams: np.ndarray,
    /,
    station: int,
    fixed_user: np.ndarray,
    response: np.ndarray,
    power_w: float,
) -> None:
    antennas = beams.shape[2]
    direct = np.empty(antennas, taps.dtype)
    for d, user in enumerate(fixed_user):
        if user < 0 or not active[user]:
            continue
        for antenna in range(antennas):
            channel = taps.dtype.type(0)
            for tap in range(len(response)):
                channel += taps[user, tap, station * antennas + antenna] * response[tap, d]
            direct[antenna] = channel
        schedule[d, 0] = user
        fill_matched_beam(beams[d, 0], direct, power_w)

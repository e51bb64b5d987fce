"""From transmissions to received power."""

import numpy as np

from netsim.compiled import formula, kernel
from netsim.network.channel import Channel
from netsim.physics.arrays import Array, abs2, copied, is_numpy, like, read_only, stack
from netsim.physics.signal import link_powers_w, received_w


def at_scheduled_users_w(channels: Array, schedule: Array, beams: Array, primary: np.ndarray) -> Array:
    """What the user of each transmission hears: its signal, and all others from primary and from secondary stations.

    [..., S, U, D, A], [..., S, D, L], [..., S, D, L, A], [S] -> [..., 3, S, D, L], with 0 where nothing is sent
    """
    if is_numpy(channels):
        heard_w = np.zeros((*schedule.shape[:-3], 3, *schedule.shape[-3:]), channels.real.dtype)
        _at_scheduled_users(schedule.shape[:-3], channels, schedule, beams, heard_w, primary)
        return heard_w
    signal_w, others_w = link_powers_w(channels, schedule, beams)
    by_role_w = [others_w[..., like(role, others_w), :, :, :].sum(-4) for role in (primary, ~primary)]
    return stack([signal_w, *by_role_w], -4) * (schedule >= 0)[..., None, :, :, :]


def heard_from_matched_w(
    channel: Channel, stations: np.ndarray, coefficients: Array, schedule: Array, beams: Array
) -> tuple[Array, Array]:
    """Every user's signal and interference, [..., U, D] each, from the first layer of these stations."""
    if is_numpy(beams):
        channels = channel.effective(coefficients, stations)
        shape = (*channels.shape[:-4], *channels.shape[-3:-1])
        signal_w, interference_w = np.zeros(shape, channel.propagation.real), np.zeros(shape, channel.propagation.real)
        _at_every_user(shape[:-2], channels, schedule, beams, signal_w, interference_w, stations)
        return read_only(signal_w), read_only(interference_w)
    channels = channel.effective(None if coefficients is None else copied(coefficients), stations)
    power_w = received_w(channels, beams[..., stations, :, :1, :])[..., 0, :, :]
    own = schedule[..., stations, :, :][..., None, :, 0] == like(np.arange(power_w.shape[-2])[:, None], schedule)
    return (power_w * own).sum(-3), (power_w * ~own).sum(-3)


@formula
def power_at_w(channels: np.ndarray, row: int, user: int, beams: np.ndarray, station: int, d: int, layer: int) -> float:
    """What one user receives of one beam, through `row` of [X, U, D, A]."""
    amplitude = channels[row, user, d, 0] * beams[station, d, layer, 0]
    for antenna in range(1, channels.shape[3]):
        amplitude += channels[row, user, d, antenna] * beams[station, d, layer, antenna]
    return abs2(amplitude)


@kernel
def _at_scheduled_users(
    channels: np.ndarray, schedule: np.ndarray, beams: np.ndarray, heard_w: np.ndarray, /, primary: np.ndarray
) -> None:
    stations, subchannels, layers = schedule.shape
    for source in range(stations):
        as_interference = 1 if primary[source] else 2
        for d in range(subchannels):
            for sent in range(layers):
                if schedule[source, d, sent] < 0:
                    continue
                for station in range(stations):
                    for layer in range(layers):
                        user = schedule[station, d, layer]
                        if user >= 0:
                            kind = 0 if station == source and layer == sent else as_interference
                            heard_w[kind, station, d, layer] += power_at_w(
                                channels, source, user, beams, source, d, sent
                            )


@kernel
def _at_every_user(
    channels: np.ndarray,
    schedule: np.ndarray,
    beams: np.ndarray,
    signal_w: np.ndarray,
    interference_w: np.ndarray,
    /,
    stations: np.ndarray,
) -> None:
    users, subchannels = signal_w.shape
    for row, station in enumerate(stations):
        for user in range(users):
            for d in range(subchannels):
                power_w, own = power_at_w(channels, row, user, beams, station, d, 0), schedule[station, d, 0] == user
                signal_w[user, d] += power_w * own
                interference_w[user, d] += power_w * (not own)

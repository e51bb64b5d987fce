"""From transmissions to received power."""

import numpy as np

from netsim.compiled import formula, kernel
from netsim.network.channel import Channel
from netsim.physics.arrays import Array, abs2, copied, is_numpy, like, read_only, stack
from netsim.physics.signal import link_powers_w, off_diagonal, received_w

SIGNAL, FROM_OTHERS, FROM_SECONDARY = range(3)  # what a user hears; the others are primary stations and jammers


def at_scheduled_users_w(
    channels: Array, schedule: Array, beams: Array, secondary: np.ndarray, own_layers: bool
) -> Array:
    """What the user of each transmission hears: SIGNAL, FROM_OTHERS and FROM_SECONDARY.

    Its own station's other layers count only with `own_layers`.
    [..., S, U, D, A], [..., S, D, L], [..., S, D, L, A], [S] -> [..., 3, S, D, L], with 0 where nobody is served
    """
    if is_numpy(channels):
        heard_w = np.zeros((*schedule.shape[:-3], 3, *schedule.shape[-3:]), channels.real.dtype)
        _at_scheduled_users(schedule.shape[:-3], channels, schedule, beams, heard_w, secondary, own_layers)
        return heard_w
    signal_w, others_w = link_powers_w(channels, schedule, beams)
    if not own_layers:
        others_w = others_w * like(off_diagonal(len(secondary))[..., None], others_w)
    by_kind_w = [others_w[..., like(kind, others_w), :, :, :].sum(-4) for kind in (~secondary, secondary)]
    return stack([signal_w, *by_kind_w], -4) * (schedule >= 0)[..., None, :, :, :]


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


def interference_by_station_w(channels: Array, schedule: Array, beams: Array) -> Array:
    """What every user receives from each station, leaving out the transmissions that are meant for it.

    [..., S, U, D, A], [..., S, D, L], [..., S, D, L, A] -> [..., U, S, D]
    """
    *lead, stations, users, subchannels, _ = channels.shape
    if is_numpy(channels):
        interference_w = np.zeros((*lead, users, stations, subchannels), channels.real.dtype)
        _by_station(tuple(lead), channels, schedule, beams, interference_w)
        return read_only(interference_w)
    for_others = schedule.mT[..., None, :] != like(np.arange(users)[:, None], schedule)  # [..., S, L, U, D]
    return (received_w(channels, beams) * for_others).sum(-3).swapaxes(-2, -3)


@kernel
def _at_scheduled_users(
    channels: np.ndarray,
    schedule: np.ndarray,
    beams: np.ndarray,
    heard_w: np.ndarray,
    /,
    secondary: np.ndarray,
    own_layers: bool,
) -> None:
    (_, subchannels, layers, antennas), real = beams.shape, heard_w.dtype
    in_use, end = _layers_in_use(schedule, beams), 0
    user = np.empty((len(in_use), subchannels), np.uint32)
    for row in range(len(in_use)):
        for d in range(subchannels):
            user[row, d] = max(schedule[in_use[row, 0], d, in_use[row, 1]], 0)
    # Real and imaginary parts apart, and subchannels last, so that the loops over them vectorise.
    sent, channel = np.empty((layers, 2, antennas, subchannels), real), np.empty((2, antennas, subchannels), real)
    amplitude, power_w = np.empty((2, subchannels), real), np.zeros((3, len(in_use), subchannels), real)
    while end < len(in_use):
        first, source = end, in_use[end, 0]
        while end < len(in_use) and in_use[end, 0] == source:
            for a in range(antennas):
                for d in range(subchannels):
                    weight = beams[source, d, in_use[end, 1], a]
                    sent[end - first, 0, a, d], sent[end - first, 1, a, d] = weight.real, weight.imag
            end += 1
        for row in range(len(in_use)):
            station, layer = in_use[row, 0], in_use[row, 1]
            for a in range(antennas):
                for d in range(subchannels):
                    gain = channels[source, user[row, d], d, a]
                    channel[0, a, d], channel[1, a, d] = gain.real, gain.imag
            for sender in range(first, end):
                if sender == row or station != source or own_layers:
                    kind = SIGNAL if sender == row else FROM_SECONDARY if secondary[source] else FROM_OTHERS
                    _fill_parts(amplitude, channel, sent, sender - first)
                    for d in range(subchannels):
                        power_w[kind, row, d] += amplitude[0, d] * amplitude[0, d] + amplitude[1, d] * amplitude[1, d]
    for row in range(len(in_use)):
        station, layer = in_use[row, 0], in_use[row, 1]
        for kind in range(3):
            for d in range(subchannels):
                heard_w[kind, station, d, layer] = power_w[kind, row, d] if schedule[station, d, layer] >= 0 else 0


@formula
def _fill_parts(amplitude: np.ndarray, channel: np.ndarray, sent: np.ndarray, layer: int) -> None:
    """The real and imaginary parts of what one layer delivers: [2, A, D], [L, 2, A, D] -> [2, D]."""
    amplitude.fill(0)
    for a in range(channel.shape[1]):
        for d in range(channel.shape[2]):
            real, imaginary = channel[0, a, d], channel[1, a, d]
            beam_real, beam_imaginary = sent[layer, 0, a, d], sent[layer, 1, a, d]
            amplitude[0, d] += real * beam_real - imaginary * beam_imaginary
            amplitude[1, d] += real * beam_imaginary + imaginary * beam_real


@formula
def _layers_in_use(schedule: np.ndarray, beams: np.ndarray) -> np.ndarray:
    """[n, 2]: the station and the number of each layer that has a user, or is a jammer's and radiates."""
    stations, subchannels, layers, antennas = beams.shape
    in_use, count = np.empty((stations * layers, 2), np.uint32), 0
    for station in range(stations):
        for layer in range(layers):
            for d in range(subchannels):
                used = schedule[station, d, layer] >= 0
                for antenna in range(antennas if layer == 0 else 0):  # a jammer has one layer
                    used |= beams[station, d, layer, antenna] != 0
                if used:
                    in_use[count, 0], in_use[count, 1], count = station, layer, count + 1
                    break
    return in_use[:count]


@formula
def fill_amplitudes(amplitude: np.ndarray, channel: np.ndarray, beams: np.ndarray, layer: int) -> None:
    """What one user receives of one layer of one station: [D, A], [D, L, A] -> [D]."""
    amplitude.fill(0)
    for antenna in range(channel.shape[1]):
        for d in range(len(amplitude)):
            amplitude[d] += channel[d, antenna] * beams[d, layer, antenna]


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
    _, users, subchannels, _ = channels.shape
    amplitude = np.empty(subchannels, beams.dtype)
    for row, station in enumerate(stations):
        for user in range(users):
            fill_amplitudes(amplitude, channels[row, user], beams[station], 0)
            for d in range(subchannels):
                if schedule[station, d, 0] == user:
                    signal_w[user, d] += abs2(amplitude[d])
                else:
                    interference_w[user, d] += abs2(amplitude[d])


@kernel
def _by_station(channels: np.ndarray, schedule: np.ndarray, beams: np.ndarray, interference_w: np.ndarray, /) -> None:
    (users, _, subchannels), in_use = interference_w.shape, _layers_in_use(schedule, beams)
    for user in range(users):
        for sender in range(len(in_use)):
            station, layer = in_use[sender, 0], in_use[sender, 1]
            for d in range(subchannels):
                if schedule[station, d, layer] != user:
                    amplitude = 0j
                    for antenna in range(beams.shape[3]):
                        amplitude += channels[station, user, d, antenna] * beams[station, d, layer, antenna]
                    interference_w[user, station, d] += abs2(amplitude)

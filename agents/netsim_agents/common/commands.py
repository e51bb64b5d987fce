"""The pieces from which controllers put a radio command together."""

import numpy as np

from netsim import Observation
from netsim.compiled import formula
from netsim.physics.arrays import Array, abs2, dot, gather, like, norm2, to_numpy, where
from netsim.physics.beams import fill_matched_beam, matched_beam

Command = tuple[Array, Array]  # a schedule and its beams


def silence(obs: Observation) -> tuple[Array, Array]:
    """A schedule and beams with which no station sends."""
    issued, complex_type = obs.issued, obs.network.propagation.complex
    schedule, beams = np.empty(issued.schedule.shape, int), np.zeros(issued.beams.shape, complex_type)
    schedule.fill(-1)
    return like(schedule, issued.beams), like(beams, issued.beams)


def with_station(schedule: Array, beams: Array, station: int, user: Array, beam: Array) -> tuple[Array, Array]:
    """Copies in which one station serves `user` [..., D] with `beam` [..., D, A] on its first layer."""
    place = np.zeros((schedule.shape[-3], 1, schedule.shape[-1]), bool)
    place[station, 0, 0] = True
    mask = like(place, beams)
    schedule = where(mask, user[..., None, :, None], schedule)
    return schedule, where(mask[..., None], beam[..., None, :, None, :], beams)


def pick(values: Array, row: Array) -> Array:
    """One user's entry on each subchannel: [..., U, D, A], [..., D] -> [..., D, A]."""
    return gather(values, row[..., None, :, None], -3)[..., 0, :, :]


def layers_in_use(beams: Array) -> np.ndarray:
    """Those on which anything is sent, of beams [..., L, A]. With `layers: all` they are few."""
    sent = to_numpy(beams) != 0
    return np.flatnonzero(sent.reshape(-1, *sent.shape[-2:]).any((0, 2)))


def total_received_w(channels: Array, beams: Array) -> Array:
    """What users get of all of each station's layers: [..., S, U, D, A], [..., S, D, L, A] -> [..., S, U, D]."""
    return sum(abs2(dot(channels, beams[..., None, :, layer, :])) for layer in layers_in_use(beams).tolist() or [0])


def beam_towards(channels: Array, power_w: Array) -> Array:
    """A matched beam, or all power on the first antenna where the channel is unknown: [..., A], [...] -> [..., A]."""
    blind = (norm2(channels) == 0)[..., None] & like(np.arange(channels.shape[-1]) == 0, channels)
    return matched_beam(channels + blind, power_w)


@formula
def fill_beam_towards(beam: np.ndarray, channel: np.ndarray, power_w: float) -> None:
    """`beam_towards` inside a kernel: [A] each."""
    if fill_matched_beam(beam, channel, power_w) == 0:
        beam[0] = np.sqrt(power_w)


@formula
def amplitude_of(channel: np.ndarray, beam: np.ndarray) -> complex:
    """What a beam delivers over a channel, inside a kernel: [A] each."""
    amplitude = 0j
    for antenna in range(len(beam)):
        amplitude += channel[antenna] * beam[antenna]
    return amplitude

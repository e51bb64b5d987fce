"""`rzf`: regularised zero forcing at each secondary station."""

import numpy as np

from netsim import Action, Controller, InputError, Observation, Setup
from netsim.physics.arrays import TINY, Array, at_least, cast, is_numpy, join, like, root, stack
from netsim.physics.signal import off_diagonal
from netsim_agents.guards.channel_forecast import RISK, checked_risk
from netsim_agents.optimisers.downlink import Downlink, Problem

_LOADING = 1e-6  # of each diagonal entry: keeps single precision stable when users' channels are parallel
_CACHED = 65_536  # channel values eliminated at once; a larger table falls out of the cache


class Rzf(Controller):
    """Beams H^H (H H^H + alpha I)^-1 with unit columns, and power in proportion to users' weights.

    alpha is `regularisation` times noise over a stream's power: 1 is the MMSE precoder, and 0 is zero forcing.
    `margin=False` trusts late or inexact reports; `risk` is otherwise the chance of a violation that it accepts.
    """

    controls = ("radio",)
    batched = True

    def __init__(self, regularisation: float = 1.0, margin: bool = True, risk: float = RISK) -> None:
        if not 0 <= regularisation <= 1e9:
            raise InputError(f"regularisation must be from 0 to 1e9, not {regularisation}")
        self._alpha, self._margin, self._risk = max(regularisation, 1e-9), margin, checked_risk(risk)

    def reset(self, setup: Setup) -> None:
        self._downlink = Downlink(setup, self._margin, self._risk)

    def act(self, obs: Observation) -> Action:
        problem = self._downlink.problem(obs)
        schedule, beams = self._downlink.protected(obs, problem, *precoded(self._downlink, obs, problem, self._alpha))
        return Action(schedule=schedule, beams=beams)


def precoded(downlink: Downlink, obs: Observation, problem: Problem, alpha: float = 1.0) -> tuple[Array, Array]:
    """The problem's schedule and beams with every secondary station's filled in, before protection."""
    *_, count, subchannels, layers = problem.schedule.shape
    users, beams = {}, {}
    for cell in downlink.cells:
        user, power_w, channels, victims = cell.streams_of(obs, problem)
        rows = channels if victims is None else join([channels, victims], -3)
        beam = rzf_beams(rows, power_w, alpha)
        user = user + like(np.zeros(subchannels, int), user)
        if cell.streams < layers:
            spare = [0] * (layers - cell.streams)
            user, beam = join([user, 0 * user[..., spare, :] - 1], -2), join([beam, 0 * beam[..., spare, :, :]], -3)
        users[cell.station], beams[cell.station] = user, beam
    for station in range(count):
        if station not in users:
            users[station] = problem.schedule[..., station, :, :].swapaxes(-1, -2)
            beams[station] = problem.beams[..., station, :, :, :].swapaxes(-3, -2).swapaxes(-2, -1)
    # Views that keep subchannels innermost in memory, as the channels are.
    return (
        stack([users[station] for station in range(count)], -3).swapaxes(-1, -2),
        stack([beams[station] for station in range(count)], -4).swapaxes(-1, -2).swapaxes(-2, -3),
    )


def rzf_beams(channels: Array, power_w: Array, alpha: float) -> Array:
    """Beams for the first K of K + Y rows; the others are only avoided: [..., K + Y, A, D], [..., K, 1 or D]."""
    if is_numpy(channels) and channels.ndim > 3 and len(channels) > (step := max(_CACHED // channels[0].size, 1)):
        pieces = (slice(first, first + step) for first in range(0, len(channels), step))
        return join([rzf_beams(channels[piece], power_w[piece], alpha) for piece in pieces], 0)
    *lead, count, antennas, subchannels = channels.shape
    streams = power_w.shape[-2]
    # Episodes and subchannels become one long innermost axis, along which NumPy is twice as fast.
    rows = channels.reshape(-1, count * antennas, subchannels).swapaxes(0, 1).reshape(count, antennas, -1)
    direction = _directions(rows, alpha)[:streams]
    beam = direction.conj()
    size = at_least(root((direction * beam).sum(1).real), TINY).reshape(streams, 1, -1, subchannels)
    amplitude = root(power_w).reshape(-1, streams, power_w.shape[-1]).swapaxes(0, 1)[:, None]
    beam = beam.reshape(streams, antennas, -1, subchannels) * cast(amplitude / size, beam.dtype)
    return beam.swapaxes(1, 2).swapaxes(0, 1).flatten().reshape(*lead, streams, antennas, subchannels)


def _directions(channels: Array, alpha: float) -> Array:
    """(H H^H + alpha I)^-1 H, up to a positive factor in each row, for X matrices at once: [K, A, X] -> [K, A, X].

    Gauss-Jordan elimination. The matrix is positive definite, so it needs no pivoting.
    """
    count, antennas, _ = channels.shape
    if count == 1:
        return channels
    conjugate, others = channels.conj(), like(off_diagonal(count), channels)
    gram = channels[:, None, 0] * conjugate[:, 0]
    for antenna in range(1, antennas):
        gram += channels[:, None, antenna] * conjugate[:, antenna]
    ridge = gram.reshape(count * count, -1)[:: count + 1].real * _LOADING + alpha  # only the pivots need it
    for row in range(count):
        factor = (gram[:, 0] * (others[row] / (-ridge[row] - gram[row, 0].real)))[:, None]
        gram, channels = _with_multiple(gram[:, 1:], factor, row), _with_multiple(channels, factor, row)
    return channels


def _with_multiple(rows: Array, factor: Array, row: int) -> Array:
    """Every row, with its multiple of one of them added."""
    total = factor * rows[row]
    total += rows  # in place, so that less falls out of the cache
    return total

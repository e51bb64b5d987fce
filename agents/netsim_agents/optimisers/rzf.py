"""`rzf`: regularised zero forcing at each secondary station."""

import numpy as np

from netsim import Action, Controller, InputError, Observation, Setup
from netsim.compiled import formula, kernel
from netsim.physics.arrays import Array, abs2, copied, is_numpy, like, namespace, norm2, scaled
from netsim.physics.beams import matched_beam, matched_scale
from netsim_agents.common.link import note_unused_sic
from netsim_agents.guards.channel_forecast import RISK, checked_risk
from netsim_agents.optimisers.cell import Problem
from netsim_agents.optimisers.downlink import Downlink

_LOADING = 1e-6  # of each diagonal entry: keeps single precision stable when users' channels are parallel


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
        note_unused_sic(setup, "rzf")

    def act(self, obs: Observation) -> Action:
        problem = self._downlink.problem(obs)
        schedule, beams = self._downlink.protected(obs, problem, *precoded(self._downlink, obs, problem, self._alpha))
        return Action(schedule=schedule, beams=beams)


def precoded(downlink: Downlink, obs: Observation, problem: Problem, alpha: float = 1.0) -> tuple[Array, Array]:
    """The problem's schedule and beams with every secondary station's filled in, before protection."""
    schedule, beams = copied(problem.schedule), copied(problem.beams)
    for cell in downlink.cells:
        user, power_w = cell.streams_of(obs, problem)
        channels = cell.channels(problem, user, power_w)
        if is_numpy(channels):
            _precode(user.shape[:-2], channels, user, power_w, schedule, beams, cell.station, alpha)
        else:
            schedule[..., cell.station, :, : cell.streams] = like(user, channels).mT
            beams[..., cell.station, :, : cell.streams, :] = _with_gradients(channels, like(power_w, channels), alpha)
    return schedule, beams


@formula
def _regularised(diagonal: Array, alpha: float) -> Array:
    return diagonal + (diagonal * _LOADING + alpha)


def _with_gradients(channels: Array, power_w: Array, alpha: float) -> Array:
    """Beams for the first K rows; the others are only avoided: [..., K + Y, A, D], [..., K, D] -> [..., D, K, A]."""
    rows = channels.movedim(-1, -3)
    gram = (rows @ rows.mH).diagonal_scatter(_regularised(norm2(rows), alpha) + 0j, 0, -2, -1)
    directions = namespace(rows).linalg.solve(gram, rows)[..., : power_w.shape[-2], :]
    return matched_beam(directions, power_w.mT)


@kernel
def _precode(
    channels: np.ndarray,
    user: np.ndarray,
    power_w: np.ndarray,
    schedule: np.ndarray,
    beams: np.ndarray,
    /,
    station: int,
    alpha: float,
) -> None:
    """Fill in one station's streams, and use up `channels`. Subchannels are innermost, so that loops vectorise."""
    _, antennas, subchannels = channels.shape
    _eliminate(_gram(channels, alpha), channels)
    scale = np.empty(subchannels, power_w.dtype)
    for stream in range(len(user)):
        scale.fill(0)
        for antenna in range(antennas):
            for d in range(subchannels):
                scale[d] += abs2(channels[stream, antenna, d])
        for d in range(subchannels):
            scale[d] = matched_scale(scale[d], power_w[stream, d])
        for d in range(subchannels):
            schedule[station, d, stream] = user[stream, d]
        for antenna in range(antennas):
            for d in range(subchannels):
                beams[station, d, stream, antenna] = scaled(channels[stream, antenna, d].conjugate(), scale[d])


@formula
def _gram(channels: np.ndarray, alpha: float) -> np.ndarray:
    """H H^H + alpha I: [N, A, D] -> [N, N, D]."""
    count, antennas, subchannels = channels.shape
    gram = np.zeros((count, count, subchannels), channels.dtype)
    for row in range(count):
        for column in range(count):
            for antenna in range(antennas):
                for d in range(subchannels):
                    gram[row, column, d] += channels[row, antenna, d] * channels[column, antenna, d].conjugate()
        for d in range(subchannels):
            gram[row, row, d] = _regularised(gram[row, row, d].real, alpha)
    return gram


@formula
def _eliminate(gram: np.ndarray, rows: np.ndarray) -> None:
    """Turn `rows` into gram^-1 rows, up to a positive factor in each row.

    Gauss-Jordan elimination. The matrix is positive definite, so it needs no pivoting.
    """
    count, antennas, subchannels = rows.shape
    factor = np.empty(subchannels, rows.dtype)
    for pivot in range(count):
        its_gram, its_row = gram[pivot].copy(), rows[pivot].copy()  # a loop from an array into itself is not vectorised
        for row in range(count):
            if row == pivot:
                continue
            for d in range(subchannels):
                factor[d] = scaled(gram[row, pivot, d], np.float32(1) / its_gram[pivot, d].real)
            for column in range(pivot + 1, count):
                for d in range(subchannels):
                    gram[row, column, d] -= factor[d] * its_gram[column, d]
            for antenna in range(antennas):
                for d in range(subchannels):
                    rows[row, antenna, d] -= factor[d] * its_row[antenna, d]

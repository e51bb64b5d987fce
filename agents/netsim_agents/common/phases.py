"""Surface phases that the hardware can take, and gradient ascent over them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from netsim import Network, Setup, SurfaceModel
from netsim.compiled import kernel
from netsim.physics.arrays import TINY, Array, abs2, cis, like, modulus, phase_of, scaled, to_numpy

_MOST_BITS = 5  # of the phases that are tried where the amplitude depends on them


class StepSize(NamedTuple):
    """Against coefficients of modulus 1, for a gradient of mean modulus 1."""

    first: float
    after_gain: float = 1.0  # factors on it
    after_loss: float = 1.0


def ascend(
    setup: Setup,
    coefficients: np.ndarray,
    gradient_at: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    steps: int,
    size: StepSize,
    gains: Callable[[np.ndarray], np.ndarray] | None = None,
) -> np.ndarray:
    """Coefficients [..., R, N], with this controller's surfaces moved `steps` times up a gradient.

    `gradient_at(coefficients)` gives the point to step from, and the gradient there. `gains(trial)` says where, [...],
    to keep a trial; without it, all are kept.
    """
    step = np.full(coefficients.shape[:-2], size.first)
    for _ in range(steps):
        point, gradient = gradient_at(coefficients)
        trial = coefficients.copy()
        for surface in setup.surfaces.tolist():
            trial[..., surface, :] = _moved(setup, surface, coefficients, point, gradient, step)
        if gains:
            kept = gains(trial).reshape(step.shape)
            trial = np.where(kept[..., None, None], trial, coefficients)
            step = step * np.where(kept, size.after_gain, size.after_loss)
        coefficients = trial
    return coefficients


def _moved(
    setup: Setup, surface: int, setting: np.ndarray, point: np.ndarray, gradient: np.ndarray, step: np.ndarray
) -> np.ndarray:
    """One surface's setting [..., N] after a step [...], from [..., R, N] thrice. Gain may shift between its sides."""
    surfaces, moved = setup.network.surfaces, point[..., surface, :].astype(setting.dtype, "C")
    pull, phases = gradient[..., surface, :].astype(moved.dtype, "C"), np.empty_like(moved)
    if not surfaces.active[surface] and surfaces.sides[surface] == 1:
        _step(step.shape, moved, phases, pull, step[..., None])
        return nearest_setting(setup, surface, phases)
    amplitude = np.sqrt(abs2(surfaces.by_side(surface, setting[..., surface, :])).sum(-2).max(-1, keepdims=True))
    _step(step.shape, moved, phases, pull, step[..., None] * amplitude)
    gain = abs2(surfaces.by_side(surface, moved))
    reflected = gain[..., 0, :] / np.maximum(gain.sum(-2), TINY)
    return surfaces.shared_out(surface, nearest_setting(setup, surface, phases), reflected) * amplitude


@kernel
def _step(point: np.ndarray, phases: np.ndarray, gradient: np.ndarray, step: np.ndarray, /) -> None:
    """Move `point` by a mean length of `step` [1], and give its `phases`: [N] thrice."""
    total = 0.0
    for slope in gradient:
        total += modulus(slope)
    for element, slope in enumerate(gradient):
        point[element] += scaled(slope, step[0] / max(total / len(point), TINY))
        phases[element] = phase_of(point[element])


def nearest_setting(setup: Setup, surface: int, wanted: Array) -> Array:
    """For each element, the command whose real coefficient reaches furthest along the wanted one: [..., N]."""
    choices = setup.network.shared(_choices, surface)
    if choices is None:
        return wanted  # rounding to the nearest phase is already the best
    setting = to_numpy(wanted).astype(choices[0].dtype, order="C")
    _nearest(setting.shape[:-1], setting, *choices)
    return like(setting, wanted)


def _choices(network: Network, surface: int) -> tuple[np.ndarray, np.ndarray] | None:
    """The commands to try, and what the hardware makes of each; None if every phase has the same amplitude."""
    hardware = list(network.scenario.surfaces.values())[surface]
    if hardware.amplitude is None and type(network.surfaces.models[surface]).response is SurfaceModel.response:
        return None
    count = 2 ** min(hardware.phase_bits or _MOST_BITS, _MOST_BITS)
    commands = cis(np.arange(count) * 2 * np.pi / count).astype(network.propagation.complex)
    applied = [network.surfaces.applied(surface, np.full(network.elements, command))[0][0] for command in commands]
    return commands, np.array(applied)


@kernel
def _nearest(setting: np.ndarray, /, commands: np.ndarray, applied: np.ndarray) -> None:
    for element, wanted in enumerate(setting):
        furthest = -np.inf
        for choice, command in enumerate(commands):
            reach = (applied[choice] * wanted.conjugate()).real
            if reach > furthest:
                setting[element], furthest = command, reach

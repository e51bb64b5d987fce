"""The flight limits are the same in a kernel and on torch."""

import numpy as np
import pytest
import torch

from netsim.physics.kinematics import FlightLimits, feasible_acceleration

LIMITS = [FlightLimits(3.0, 20.0, 5.0), FlightLimits(12.0, 20.0, 5.0, 4.0, 90.0, 110.0)]


def states(limits, count):
    """Commands, positions and velocities, most of which meet some limit."""
    rng = np.random.default_rng(0)
    flat_mps = rng.choice([limits.min_speed_mps + 0.5, 19], count) * np.exp(1j * rng.uniform(0, 7, count))
    climb_mps = rng.uniform(-0.5, 0.5, count) * limits.max_climb_mps
    velocity_mps = np.stack([flat_mps.real, flat_mps.imag, climb_mps], -1)
    return rng.normal(size=(count, 3)) * 4, rng.uniform(93, 107, (count, 3)), velocity_mps


@pytest.mark.parametrize("limits", LIMITS)
def test_the_kernel_and_torch_agree(limits):
    state = states(limits, 300)
    on_torch = feasible_acceleration(*map(torch.tensor, state), limits, 1.0)
    np.testing.assert_allclose(feasible_acceleration(*state, limits, 1.0), on_torch, atol=1e-9)


@pytest.mark.parametrize("limits", LIMITS)
def test_gradients_match_finite_differences(limits):
    state = [torch.tensor(x, requires_grad=True) for x in states(limits, 12)]
    assert torch.autograd.gradcheck(lambda *x: feasible_acceleration(*x, limits, 1.0), state)


def test_arrays_of_different_shapes_are_refused():
    with pytest.raises(ValueError, match="same shape"):
        feasible_acceleration(np.zeros((4, 3)), np.zeros((2, 3)), np.zeros((4, 3)), LIMITS[0], 1.0)

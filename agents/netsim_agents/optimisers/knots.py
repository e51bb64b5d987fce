"""A flight's velocities from knots of speed, heading and climb, and the chain rule back to those.

Knots are [axes, K + 1], with speeds as shares of the highest. Slot t lies at `place[t]`, in units of their spacing.
"""

import math

import numpy as np

from netsim.compiled import formula, kernel


@formula
def _between(place: float, knots: int) -> tuple[int, float]:
    """The knot before a place, and the share of the one after."""
    before = min(int(place), knots - 2)
    return before, place - before


@formula
def _interpolated(knots: np.ndarray, axis: int, place: float) -> float:
    before, share = _between(place, knots.shape[1])
    return knots[axis, before] * (1 - share) + knots[axis, before + 1] * share


@kernel
def fill_velocities(velocity_mps: np.ndarray, knots: np.ndarray, place: np.ndarray, top_mps: float) -> None:
    """[T + 1, 3]"""
    for slot, at in enumerate(place):
        speed_mps, heading_rad = _interpolated(knots, 0, at) * top_mps, _interpolated(knots, 1, at)
        velocity_mps[slot, 0] = speed_mps * math.cos(heading_rad)
        velocity_mps[slot, 1] = speed_mps * math.sin(heading_rad)
        velocity_mps[slot, 2] = _interpolated(knots, 2, at) * top_mps if len(knots) == 3 else 0.0


@kernel
def add_slopes(
    by_knot: np.ndarray, by_state: np.ndarray, knots: np.ndarray, place: np.ndarray, top_mps: float, slot_s: float
) -> None:
    """From the slopes in each slot's position, velocity and acceleration, [3, axes, T], to those in the knots."""
    axes, slots = len(knots), by_state.shape[2]
    by_velocity, by_later_positions = np.zeros(3), np.zeros(3)
    for slot in range(slots, -1, -1):
        for axis in range(axes):
            by_velocity[axis] = by_state[2, axis, slot - 1] / slot_s if slot else 0.0
            if slot < slots:
                by_velocity[axis] += by_later_positions[axis] * slot_s + by_state[1, axis, slot]
                by_velocity[axis] -= by_state[2, axis, slot] / slot_s
                by_later_positions[axis] += by_state[0, axis, slot]
        speed, heading_rad = _interpolated(knots, 0, place[slot]), _interpolated(knots, 1, place[slot])
        east, north = math.cos(heading_rad), math.sin(heading_rad)
        ahead, aside = by_velocity[0] * east + by_velocity[1] * north, by_velocity[1] * east - by_velocity[0] * north
        slopes, (before, share) = (ahead, aside * speed, by_velocity[2]), _between(place[slot], knots.shape[1])
        for axis in range(axes):
            by_knot[axis, before] += slopes[axis] * top_mps * (1 - share)
            by_knot[axis, before + 1] += slopes[axis] * top_mps * share

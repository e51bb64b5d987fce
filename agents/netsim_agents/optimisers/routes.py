"""First guesses for the trajectory step, which only finds the best flight near the one that it is given."""

from itertools import combinations

import numpy as np

from netsim.physics.kinematics import spatial
from netsim_agents.common.flight import cheapest_speed_mps
from netsim_agents.optimisers.trajectory import Mission

_TURN = 0.7  # the share of the acceleration limit
_DASH = 0.95  # the share of the highest speed


def tours(mission: Mission, targets_m: np.ndarray) -> list[np.ndarray]:
    """For each target [X, 3] and each way round: fly there, circle it, and leave in time. Velocities [T + 1, 3]."""
    limits, knots = mission.limits, mission.knot_slots
    step_s, turn_mps2 = knots[1] * mission.slot_s, _TURN * limits.max_acceleration_mps2
    cruise_mps = _cruise_mps(mission)
    radius_m = cruise_mps**2 / turn_mps2
    # Points and velocities are complex numbers in the level plane.
    target_m, way_round = np.repeat(targets_m @ [1, 1j, 0], 2), np.tile([1, -1], len(targets_m))
    here_m, first_mps = np.full(len(target_m), mission.start_m @ [1, 1j, 0]), mission.start_mps @ [1, 1j, 0]
    heading_rad = np.angle(np.full(len(target_m), first_mps) if first_mps else target_m - here_m)
    speed_mps, homing, flown_mps = abs(first_mps), np.zeros(len(target_m), bool), []
    for knot in knots:
        flown_mps.append(speed_mps * np.exp(1j * heading_rad))
        here_m = here_m + flown_mps[-1] * step_s
        speed_mps += np.clip(cruise_mps - speed_mps, -turn_mps2 * step_s, turn_mps2 * step_s)
        way_m = target_m - here_m
        aside_rad = 2 * np.arctan2(radius_m, abs(way_m))  # a right angle on the circle, and less outside it
        turn_rad = np.angle(way_m * np.exp(-1j * (heading_rad + way_round * aside_rad)))
        if mission.destination_m is not None:
            way_m = mission.destination_m @ [1, 1j, 0] - here_m
            home_rad = np.angle(way_m * np.exp(-1j * heading_rad))
            left_s = (mission.slots - knot) * mission.slot_s - 2 * step_s
            homing |= abs(way_m) + radius_m * (abs(home_rad) - np.sin(abs(home_rad))) > cruise_mps * left_s
            turn_rad = np.where(homing, home_rad, turn_rad)
        most_rad = turn_mps2 * step_s / speed_mps
        heading_rad = heading_rad + np.clip(turn_rad, -most_rad, most_rad)
    level_mps = [np.interp(np.arange(mission.slots + 1), knots, tour) for tour in np.transpose(flown_mps)]
    return [spatial(tour, 0.0) for tour in level_mps]


def resampled(velocity_mps: np.ndarray, given: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Velocities [X, 3] at the `given` times, at the `wanted` ones."""
    return np.stack([np.interp(wanted, given, axis) for axis in velocity_mps.T], -1)


def round_of_visits(mission: Mission, places_m: np.ndarray) -> np.ndarray:
    """Velocities [T + 1, 3]: fast from place to place [X, 3], with the spare time spent equally over each."""
    start_m, places_m = mission.start_m @ [1, 1j, 0], places_m @ [1, 1j, 0]
    end_m = [] if mission.destination_m is None else [mission.destination_m @ [1, 1j, 0]]
    way_m = _short_way_m(np.array([start_m, *places_m, *end_m]), len(places_m))
    flying = abs(np.diff(way_m)) / (_DASH * mission.limits.max_speed_mps * mission.slot_s)  # slots on each leg
    flying *= mission.slots / max(flying.sum(), mission.slots)
    staying = (mission.slots - flying.sum()) / len(places_m) * (np.arange(len(flying)) < len(places_m))
    times = np.cumsum([0, *np.column_stack([flying, staying]).ravel()])
    position_m = np.interp(np.arange(mission.slots + 2), times, way_m.repeat(2)[1:])
    return spatial(np.diff(position_m) / mission.slot_s, 0.0)


def _short_way_m(way_m: np.ndarray, count: int) -> np.ndarray:
    """Reorder the `count` points after the first, by reversing stretches for as long as that shortens the way."""
    shortened = True
    while shortened:
        shortened = False
        for first, last in combinations(range(1, count + 1), 2):
            trial_m = np.concatenate([way_m[:first], way_m[last : first - 1 : -1], way_m[last + 1 :]])
            if abs(np.diff(trial_m)).sum() < abs(np.diff(way_m)).sum() - 1e-6:
                way_m, shortened = trial_m, True
    return way_m


def _cruise_mps(mission: Mission) -> float:
    """The speed of least power, or more if the way home needs it."""
    limits = mission.limits
    cheapest_mps = max(cheapest_speed_mps(limits, mission.power_w), limits.max_speed_mps / 32)  # a tour must move
    way_m = 0 if mission.destination_m is None else np.linalg.norm(mission.destination_m - mission.start_m)
    return float(min(max(cheapest_mps, 1.3 * way_m / (mission.slots * mission.slot_s)), limits.max_speed_mps))

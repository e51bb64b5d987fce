"""Follows the reports between two choices of a flight, and says when it is worth choosing again."""

import math

import numpy as np

from netsim import Network, Observation
from netsim.compiled import kernel
from netsim.physics.arrays import modulus
from netsim.physics.kinematics import split
from netsim_agents.common.batches import flattened
from netsim_agents.learners.planner.aims import turn_m
from netsim_agents.learners.planner.lookahead import MOST_STEPS
from netsim_agents.optimisers.replanning import MEMORY_S

_INTERVAL = 1.25  # the least between choices, in radians of the tightest turn
_MOST_CHOICES = 12  # within the time that it looks ahead
_MOVED, _STRAYED = 0.5, 0.1  # how far a user, and the UAV, may be from where they were expected, in tightest turns


class Watch:
    """For one UAV, in B episodes. Positions that are not expected anywhere are infinite."""

    def __init__(self, network: Network, uav: int, lead: tuple[int, ...]) -> None:
        episodes, users = math.prod(lead), len(network.users)
        self._lead, self._uav, self._secondary = lead, uav, network.users.secondary
        self._unit_m, self._slot_s = turn_m(network, uav), network.scenario.time.slot_s
        self._interval_s = _INTERVAL * self._unit_m / network.uavs.specs[uav].max_speed_mps
        self.bits, self._counted_s = np.zeros((episodes, 1)), 0.0  # delivered so far
        self._wanted_s = np.full((episodes, users), -np.inf)  # when each user last had data
        self._times_s = np.full((episodes, 3), np.inf)  # of the last choice, of a step of its course, and of the next
        self._course_m, self._users_m = (np.zeros((episodes, size), complex) for size in (MOST_STEPS + 1, users))

    def due(self, obs: Observation, position_m: np.ndarray) -> np.ndarray:
        """Take in the reports, and give the episodes that should choose. The UAVs will be at [B, V, 3]."""
        reports = [flattened(x, self._lead) for x in (obs.users.position_m, obs.users.active, obs.users.rate_bps)]
        kept = self.bits, self._wanted_s, self._times_s, self._course_m, self._users_m
        times_s, self._counted_s = (self._counted_s, obs.time_s), obs.time_s
        constants = self._uav, self._secondary, self._unit_m
        return _is_due((len(position_m),), position_m, *reports, *kept, *times_s, *constants).nonzero()[0]

    def wanting(self, rows: np.ndarray) -> np.ndarray:
        """[rows, U]: the secondary users who had data lately."""
        return self._wanted_s[rows] >= self._counted_s - MEMORY_S

    def has_chosen(self, rows: np.ndarray) -> np.ndarray:
        return np.isfinite(self._times_s[rows, 0])

    def expect(self, rows: np.ndarray, course_m: np.ndarray, seconds: np.ndarray, users_m: np.ndarray) -> None:
        """A choice was made just now. It foresees the UAV at [rows, steps + 1], and the users at [rows, U, 3]."""
        wait_s = max(self._interval_s, seconds.sum() / _MOST_CHOICES) - self._slot_s / 2
        self._times_s[rows] = self._counted_s, seconds[0], self._counted_s + wait_s
        self._course_m[rows] = np.inf
        self._course_m[rows, : course_m.shape[1]] = course_m
        self._users_m[rows] = np.where(self.wanting(rows), split(users_m)[0], np.inf)


@kernel
def _is_due(
    position_m: np.ndarray,
    users_m: np.ndarray,
    active: np.ndarray,
    rate_bps: np.ndarray,
    bits: np.ndarray,
    wanted_s: np.ndarray,
    times_s: np.ndarray,
    course_m: np.ndarray,
    expected_m: np.ndarray,
    /,
    last_s: float,
    now_s: float,
    uav: int,
    secondary: np.ndarray,
    unit_m: float,
) -> bool:
    """At once if a user is first heard of. Otherwise after the interval, if anything is not as foreseen."""
    newcomer = changed = False
    for user in range(len(secondary)):
        if not secondary[user]:
            continue
        bits[0] += rate_bps[user] * (now_s - last_s)
        if active[user]:
            newcomer |= wanted_s[user] == -np.inf
            wanted_s[user] = now_s
        if wanted_s[user] >= now_s - MEMORY_S:
            changed |= modulus(split(users_m[user])[0] - expected_m[user]) > _MOVED * unit_m
        else:
            changed |= expected_m[user].real < np.inf
    chosen_s, step_s, earliest_s = times_s
    if newcomer or now_s < earliest_s:
        return newcomer
    steps = (now_s - chosen_s) / step_s
    whole = min(int(steps), len(course_m) - 2)
    foreseen_m = course_m[whole] + (steps - whole) * (course_m[whole + 1] - course_m[whole])
    return changed or not modulus(split(position_m[uav])[0] - foreseen_m) < _STRAYED * unit_m

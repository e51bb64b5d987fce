"""Follows the reports between two choices of a flight, and says when it is worth choosing again."""

import math

import numpy as np

from netsim import Network, Observation
from netsim.compiled import kernel
from netsim.physics.arrays import modulus
from netsim.physics.kinematics import split
from netsim_agents.common.batches import flattened
from netsim_agents.learners.planner.aims import turn_m
from netsim_agents.optimisers.replanning import MEMORY_S

_INTERVAL = 1.25  # the least between choices, in radians of the tightest turn
_MOST_CHOICES = 12  # within the time that it looks ahead
_MOVED, _STRAYED = 0.5, 0.1  # how far a user, and the UAV, may be from where they were expected, in tightest turns


class Watch:
    """For one UAV, in B episodes."""

    def __init__(self, network: Network, uav: int, lead: tuple[int, ...]) -> None:
        episodes, users = math.prod(lead), len(network.users)
        self._lead, self._secondary = lead, network.users.secondary
        self._unit_m, self._slot_s = turn_m(network, uav), network.scenario.time.slot_s
        self._interval_s = _INTERVAL * self._unit_m / network.uavs.specs[uav].max_speed_mps
        self.bits, self._counted_s = np.zeros((episodes, 1)), 0.0  # delivered so far
        self._wanted_s = np.full((episodes, users), -np.inf)  # when each user last had data
        self._users_m = np.zeros((episodes, users), complex)  # at the last choice; infinite for those who had none
        self._next_s = np.full((episodes, 2), np.inf)  # the earliest and the latest time of the next choice

    def due(self, obs: Observation, off_course_m: np.ndarray) -> np.ndarray:
        """Take in the reports, and give the episodes that should choose."""
        reports = [flattened(x, self._lead) for x in (obs.users.position_m, obs.users.active, obs.users.rate_bps)]
        kept = self.bits, self._wanted_s, self._users_m, self._next_s
        times_s, self._counted_s = (self._counted_s, obs.time_s), obs.time_s
        constants = self._secondary, self._unit_m
        return _is_due((len(off_course_m),), off_course_m, *reports, *kept, *times_s, *constants).nonzero()[0]

    def wanting(self, rows: np.ndarray) -> np.ndarray:
        """[rows, U]: the secondary users who had data lately."""
        return self._wanted_s[rows] >= self._counted_s - MEMORY_S

    def has_chosen(self, rows: np.ndarray) -> np.ndarray:
        return np.isfinite(self._next_s[rows, 0])

    def chose(self, rows: np.ndarray, ahead_s: float, settled: np.ndarray, users_m: np.ndarray) -> None:
        """Just now, for `ahead_s` and with users at [rows, U, 3]. A `settled` choice stands until a surprise."""
        self._next_s[rows] = self._counted_s + max(self._interval_s, ahead_s / _MOST_CHOICES) - self._slot_s / 2
        self._next_s[rows[settled], 1] = np.inf
        self._users_m[rows] = np.where(self.wanting(rows), split(users_m)[0], np.inf)


@kernel
def _is_due(
    off_course_m: float,
    users_m: np.ndarray,
    active: np.ndarray,
    rate_bps: np.ndarray,
    bits: np.ndarray,
    wanted_s: np.ndarray,
    expected_m: np.ndarray,
    next_s: np.ndarray,
    /,
    last_s: float,
    now_s: float,
    secondary: np.ndarray,
    unit_m: float,
) -> bool:
    """At once if a user is first heard of, and at the earliest time if anything is not as foreseen."""
    newcomer, surprise = False, off_course_m > _STRAYED * unit_m
    for user in range(len(secondary)):
        if not secondary[user]:
            continue
        bits[0] += rate_bps[user] * (now_s - last_s)
        if active[user]:
            newcomer |= wanted_s[user] == -np.inf
            wanted_s[user] = now_s
        if wanted_s[user] >= now_s - MEMORY_S:
            surprise |= modulus(split(users_m[user])[0] - expected_m[user]) > _MOVED * unit_m
        else:
            surprise |= expected_m[user].real < np.inf
    return newcomer or now_s >= next_s[0 if surprise else 1]

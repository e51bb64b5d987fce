"""The flight that was foreseen at the last choice. While the UAV is on it, the policy need not be asked again."""

import numpy as np

from netsim.compiled import kernel
from netsim_agents.learners.planner.lookahead import MOST_STEPS


class Course:
    """For one UAV, in B episodes."""

    def __init__(self, uav: int, episodes: int) -> None:
        self._uav, self._states = uav, np.zeros((episodes, MOST_STEPS + 1, 3, 3))
        self._clock = np.tile([0.0, 1.0, 0.0], (episodes, 1))  # its start and step in seconds, and how many steps

    def set(self, rows: np.ndarray, time_s: float, step_s: float, states: np.ndarray) -> None:
        """`states` [rows, steps + 1, 3, 3] holds the position, velocity and command at each step from now."""
        self._clock[rows], self._states[rows, : states.shape[1]] = (time_s, step_s, states.shape[1] - 1), states

    def follow(
        self, command_mps2: np.ndarray, position_m: np.ndarray, velocity_mps: np.ndarray, time_s: float
    ) -> np.ndarray:
        """Fill in the UAV's foreseen command, [B, V, 3] each. Gives how far it is off the course, in metres [B]."""
        own = command_mps2, position_m, velocity_mps, self._states, self._clock
        return _follow((len(position_m),), *own, self._uav, time_s)


@kernel
def _follow(
    command_mps2: np.ndarray,
    position_m: np.ndarray,
    velocity_mps: np.ndarray,
    states: np.ndarray,
    clock: np.ndarray,
    /,
    uav: int,
    time_s: float,
) -> float:
    """A wrong velocity counts as the distance that it adds in a step."""
    start_s, step_s, steps = clock
    step, part = divmod((time_s - start_s) / step_s + 1e-9, 1.0)
    if step >= steps:
        return np.inf
    before, after, squares = states[int(step)], states[int(step) + 1], 0.0
    for axis in range(3):
        command_mps2[uav, axis] = before[2, axis]
        foreseen_m = before[0, axis] + part * (after[0, axis] - before[0, axis])
        foreseen_mps = before[1, axis] + part * (after[1, axis] - before[1, axis])
        squares += (position_m[uav, axis] - foreseen_m) ** 2 + ((velocity_mps[uav, axis] - foreseen_mps) * step_s) ** 2
    return np.sqrt(squares)

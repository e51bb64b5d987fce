"""`Network-v0`: any scenario as a Gymnasium environment, alone or on the engine's batch axis."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import EzPickle
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from netsim.errors import InputError
from netsim.learning.mission import Mission, plain
from netsim.learning.split import batch_of

METADATA: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 10}


class NetworkEnv(gymnasium.Env, EzPickle):
    """A step is one decision on the parts in `controls`; other controllers run the rest."""

    metadata = METADATA

    def __init__(self, *arguments: Any, **options: Any) -> None:
        EzPickle.__init__(self, *arguments, **options)
        self._mission = mission = Mission((), *arguments, **options)
        self.network, self.render_mode = mission.network, mission.render_mode
        self.observation_space, self.action_space = mission.spaces

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self._mission.reset(seed, self.np_random), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        step = self._mission.step(action)
        return step.seen, float(step.reward), bool(step.terminated), bool(step.truncated), plain(step.info)

    def render(self) -> Any:
        frames = self._mission.frames()
        return frames and frames[0]


class NetworkVectorEnv(VectorEnv, EzPickle):
    """`num_envs` episodes in one engine, or in `jobs` of them. They end together, and the next step resets them."""

    metadata = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(self, num_envs: int = 1, *arguments: Any, **options: Any) -> None:
        EzPickle.__init__(self, num_envs, *arguments, **options)
        self.num_envs, self._over = num_envs, False
        self._mission = mission = batch_of(Mission, num_envs, *arguments, **options)
        self.network, self.render_mode = mission.network, mission.render_mode
        self.single_observation_space, self.single_action_space = mission.spaces
        self.observation_space, self.action_space = (batch_space(space, num_envs) for space in mission.spaces)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if options and not np.all(options.get("reset_mask", True)):
            raise InputError("the episodes of this vector environment can only be reset together")
        super().reset(seed=seed)
        self._over = False
        return self._mission.reset(seed, self.np_random), {}

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        if self._over:
            never = np.zeros(self.num_envs, bool)
            return self.reset()[0], np.zeros(self.num_envs), never, never.copy(), {}
        step = self._mission.step(actions)
        self._over = self._mission.over
        return step.seen, step.reward, step.terminated, step.truncated, self._with_masks(step.info)

    def _with_masks(self, info: dict[str, Any]) -> dict[str, Any]:
        """Gymnasium marks the episodes that have each key."""
        values = {name: self._with_masks(x) if isinstance(x, dict) else np.array(x) for name, x in info.items()}
        return values | {f"_{name}": np.ones(self.num_envs, bool) for name in info}

    def render(self) -> Any:
        frames = self._mission.frames()
        return frames and tuple(frames)

    def close_extras(self, **_: Any) -> None:
        self._mission.close()

"""Stable-Baselines3's vector environment, on the engine's batch axis."""

from typing import Any

import numpy as np
from gymnasium.vector.utils import batch_space, iterate

from netsim.errors import InputError
from netsim.learning.environment import METADATA
from netsim.learning.mission import Mission, Step
from netsim.learning.split import SplitMission, batch_of
from netsim.network import Network
from netsim.scenario import ScenarioSource

try:
    from stable_baselines3.common.vec_env import VecEnv, VecMonitor
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f"{error}; vec_env needs it: pip install stable-baselines3", name=error.name) from None


def vec_env(scenario: ScenarioSource | Network, num_envs: int, *, seed: int | None = None, **options: Any) -> VecEnv:
    """`num_envs` episodes in one engine, with their returns logged. It takes the options of `Network-v0`."""
    options.setdefault("render_mode", "rgb_array")  # as make_vec_env does
    envs = _Batch(num_envs, batch_of(Mission, num_envs, scenario, **options))
    if seed is not None:
        envs.seed(seed)
    return VecMonitor(envs)


class _Batch(VecEnv):
    """The episodes end together, and the same step resets them. They share every attribute."""

    def __init__(self, num_envs: int, mission: Mission | SplitMission) -> None:
        self._mission, self.network, self.render_mode = mission, mission.network, mission.render_mode
        super().__init__(num_envs, *mission.spaces)
        self.metadata["render_fps"] = METADATA["render_fps"]

    def reset(self) -> Any:
        seed = self._seeds[0]
        self._reset_seeds()
        self._reset_options()
        return self._mission.reset(seed, np.random.default_rng())

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict]]:
        step = self._mission.step(self._actions)
        infos = _each_episode(step.info | {"TimeLimit.truncated": step.truncated})
        seen = self._start_again(step, infos) if self._mission.over else step.seen
        return seen, step.reward.astype(np.float32), step.terminated | step.truncated, infos

    def _start_again(self, step: Step, infos: list[dict]) -> Any:
        last = iterate(batch_space(self.observation_space, self.num_envs), step.seen)
        for info, seen in zip(infos, last, strict=True):
            info["terminal_observation"] = seen
        return self._mission.reset(None, np.random.default_rng())

    def get_images(self) -> Any:
        return self._mission.frames()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        if len(set(self._get_indices(indices))) != self.num_envs:
            raise InputError(f"these episodes share one engine, so {attr_name} can only be set for all of them")
        setattr(self, attr_name, value)

    def env_method(self, method_name: str, *method_args: Any, indices: Any = None, **method_kwargs: Any) -> list[Any]:
        raise InputError(f"these episodes share one engine, so none has its own {method_name}; use make_vec_env")

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def close(self) -> None:
        self._mission.close()


def _each_episode(info: dict[str, Any]) -> list[dict]:
    """A dict of arrays [B, ...] as B dicts."""
    columns = [
        _each_episode(x) if isinstance(x, dict) else x.tolist() if x.ndim == 1 else list(x) for x in info.values()
    ]
    return [dict(zip(info, row, strict=True)) for row in zip(*columns, strict=True)]

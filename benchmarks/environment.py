"""Steps a CPU second of Stable-Baselines3's `make_vec_env` and of netsim's `vec_env`, without a policy."""

from common import Timer, best_s  # isort: skip

import time
import timeit

import gymnasium
import numpy as np
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecEnv

from netsim.learning.sb3 import vec_env

ID = "netsim:Network-v0"


def episode_timer(envs: VecEnv, slots: int) -> Timer:
    """CPU seconds a step, over one episode of each environment and its reset."""
    envs.action_space.seed(0)
    actions = np.array([envs.action_space.sample() for _ in range(envs.num_envs)])
    envs.reset()
    step = timeit.Timer(lambda: envs.step(actions), "import gc; gc.enable()", time.process_time)
    return lambda: step.timeit(slots) / (slots * envs.num_envs)


def main() -> None:
    print("| Scenario | Episodes | `make_vec_env`, steps/s | `vec_env`, steps/s | Ratio |\n|---|---|---|---|---|")
    for scenario, count in (("crn-crowded", 16), ("crn-crowded", 256), ("irs-uav", 64)):
        slots = gymnasium.make(ID, scenario=scenario).unwrapped.network.slots
        both = make_vec_env(ID, count, env_kwargs={"scenario": scenario}), vec_env(scenario, count)
        apart_s, batched_s = best_s(*(episode_timer(envs, slots) for envs in both), repeats=3)
        print(f"| `{scenario}` | {count} | {1 / apart_s:,.0f} | {1 / batched_s:,.0f} | {apart_s / batched_s:.1f} |")


if __name__ == "__main__":
    main()

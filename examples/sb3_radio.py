"""Train PPO on `crn-crowded` through the batch axis, and score it beside greedy: python sb3_radio.py [STEPS]"""

import sys

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

import netsim
from netsim.learning.coding import PolicyController
from netsim.learning.sb3 import vec_env
from netsim.running import interval

torch.set_num_threads(1)
options = {"action": "multi-discrete", "guarded": True}  # each user picks a subchannel and a power level
envs = vec_env("crn-crowded", 256, overrides={"time.duration_s": 4}, **options)  # short episodes: many layouts
envs = VecNormalize(envs, norm_obs=False, gamma=0)  # no choice affects a later slot
settings = {"n_steps": 16, "batch_size": 512, "n_epochs": 4, "gamma": 0, "learning_rate": lambda left: 2e-3 * left}
model = PPO("MlpPolicy", envs, policy_kwargs={"net_arch": [128, 128]}, seed=0, device="cpu", **settings)
model.learn(int(sys.argv[1]) if sys.argv[1:] else 1_500_000)

ppo = PolicyController(lambda seen: model.predict(seen, deterministic=True)[0], **options)
for name, controller in {"PPO": ppo, "greedy": "greedy"}.items():  # `run` draws layouts that training never does
    result = netsim.run("crn-crowded", controller, episodes=200, batch=200, overrides={"time.duration_s": 10})
    rate, violations = interval(result.figures["sum_rate_bps"] / 1e6), interval(result.figures["pu_violation_rate"])
    print("{}: {:.2f} ± {:.2f} Mbit/s, violations {:.2%} ± {:.2%}, in".format(name, *rate, *violations), result.trace)

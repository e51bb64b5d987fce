"""Train Stable-Baselines3's PPO to fly in `irs-uav`, then run the saved model as a controller, with a trace.

python examples/sb3_flight.py --steps 30000
netsim run irs-uav -c examples/sb3_flight.py:SavedModel,path=flight.zip
"""

import argparse
from pathlib import Path

import gymnasium
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import netsim
from netsim.learning.coding import PolicyController


class SavedModel(PolicyController):
    """Stable-Baselines3's files hold pickled code, so load only those you trust."""

    def __init__(self, path: str) -> None:
        model = PPO.load(path, device="cpu")
        super().__init__(lambda seen: model.predict(seen, deterministic=True)[0], controls="flight")
        self.files = (Path(path),)


def train(path: Path, steps: int, seed: int) -> None:
    env = DummyVecEnv([lambda: gymnasium.make("netsim:Network-v0", scenario="irs-uav", controls="flight")])
    env = VecNormalize(env, norm_obs=False)  # rewards only: observations come scaled
    policy = {"log_std_init": -1.0}  # hard random turns waste a fixed wing's power
    model = PPO("MlpPolicy", env, n_steps=min(steps, 640), learning_rate=1e-3, policy_kwargs=policy, seed=seed)
    model.learn(steps).save(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--steps", type=int, default=30_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--episodes", type=int, default=20, help="to evaluate on")
    parser.add_argument("--model", type=Path, default=Path("flight.zip"))
    options = parser.parse_args()
    path = options.model.with_suffix(".zip")
    if path.exists():
        parser.error(f"{path} exists; give --model another name")
    torch.set_num_threads(1)
    train(path, options.steps, options.seed)

    summary = netsim.run("irs-uav", SavedModel(str(path)), episodes=options.episodes).summary
    print(f"{summary['energy_efficiency_bit_per_j'] / 1e3:.0f} kbit/J, {summary['arrival_error_m']:.1f} m from home")
    print(f"model: {path}, trace: {summary['trace']}")


if __name__ == "__main__":
    main()

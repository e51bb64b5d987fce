"""The speed of two processes over that of one, start-up included. It needs two idle cores."""

import tempfile
from pathlib import Path

import gymnasium
from common import best_s, timed

import netsim
from netsim import study


def run(jobs: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        netsim.run("irs-uav", episodes=800, jobs=jobs, output=Path(folder, "run.h5"))


def compare(jobs: int) -> None:
    study.compare("irs-uav", ["ao", "mpc"], episodes=48, jobs=jobs)


def step(jobs: int) -> None:
    envs = gymnasium.make_vec("Network-v0", 128, scenario="irs-uav", controls="flight", jobs=jobs)
    envs.reset(seed=0)
    actions = envs.action_space.sample()
    for _ in range(1000):
        envs.step(actions)
    envs.close()


def main() -> None:
    print("| Work | One job, s | Two jobs, s | Ratio |\n|---|---|---|---|")
    names = (
        "`run`, 800 episodes with a trace",
        "`compare` of `ao` and `mpc`, 48 episodes",
        "128 environments, 1,000 steps",
    )
    for name, work in zip(names, (run, compare, step), strict=True):
        one_s, two_s = best_s(*(timed(lambda work=work, jobs=jobs: work(jobs)) for jobs in (1, 2)), repeats=1)
        print(f"| {name} | {one_s:.1f} | {two_s:.1f} | {one_s / two_s:.2f} |", flush=True)


if __name__ == "__main__":
    main()

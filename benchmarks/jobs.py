"""The speed of two processes over that of one, start-up included. It needs two idle cores."""

import sys
import tempfile
from functools import partial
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


def step(jobs: int, steps: int, **options: str) -> None:
    envs = gymnasium.make_vec("Network-v0", 128, scenario="irs-uav", jobs=jobs, **options)
    envs.reset(seed=0)
    actions = envs.action_space.sample()
    for _ in range(steps):
        envs.step(actions)
    envs.close()


WORK = {
    "`run`, 800 episodes with a trace": run,
    "`compare` of `ao` and `mpc`, 48 episodes": compare,
    "128 environments, flight only, 1,000 steps": partial(step, steps=1000, controls="flight"),
    "128 environments, all parts, 1,000 steps": partial(step, steps=1000),
    "the same environments for 4,000 steps": partial(step, steps=4000),
}


def main(word: str = "") -> None:
    print("| Work | One job, s | Two jobs, s | Ratio |\n|---|---|---|---|")
    for name, work in WORK.items():
        if word in name:
            one_s, two_s = best_s(*(timed(partial(work, jobs)) for jobs in (1, 2)), repeats=1)
            print(f"| {name} | {one_s:.1f} | {two_s:.1f} | {one_s / two_s:.2f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

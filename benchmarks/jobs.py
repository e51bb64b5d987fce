"""The speed of two processes over that of one. It needs two idle cores.

python benchmarks/jobs.py [WORD]    # only the rows with this word in their name
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import gymnasium
from common import Timer, best_s, timed

import netsim
from netsim import study


def run(jobs: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        netsim.run("irs-uav", episodes=800, jobs=jobs, output=Path(folder, "run.h5"))


def compare(jobs: int) -> None:
    study.compare("irs-uav", ["ao", "mpc"], episodes=48, jobs=jobs)


def steps(jobs: int, **options: str) -> Timer:
    """An environment lasts a whole training, so making it is left out."""
    envs = gymnasium.make_vec("Network-v0", 128, scenario="irs-uav", jobs=jobs, **options)
    envs.reset(seed=0)
    actions = envs.action_space.sample()
    return timed(lambda: all(envs.step(actions) for _ in range(410)))


TIMERS = {
    "`run`, 800 episodes with a trace": lambda jobs: timed(partial(run, jobs)),
    "`compare` of `ao` and `mpc`, 48 episodes": lambda jobs: timed(partial(compare, jobs)),
    "128 environments that control the flight, 410 steps": partial(steps, controls="flight"),
    "128 environments that control everything, 410 steps": steps,
}


def main(word: str = "") -> None:
    print("| Work | One job, s | Two jobs, s | Ratio |\n|---|---|---|---|")
    for name, timer in TIMERS.items():
        if word in name:
            one_s, two_s = best_s(timer(1), timer(2), repeats=3)
            print(f"| {name} | {one_s:.1f} | {two_s:.1f} | {one_s / two_s:.2f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Slots a second on one thread, as a ratio to release 0.1.0. The two take turns, each in a process of its own.

python benchmarks/against_release.py [WORD]    # only the rows with this word in their name
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from common import Timer, best_s, levelled_cells, many_cells

RELEASE = "4eff21b"
HERE = Path(__file__).resolve().parent
OTHER_SIZES = {
    "extends": "irs-uav",
    "spectrum": {"subchannels": 48},
    "stations": {"pbs": {"antennas": 3}, "sbs": {"antennas": 3}},
    "surfaces": {"irs": {"elements": 54}},
}


class Work(NamedTuple):
    scenario: Any
    episodes: int = 1
    batch: int = 1
    controller: str | None = "greedy"  # None for random actions in the Gymnasium environment
    with_set_up: bool = False  # whether loading the scenario and laying it out count


WORK = {
    "`irs-uav`": Work("irs-uav", 10),
    "`irs-uav`, batch of 64": Work("irs-uav", 64, 64),
    "`irs-uav` with 3 antennas, 48 subchannels and 54 elements": Work(OTHER_SIZES, 10),
    "the same `irs-uav`, batch of 64": Work(OTHER_SIZES, 64, 64),
    "`irs-uav-stale`": Work("irs-uav-stale"),
    "`urban`": Work("urban"),
    "`two-uavs`": Work("two-uavs", 4),
    "`crn`": Work("crn", 4),
    "`crn`, batch of 256": Work("crn", 256, 256),
    "`crn-city`": Work("crn-city"),
    "1,000 users in 50 cells, 64 subchannels": Work(many_cells(50, 1000, 64, 20)),
    "`ao` on `irs-uav`": Work("irs-uav", 3, controller="ao"),
    "`neural-planner` on `irs-uav`": Work("irs-uav", 5, controller="neural-planner"),
    "Gymnasium steps on `irs-uav`": Work("irs-uav", 5, controller=None),
    "Gymnasium steps on `crn-crowded`": Work("crn-crowded", 5, controller=None),
    "`wmmse` on `mu-miso`": Work({"extends": "mu-miso", "time": {"duration_s": 0.05}}, controller="wmmse"),
    "`gnn` on `crn-city`": Work({"extends": "crn-city", "time": {"duration_s": 10}}, controller="gnn"),
} | {
    f"power levels at {cells} stations, 2 slots with set-up": Work(levelled_cells(cells), with_set_up=True)
    for cells in (128, 256, 512)
}
_SERVE = """
import json, sys
from common import slot_timer, step_timer
for line in sys.stdin:
    scenario, episodes, batch, controller, with_set_up = json.loads(line)
    if controller:
        print(slot_timer(scenario, controller, episodes, batch, False, with_set_up)(), flush=True)
    else:
        print(step_timer(scenario, episodes)(), flush=True)
"""


class Side:
    """One version of netsim, found first in these folders."""

    def __init__(self, *folders: Path) -> None:
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (*folders, HERE, *sys.path)))}
        pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process: Any = subprocess.Popen([sys.executable, "-P", "-c", _SERVE], env=environment, text=True, **pipes)

    def timer(self, work: tuple) -> Timer:
        def timer() -> float:
            print(json.dumps(work), file=self._process.stdin, flush=True)
            return float(self._process.stdout.readline())

        return timer


def _speed(slot_s: float) -> str:
    return f"{1 / slot_s:,.0f}" if slot_s < 0.1 else f"{1 / slot_s:.2g}"


def main(word: str = "") -> None:
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", RELEASE], cwd=HERE.parent, capture_output=True, check=True).stdout
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        Path(folder, "scenarios").rename(Path(folder, "netsim_scenarios"))
        sides = Side(Path(folder), Path(folder, "agents")), Side()
        print("| Work, under `greedy` unless it says otherwise | 0.1.0, slots/s | Now | Ratio |\n|---|---|---|---|")
        for name, work in WORK.items():
            if word in name:
                then_s, now_s = best_s(*(side.timer(work) for side in sides), repeats=3 if work.with_set_up else 8)
                print(f"| {name} | {_speed(then_s)} | {_speed(now_s)} | {then_s / now_s:.1f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

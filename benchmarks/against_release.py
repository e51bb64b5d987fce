"""Slots a second on one thread, as a ratio to release 0.1.0. The two take turns, each in a process of its own.

python benchmarks/against_release.py [WORD]    # only the rows with this word in their name
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from common import Timer, best_s, many_cells

RELEASE = "4eff21b"
HERE = Path(__file__).resolve().parent
OTHER_SIZES = {
    "extends": "irs-uav",
    "spectrum": {"subchannels": 48},
    "stations": {"pbs": {"antennas": 3}, "sbs": {"antennas": 3}},
    "surfaces": {"irs": {"elements": 54}},
}
WORK = {  # a scenario, episodes, and their batch
    "`irs-uav`": ("irs-uav", 10, 1),
    "`irs-uav`, batch of 64": ("irs-uav", 64, 64),
    "`irs-uav` with 3 antennas, 48 subchannels and 54 elements": (OTHER_SIZES, 10, 1),
    "the same `irs-uav`, batch of 64": (OTHER_SIZES, 64, 64),
    "`irs-uav-stale`": ("irs-uav-stale", 1, 1),
    "`urban`": ("urban", 1, 1),
    "`two-uavs`": ("two-uavs", 4, 1),
    "`crn`": ("crn", 4, 1),
    "`crn`, batch of 256": ("crn", 256, 256),
    "`crn-city`": ("crn-city", 1, 1),
    "1,000 users in 50 cells, 64 subchannels": (many_cells(50, 1000, 64, 20), 1, 1),
}
_SERVE = """
import json, sys
from common import slot_timer
for line in sys.stdin:
    scenario, episodes, batch = json.loads(line)
    print(slot_timer(scenario, "greedy", episodes, batch, False)(), flush=True)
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


def main(word: str = "") -> None:
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", RELEASE], cwd=HERE.parent, capture_output=True, check=True).stdout
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        Path(folder, "scenarios").rename(Path(folder, "netsim_scenarios"))
        sides = Side(Path(folder), Path(folder, "agents")), Side()
        print("| Work, under `greedy` | 0.1.0, slots/s | Now | Ratio |\n|---|---|---|---|")
        for name, work in WORK.items():
            if word in name:
                then_s, now_s = best_s(*(side.timer(work) for side in sides), repeats=8)
                print(f"| {name} | {1 / then_s:,.0f} | {1 / now_s:,.0f} | {then_s / now_s:.1f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

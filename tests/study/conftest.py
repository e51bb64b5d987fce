from pathlib import Path

import pytest

WORLD = """
time: {slot_s: 1, duration_s: 3}
spectrum: {carrier_hz: 2e9, bandwidth_hz: 1e6, subchannels: 1}
stations:
  bs: {role: secondary, position_m: [0, 0, 10], max_power_dbm: 30}
users:
  su: {station: bs, count: 1, area_m: {x: [50, 300], y: [50, 300]}}
control: {controller: random}
"""
HELPER = "def share():\n    return 0.5\n"
CONTROLLER = """
import os, time
from pathlib import Path
import numpy as np
import netsim

class Steady(netsim.Controller):
    controls = ("radio",)

    def __init__(self, power_w=1.0, fault="none", pause_s=0.0, weights=None):
        self.power_w, self.fault, self.pause_s = power_w, fault, pause_s
        if weights:
            self.power_w = float(Path(weights).read_text())

    def reset(self, setup):
        print("a controller may print")
        with open(os.environ["CALLS"], "a") as log:
            print(setup.scenario.stations["bs"].max_power_dbm, os.getppid(), os.environ["OMP_NUM_THREADS"], file=log)

    def act(self, obs):
        from study_helper import share
        time.sleep(self.pause_s)
        if self.fault != "none" and self.setup.scenario.stations["bs"].max_power_dbm == 20:
            os._exit(9) if self.fault == "die" else 1 / 0
        beams = np.full((1, 1, 1, 1), (self.power_w * share()) ** 0.5, complex)
        return netsim.Action(schedule=np.zeros((1, 1, 1), int), beams=beams)

class Seer(Steady):
    oracle = True
"""


@pytest.fixture(autouse=True)
def calls(tmp_path, monkeypatch, _in_empty_folder):
    """Write world.yaml and mine/steady.py. Gives a function that lists the episodes begun since it was last called."""
    Path("world.yaml").write_text(WORLD)
    Path("mine").mkdir()
    Path("mine/steady.py").write_text(CONTROLLER)
    Path("mine/study_helper.py").write_text(HELPER)
    log = tmp_path / "calls.log"
    log.touch()
    monkeypatch.setenv("CALLS", str(log))
    with log.open() as file:
        yield lambda: [line.split() for line in file.readlines()]


@pytest.fixture
def trained():
    """Make a training folder whose controller sends at this power."""

    def make(folder, power_w):
        Path(folder).mkdir(parents=True, exist_ok=True)
        Path(folder, "steady.py").write_text(CONTROLLER)
        Path(folder, "study_helper.py").write_text(HELPER)
        Path(folder, "best.pt").write_text(str(power_w))
        Path(folder, "controller.json").write_text(
            '{"controller": "steady.py:Steady", "options": {}, "weights": "best.pt"}'
        )

    return make

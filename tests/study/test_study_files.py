import re
from pathlib import Path

import pytest

from netsim.learning.folder import read_record
from netsim.study import open_sweep, run_study

POWER = "stations.bs.max_power_dbm"
LEARNER = """
import numpy as np
import netsim
from netsim.learning import Learner
from netsim.learning.checkpoint import load_checkpoint

class Level(netsim.Controller):
    controls = ("radio",)

    def __init__(self, weights=None, power_w=0.0):
        self.power_w = load_checkpoint(weights)["power_w"] if weights else power_w

    def act(self, obs):
        return netsim.Action(schedule=np.zeros((1, 1, 1), int), beams=np.full((1, 1, 1, 1), self.power_w**0.5 + 0j))

class Climber(Learner):
    trains = "Level"

    def __init__(self, rate=0.01):
        self.rate, self.power_w = rate, 0.0

    def start(self, task):
        pass

    def step(self, task):
        self.power_w += task.rng.uniform(0.9, 1) / (1 / self.rate)
        return {"reward": self.power_w}

    def controller(self):
        return Level(power_w=self.power_w)

    def weights(self):
        return {"power_w": float(self.power_w)}

    state = weights

    def restore(self, state):
        self.power_w = state["power_w"]
"""
STUDY = f"""
scenario: ../world.yaml
vary:
  - {POWER}: [20, 30]
  - time.duration_s: [3, 4]
episodes: 2
controllers:
  steady: steady.py:Steady
  climber:
    train: climber.py:Climber
    steps: 3
    seeds: [0, 1]
    eval_episodes: 1
    options: {{rate: [0.001, 0.01]}}
figures:
  power.svg: {{draw: lines, x: {POWER}, where: {{time.duration_s: 3}}}}
  learning.svg: {{draw: curves, title: How it learns}}
  levels.svg: {{draw: curves, controllers: [climber, steady], where: {{{POWER}: 20}}}}
"""


def test_a_study_trains_runs_and_draws(cli):
    Path("mine/climber.py").write_text(LEARNER)
    Path("mine/study.yaml").write_text(STUDY)
    outcome = cli("sweep", "mine/study.yaml", "-o", "out")
    assert outcome.status == 0, outcome.err
    done = open_sweep("out")
    assert [tuple(values.values()) for values, _ in done.points()] == [(20, 3), (30, 3), (30, 4)]
    assert {label: len(folders) for label, folders in done.trainings().items()} == {
        "climber, rate=0.001": 2,
        "climber, rate=0.01": 2,
    }
    settings = read_record(done.trainings()["climber, rate=0.01"][1])["settings"]
    assert (settings["seed"], settings["vary"]) == (1, {POWER: [20, 30], "time.duration_s": [3, 4]})
    point = done.at({POWER: 30, "time.duration_s": 4})
    assert point.difference("climber, rate=0.01", "climber, rate=0.001")[0] > 1e6
    assert "climber, rate=0.01" in Path("out/power.svg").read_text()
    assert "steady" in Path("out/levels.svg").read_text()
    assert "steady" not in Path("out/learning.svg").read_text()
    assert "How it learns" in Path("out/learning.svg").read_text()

    Path("out").rename("moved")
    again = cli("sweep", "mine/study.yaml", "-o", "moved").err
    assert "0 trainings to do, 4 already done" in again and "0 cells to do, 15 already done" in again


def test_a_failed_training_leaves_the_rest_and_each_point_can_have_its_own():
    Path("mine/climber.py").write_text(LEARNER)
    method = {"train": "mine/climber.py:Climber", "steps": 1, "policy": "each", "options": {"rate": [0, 0.1]}}
    done = run_study({"scenario": "world.yaml", "vary": {POWER: [0, 10]}, "controllers": {"c": method}}, "out")
    assert [(one["controller"], "ZeroDivision" in one["error"]) for one in done.failures] == [("c, rate=0", True)] * 2
    assert done.controllers == ["c, rate=0.1"] and done.frame["training"].nunique() == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("episods: 3", "study.yaml:2: episods: unknown key; did you mean episodes?"),
        ("episodes: 0", "study.yaml:2: episodes: should be greater"),
        ("seeds: [1, 1]", "study.yaml:2: seeds: a value is given twice"),
        ("vary: {csi.loss: [0, 2]}", "study.yaml:2: vary.csi.loss: "),
        ("vary: {csi.loss: 0.5}", "expected a list of values"),
        ("vary: [1, 2]", "study.yaml:2: vary: expected keys"),
        ("set: {csi.los: 0}", "study.yaml:2: set.csi.los: "),
        ("controllers:\n  a: gredy", "study.yaml:3: controllers.a: gredy"),
        ("controllers:\n  a: {run: greedy, steps: 3}", "study.yaml:3: controllers.a: `steps` goes with `train`"),
        ("controllers:\n  a: {trian: gnn}", "did you mean train?"),
        ("figures:\n  a.png: {draw: lines, x: csi.loss}", "study.yaml:3: figures.a.png.x: expected one of the varied"),
        ("figures:\n  ../a.png: {draw: bars}", "expected a file name"),
        ("figures:\n  a.png: {draw: bars, y: rate}", "rate is not one of"),
    ],
)
def test_faults_name_their_line(cli, text, message):
    Path("study.yaml").write_text(f"scenario: world.yaml\n{text}\n")
    outcome = cli("sweep", "study.yaml", "-o", "out")
    assert outcome.status == 2 and message in outcome.err


def test_options_do_not_silently_change_a_study(cli):
    Path("study.yaml").write_text("scenario: world.yaml\n")
    assert "write these in it: episodes" in cli("sweep", "study.yaml", "-o", "out", "--episodes", 3).err


def test_policies_trained_at_different_points_are_not_drawn_as_seeds_of_one(cli):
    Path("mine/climber.py").write_text(LEARNER)
    Path("study.yaml").write_text(f"""
scenario: world.yaml
vary: {{{POWER}: [0, 10]}}
episodes: 1
controllers:
  c: {{train: "mine/climber.py:Climber", steps: 2, eval_episodes: 0, policy: each}}
figures:
  all.svg: {{draw: curves}}
  one.svg: {{draw: curves, controllers: c, where: {{{POWER}: 10}}}}
""")
    outcome = cli("sweep", "study.yaml", "-o", "out")
    assert outcome.status == 0, outcome.err
    done, both = open_sweep("out"), Path("out/all.svg").read_text()
    assert f"c, {POWER}=0" in both and f"c, {POWER}=10" in both
    assert "seeds" not in both + Path("out/one.svg").read_text()
    assert done.trainings({POWER: 10}) == {"c": [Path("out", *done.at({POWER: 10}).frame["training"])]}


def test_a_map_shows_the_methods_asked_for_under_their_names(cli):
    Path("study.yaml").write_text("""
scenario: irs-uav
set: {time.duration_s: 6, uavs.uav.destination_m: [80, 20, 100]}
episodes: 1
controllers: {rule: greedy, chance: random, "rule, bold": "greedy,margin=false"}
figures:
  map.svg: {draw: map, controllers: [rule, chance]}
""")
    assert cli("sweep", "study.yaml", "-o", "out").status == 0
    drawn = Path("out/map.svg").read_text()
    assert "rule" in re.findall("<!-- (.*) -->", drawn) and "chance" in drawn and "bold" not in drawn

"""No output replaces an input, and a trace does not tell where its inputs were."""

import json
import os
import shutil
from pathlib import Path

import h5py
import pytest

import netsim

FILES = {
    "base.yaml": """
time: {slot_s: 1, duration_s: 4}
spectrum: {carrier_hz: 2.5e9, bandwidth_hz: 1e6, subchannels: 1}
stations: {bs: {position_m: [0, 0, 10], max_power_dbm: 30}}
users: {ue: {station: bs, movement: walk.csv}}
channels: {ground_ground: {path_loss: {model: "loss.py:Flat", path: gain.txt}}}
control: {controller: "mine.py:Idle"}
""",
    "m.yaml": "extends: base.yaml\n",
    "walk.csv": "time,id,x,y\n0,a,50,0\n9,a,60,0\n",
    "gain.txt": "80\n",
    "loss.py": """
import pathlib, netsim
class Flat(netsim.PathLoss):
    def __init__(self, path):
        self.db = float(pathlib.Path(path).read_text())
    def loss_db(self, link):
        return 0 * link.distance_m + self.db
""",
    "mine.py": """
import netsim
class Idle(netsim.Controller):
    controls = ("radio",)
    def __init__(self, table=None):
        pass
    def act(self, obs):
        return netsim.Action()
""",
    "table.txt": "1\n",
}


@pytest.fixture(autouse=True)
def _files():
    for name, text in FILES.items():
        Path(name).write_text(text)


def assert_refused(cli, *command, victim):
    content = Path(victim).read_bytes()
    outcome = cli(*command, "--force")
    assert (outcome.status, "which this command reads" in outcome.err) == (2, True)
    assert Path(victim).read_bytes() == content


@pytest.mark.parametrize("victim", FILES)
def test_a_run_replaces_none_of_its_inputs(cli, victim):
    os.symlink(victim, "soft.h5")
    os.link(victim, "hard.h5")
    for output in (victim, "soft.h5", "hard.h5"):
        assert_refused(cli, "run", "m.yaml", "-c", "mine.py:Idle,table=table.txt", "-o", output, victim=victim)


def test_a_scenario_that_was_loaded_earlier_still_guards_its_files():
    scenario = netsim.load_scenario("m.yaml")
    with pytest.raises(netsim.InputError, match="would replace"):
        netsim.run(scenario, overrides={"time.duration_s": 2}, output="base.yaml", force=True)


@pytest.mark.parametrize(
    ("command", "suffix"),
    [("replay", "h5"), ("recover", "h5"), ("view", "html"), ("plot", "svg"), ("export", "csv"), ("export", "mat")],
)
def test_no_command_replaces_the_trace_that_it_reads(cli, command, suffix):
    victim = netsim.run("crn", "random", output=f"run.{suffix}").trace
    os.symlink(victim, "link.h5")
    assert_refused(cli, command, "link.h5", "-o", victim, victim=victim)


def test_the_other_commands_keep_their_inputs_too(cli):
    netsim.run("m.yaml", output="run.h5")
    shutil.copy("walk.csv", "walk.svg")
    assert_refused(cli, "replay", "run.h5", "--model", "loss.py", "-o", "loss.py", victim="loss.py")
    assert_refused(cli, "init", "m.yaml", "-o", "base.yaml", victim="base.yaml")
    assert_refused(cli, "mobility", "walk.svg", "--format", "table", "--plot", "walk.svg", victim="walk.svg")


def test_a_pipe_is_not_replaced(cli):
    os.mkfifo("pipe")
    assert cli("run", "crn", "-o", "pipe", "--force").status == 2
    assert Path("pipe").is_fifo()


@pytest.mark.parametrize("folder", [".", "elsewhere"])
def test_a_trace_holds_no_absolute_path_and_still_replays(cli, tmp_path, monkeypatch, folder):
    Path(folder).mkdir(exist_ok=True)
    monkeypatch.chdir(folder)
    netsim.run(tmp_path / "m.yaml", f"{tmp_path}/mine.py:Idle,table={tmp_path}/table.txt", output="run.h5")
    monkeypatch.chdir(tmp_path)
    assert cli("replay", f"{folder}/run.h5", "--verify", "--model", tmp_path / "loss.py", "-o", "again.h5").status == 0
    for path in (Path(folder, "run.h5"), Path("again.h5")):
        assert tmp_path.name.encode() not in path.read_bytes()
    with h5py.File(f"{folder}/run.h5") as file:
        assert file.attrs["controller"] == "mine.py:Idle,table=table.txt"
        assert json.loads(file.attrs["scenario"])["users"]["ue"]["movement"]["path"] == "walk.csv"


def test_a_training_folder_is_not_mistaken_for_the_installed_controller_of_its_name(cli):
    overrides = ["control.controller=./greedy"]
    trace = netsim.run("irs-uav", "random", overrides=overrides).trace
    assert "'./greedy'" in cli("replay", trace, "-c", "random,controls=flight").err

"""What release 0.1.0 stored opens whole. traces/README.md describes the files."""

import json
import shlex
import shutil

import h5py
import numpy as np
import pytest
from support import ROOT

import netsim
from netsim.learning.curves import read_curves
from netsim.study import open_sweep

STORED = ROOT / "traces" / "v1"
TRACES = sorted(path.stem for path in (STORED / "traces").glob("*.h5"))
MENDED = {"fly-by": "by free space", "high-users": "street-level form", "late-primary": "its first command"}
RATES_BPS = json.loads((STORED / "training" / "sum_rate_bps.json").read_text())


@pytest.fixture
def copied():
    shutil.copytree(STORED, ".", dirs_exist_ok=True)


@pytest.mark.parametrize("name", TRACES)
def test_a_trace_opens_whole(name, cli):
    path = STORED / "traces" / f"{name}.h5"
    netsim.recover(path, "plain.h5")
    with netsim.open_trace(path) as trace, h5py.File("plain.h5") as plain:
        names = []
        trace.file.visititems(lambda key, node: names.append(key) if getattr(node, "is_scale", 1) == 0 else None)
        assert sorted(names) == sorted(trace.datasets)
        assert trace.slots_done.min() > 0
        for dataset in names:
            np.testing.assert_array_equal(trace.read(dataset), plain[dataset][()])
        assert len(trace.frame("slots")) == trace.slots_done.sum()
        assert trace["users/rate_bps"].sum() > 0
    for command in (["inspect"], ["inspect", "--slot", 1], ["view", "-o", "run.html"], ["export", "-o", "run.mat"]):
        assert cli(command[0], path, *command[1:]).status == 0


@pytest.mark.parametrize(("name", "fault"), MENDED.items())
def test_replay_names_the_mended_fault_that_a_trace_depends_on(name, fault, cli):
    for options, status in (([], 0), (["--verify"], 1)):
        outcome = cli("replay", STORED / "traces" / f"{name}.h5", *options)
        assert (outcome.status, fault in outcome.err) == (status, True), outcome.err


@pytest.mark.parametrize("name", [name for name in TRACES if name not in MENDED])
def test_a_trace_replays(name):
    path = STORED / "traces" / f"{name}.h5"
    with netsim.open_trace(path) as trace:
        stored = trace.figures()
    again = netsim.replay(path, verify=True).figures
    for figure in stored.keys() - {"decision_time_s", "cuts"}:
        np.testing.assert_allclose(again[figure], stored[figure], 1e-4, 1e-9, err_msg=figure)


@pytest.mark.parametrize("learner", RATES_BPS)
def test_a_training_folder_runs_and_resumes(learner, copied, cli):
    folder = f"training/{learner}"
    with open(f"{folder}/training.json") as file:
        _, *command = shlex.split(json.load(file)["commands"][0])
    result = netsim.run(command[1], folder, episodes=2, record="none")
    assert result.summary["sum_rate_bps"] == pytest.approx(RATES_BPS[learner], rel=0.02)
    command[command.index("--steps") + 1] = "3"
    outcome = cli(*command, "--resume")
    assert outcome.status == 0, outcome.err
    assert read_curves(folder)["train"]["step"].tolist() == [1, 2, 3]


def test_a_sweep_opens_and_goes_on(copied, cli):
    stored = open_sweep("sweep")
    assert len(stored.frame) == 8
    assert cli("plot", "sweep", "-o", "sweep.png").status == 0
    for trace, rows in stored.frame.groupby("trace"):
        again = netsim.replay(f"sweep/{trace}", verify=True)
        np.testing.assert_allclose(again.figures["sum_rate_bps"], rows["sum_rate_bps"], 1e-4)
    assert cli("sweep", "scenarios/study.yaml", "-o", "sweep").status == 0
    assert len(open_sweep("sweep").frame) == 8

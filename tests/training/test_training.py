import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import xarray

import netsim
from netsim import InputError, RunError
from netsim.control.loading import load_controller
from netsim.learning.checkpoint import load_checkpoint
from netsim.learning.curves import read_curves
from netsim.learning.folder import read_record

ONE_SLOT = ["time.duration_s=1"]
TINY = "train", "crn", "-c", "tiny.py:Tiny", "-o", "out", "--set", *ONE_SLOT


def test_the_folder_is_the_best_controller_wherever_it_is_moved(tiny):
    done = tiny(steps=6, eval_every=1)
    while done.best_step == done.steps < 30:
        done = tiny(steps=done.steps + 1, eval_every=1, resume=True)
    scores = done.curves["evaluation"]["score"]
    assert scores[-1] < scores.max() == done.best_score == scores[done.best_step]
    Path("tiny.py").unlink()
    shutil.move("out", "moved")
    for controller, score in ("moved", scores.max()), ("moved,weights=latest.pt", scores[-1]):
        result = netsim.run("crn", controller, seed=1_000_000, episodes=2, overrides=ONE_SLOT, record="none")
        assert result.summary["sum_rate_bps"] == pytest.approx(score)


def test_the_seed_alone_decides_what_is_learnt(tiny):
    before = torch.get_rng_state()
    runs = tiny("a", eval_every=1), tiny("b", eval_episodes=0), tiny("c", seed=1)
    often, never, other = (done.curves["train"]["value"].tolist() for done in runs)
    assert often == never != other
    assert runs[1].best_score is None
    assert torch.equal(before, torch.get_rng_state())


def test_curves(tiny):
    curves = tiny(steps=5, eval_every=2).curves
    assert curves["train"]["slots"].tolist() == [4, 8, 12, 16, 20]
    assert np.isnan(curves["train"]["late"]).tolist() == [True, True, False, False, False]
    assert curves["evaluation"]["step"].tolist() == [0, 2, 4, 5]
    assert (curves["evaluation"]["sum_rate_bps_ci95"] > 0).all()
    assert "energy_j" not in curves["evaluation"]
    with xarray.open_dataset("out/curves.h5", group="train", engine="h5netcdf") as data:
        assert data["reward"].dims == ("step",)
    with pytest.raises(InputError, match="no learning curves"):
        read_curves(".")


def test_curves_are_read_without_torch(tiny):
    tiny()
    code = "import sys, netsim.learning.curves as c; c.read_curves('out'); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_evaluation_waits_for_ten_times_its_work(tiny):
    # A step is 4 slots, and an evaluation 8.
    assert tiny(steps=50, eval_episodes=8).curves["evaluation"]["step"].tolist() == [0, 20, 40, 50]


def test_varied_keys_are_drawn_for_each_batch(tiny):
    assert set(tiny(steps=20, vary={"spectrum.subchannels": [4, 6, 8]}).curves["train"]["blocks"]) == {4, 6, 8}


def test_minutes_end_with_the_first_step_past_them(tiny):
    wall_s = tiny(minutes=0.005).curves["train"]["wall_s"]
    assert (wall_s[:-1] < 0.3).all()
    assert wall_s[-1] >= 0.3


def test_the_recorded_command_repeats_the_training(tiny, cli):
    first = cli(*TINY, "--steps", 3, "--seed", 4, "--vary", "stations.sbs1.position_m=[700,250,1.5],[800,250,1.5]")
    assert first.status == 0
    assert "100%" in first.err
    assert "Secondary sum rate" in first.out
    weights = load_checkpoint("out/latest.pt")
    again = cli(*shlex.split(read_record("out")["commands"][0])[1:], "--force", "--json")
    assert json.loads(again.out)["cpu_s"] == read_record("out")["spent"]["cpu_s"] > 0
    assert load_checkpoint("out/latest.pt") == weights


def test_the_suggested_command_runs_a_folder_that_is_named_like_a_controller(tiny, cli):
    suggested = shlex.split(cli(*TINY, "--steps", 1, "-o", "greedy").out.partition("Run it with:")[2])
    assert load_controller(suggested[-1]).value == load_checkpoint("greedy/best.pt")["value"]


def test_force_replaces_only_the_training(tiny, cli):
    tiny(steps=6)
    Path("out/notes.txt").write_text("mine")
    refused = cli(*TINY, "--steps", 2)
    assert refused.status == 2
    assert "--resume" in refused.err
    with pytest.raises(InputError, match="does not fit"):
        tiny(learner="tiny.py:Tiny,fault=misfit", force=True)
    assert len(read_curves("out")["train"]["step"]) == 6
    assert tiny(steps=2, force=True).steps == 2
    assert Path("out/notes.txt").read_text() == "mine"


def test_input_that_only_the_first_step_refuses_costs_nothing(tiny):
    late = {"learner": "tiny.py:Tiny,fault=late"}
    with pytest.raises(InputError, match="too large"):
        tiny(**late)
    tiny(steps=6)  # needs no force
    before = {path: path.read_bytes() for path in Path("out").glob("*.*")}
    with pytest.raises(InputError, match="too large"):
        tiny(**late, force=True)
    assert {path: path.read_bytes() for path in Path("out").glob("*.*")} == before


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--steps", 1, "--minutes", 1], "not both"),
        (["--minutes", 0], "above 0"),
        (["--minutes", "nan"], "above 0"),
        (["--device", "cuda:99"], "cuda:99 is not available"),
        (["--device", "abacus"], "abacus is not available"),
        (["--vary", "spectrum.subchanels=4,8"], "subchanels"),
        (["--vary", "time.duration_s=1,2"], "both --set and --vary"),
        (["-c", "greedy"], "not a learner"),
        (["-c", "gcn-gp"], "did you mean gcn-pg"),
        (["-c", "tiny.py:Power"], "not a subclass"),
        (["-c", "tiny.py:Tiny,speed=2"], "no option speed"),
        (["-o", "tiny.py"], "is a file"),
        (["-o", ".", "--resume"], "not a training folder"),
    ],
)
def test_bad_input_leaves_no_folder(tiny, cli, arguments, named):
    outcome = cli(*TINY, *arguments)
    assert outcome.status == 2
    assert named in outcome.err
    assert not Path("out").exists()


@pytest.mark.parametrize(("fault", "named"), [("crash", r"ZeroDivisionError.*tiny.py:\d+"), ("nan", "diverged")])
def test_a_failing_learner_leaves_its_last_checkpoint(tiny, fault, named):
    with pytest.raises(RunError, match=named):
        tiny(learner=f"tiny.py:Tiny,fault={fault}", checkpoint_s=0)
    assert read_record("out")["spent"]["step"] == 2
    assert load_checkpoint("out/latest.pt")["value"].isfinite()


def test_a_state_that_could_not_be_loaded_fails_at_once(tiny):
    with pytest.raises(RunError, match=r"only tensors.*numpy"):
        tiny(learner="tiny.py:Tiny,fault=numpy", steps=10**6)


def test_the_example_finds_the_mmse_precoder(cli):
    example = Path(__file__).parents[2] / "examples/own_learner.py"
    short = "mu-miso", "--set", "time.duration_s=0.002", "--json"
    assert cli("train", *short, "-c", f"{example}:PrecoderLearner", "-o", "out", "--eval-episodes", 4).status == 0
    untrained, trained, mmse = (
        json.loads(cli("run", *short, "-c", name, "--episodes", 4, "--record", "none").out)["sum_rate_bps"]
        for name in (f"{example}:Precoder", "out", "rzf")
    )
    assert untrained < 0.7 * mmse < 0.98 * mmse < trained

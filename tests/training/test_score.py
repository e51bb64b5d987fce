import json
import shlex
from pathlib import Path

import numpy as np
import pytest

import netsim
from netsim.report.plotting import make_figure
from netsim.study import run_study

METRIC = """
import netsim

class Spent(netsim.Metric):
    units = "mW"

    def slot(self, rows, network):
        return 1e3 * (abs(rows["radio/beams"][..., -1, :, :, :]) ** 2).sum((-3, -2, -1))
"""
SETTINGS = ["time.duration_s=1", "metrics.spent_w=spent.py:Spent"]


@pytest.fixture(autouse=True)
def _metric(tiny):
    Path("spent.py").write_text(METRIC)


def test_a_metric_picks_the_best_checkpoint_either_way(tiny):
    for score, pick in (("spent_w", np.max), ("-spent_w", np.min)):
        done = tiny(f"by{score}", overrides=SETTINGS, score=score, eval_every=1, steps=8)
        spent = done.curves["evaluation"]["spent_w"]
        assert np.ptp(spent) > 0 and abs(done.best_score) == pick(spent)
        best = netsim.run("crn", str(done.folder), overrides=SETTINGS, record="none")
        assert best.summary["spent_w"] == pytest.approx(pick(spent))
    assert make_figure(done.folder).axes[-1].get_ylabel() == "spent_w (mW)"


def test_the_command_shows_the_metric_and_resumes_only_with_the_same_score(cli, tiny):
    tiny(overrides=SETTINGS, score="-spent_w")
    _, *command = shlex.split(json.loads(Path("out/training.json").read_text())["commands"][0])
    shown = [line.split() for line in cli(*command, "--resume").out.splitlines()]
    assert ["spent_w", "mW"] in [[words[0], words[-1]] for words in shown if words]
    assert 'score was "-spent_w"' in cli(*command, "--resume", "--score", "fairness").err
    Path("spent.py").write_text(METRIC.replace("1e3", "1e6"))
    assert "score_file_sha256" in cli(*command, "--resume").err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"score": "spent_w"}, "min_rate_bps.*not 'spent_w'"),
        ({"score": "-delay_p95_s"}, "delay_p95_s does not apply to crn"),
        ({"score": "fairness", "eval_episodes": 0}, "turns them off"),
    ],
)
def test_a_score_that_cannot_rank_is_refused(tiny, options, cause):
    with pytest.raises(netsim.InputError, match=cause):
        tiny(**options)


def test_a_study_passes_its_score_on():
    learner = {"train": "tiny.py:Tiny", "steps": 2, "eval_episodes": 2, "score": "-spent_w"}
    study = {"scenario": "crn", "set": dict(text.split("=") for text in SETTINGS), "episodes": 1}
    ((folder,),) = run_study(study | {"controllers": {"tiny": learner}}, "out").trainings().values()
    assert json.loads((folder / "training.json").read_text())["spent"]["best_score"] < 0

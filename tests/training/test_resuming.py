"""A training that is killed and resumed ends exactly as one that is not."""

import itertools
import multiprocessing
import os
import random
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from netsim import InputError
from netsim.learning.checkpoint import load_checkpoint
from netsim.learning.curves import read_curves
from netsim.learning.folder import locked, read_record

FORK = multiprocessing.get_context("fork")  # a child needs no imports
VARIED = {"vary": ["spectrum.subchannels=4,8"], "checkpoint_s": 0, "resume": True}


def outcome(folder):
    """All that a folder holds, apart from times."""
    curves = {
        (group, name): np.nan_to_num(values, nan=-1).tolist()
        for group, columns in read_curves(folder).items()
        for name, values in columns.items()
        if not name.startswith(("wall_s", "cpu_s", "decision_time_s"))
    }
    board = [(e.step, e.value) for e in EventAccumulator(f"{folder}/tensorboard").Reload().Scalars("train/value")]
    weights = [load_checkpoint(f"{folder}/{name}.pt")["value"].item() for name in ("best", "latest")]
    spent = {name: value for name, value in read_record(folder)["spent"].items() if not name.endswith("_s")}
    return curves, board, weights, spent, sorted(os.listdir(folder))


def test_ten_kills_at_random_moments(tiny):
    tiny("whole", steps=50, **VARIED)
    chance = random.Random(5)
    for step in sorted(chance.sample(range(1, 45), 10)):
        reached = FORK.Event()

        def watch(status, step=step, reached=reached):
            if status.step >= step:
                reached.set()
            if status.step >= step + 2:
                signal.pause()  # so that it cannot finish, however late the kill comes

        child = FORK.Process(target=tiny, args=["killed"], kwargs={"steps": 50, "progress": watch} | VARIED)
        child.start()
        assert reached.wait(120)
        time.sleep(chance.uniform(0, 0.04))
        child.kill()
        child.join()
        assert child.exitcode == -signal.SIGKILL
        assert not read_record("killed")["spent"]["finished"]
    tiny("killed", steps=50, **VARIED)
    assert outcome("killed") == outcome("whole")


def test_a_kill_before_each_file_lands(tiny):
    """This takes in kills before the record, before the first checkpoint and between the last one's files."""
    tiny("whole", steps=2, **VARIED)
    expected = outcome("whole")

    def dying(folder, survives):
        count, replace = itertools.count(), Path.replace
        Path.replace = lambda *paths: replace(*paths) if next(count) < survives else os.kill(os.getpid(), 9)
        tiny(folder, steps=2, **VARIED)

    for survives in itertools.count():
        child = FORK.Process(target=dying, args=[f"killed{survives}", survives])
        child.start()
        child.join()
        if child.exitcode != -signal.SIGKILL:
            break
        tiny(f"killed{survives}", steps=2, **VARIED)
        assert outcome(f"killed{survives}") == expected, survives
    assert child.exitcode == 0
    assert survives > 10


@pytest.mark.parametrize("budget", [{"steps": 3}, {"minutes": 0.002}])
def test_a_finished_training_stays_as_it_is(tiny, budget):
    first, before = tiny(**budget), outcome("out")
    assert tiny(resume=True, **budget).steps == first.steps
    assert tiny(resume=True, steps=None).steps == first.steps
    assert outcome("out") == before


def test_a_larger_budget_goes_on(tiny):
    first = tiny(steps=3)
    values = first.curves["train"]["value"]
    second = tiny(steps=5, resume=True)
    assert second.curves["train"]["step"].tolist() == [1, 2, 3, 4, 5]
    assert second.curves["train"]["value"][:3].tolist() == values.tolist()
    assert second.cpu_s > first.cpu_s
    assert len(read_record("out")["commands"]) == 2


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 1}, "seed was 0, and is now 1"),
        ({"learner": "tiny.py:Tiny,rate=0.1"}, "options.rate was not given"),
        ({"overrides": ["time.duration_s=2"]}, "scenario.time.duration_s was 1"),
        ({"vary": ["spectrum.subchannels=8,4"]}, "vary.spectrum.subchannels"),
        ({"eval_episodes": 3}, "eval_episodes"),
        ({"force": True}, "give one of them"),
    ],
)
def test_changed_settings_are_refused(tiny, change, named):
    tiny()
    before = outcome("out")
    with pytest.raises(InputError, match=named):
        tiny(resume=True, steps=8, **change)
    assert outcome("out") == before


def test_an_edited_learner_is_refused(tiny):
    tiny()
    Path("tiny.py").write_text(Path("tiny.py").read_text().replace("0.9", "0.8"))
    with pytest.raises(InputError, match="learner_file_sha256"):
        tiny(resume=True)


@pytest.mark.parametrize(("damage", "named"), [(Path.unlink, "missing"), (lambda p: os.truncate(p, 500), "truncated")])
def test_a_lost_state_costs_no_weights(tiny, damage, named):
    tiny()
    before = Path("out/best.pt").read_bytes()
    damage(Path("out/state.pt"))
    with pytest.raises(InputError, match=named):
        tiny(resume=True, steps=8)
    assert Path("out/best.pt").read_bytes() == before


def test_one_trainer_to_a_folder(tiny):
    tiny()
    with locked(Path("out")), pytest.raises(InputError, match="in use"):
        tiny(force=True)
    assert read_record("out")["spent"]["finished"]

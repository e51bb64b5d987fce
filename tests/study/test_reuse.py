"""A cell's name changes with everything that its result depends on."""

from dataclasses import replace
from pathlib import Path

import pytest

import netsim
from netsim.plugins import own_neighbours
from netsim.study import tasks
from netsim.study.inputs import with_imports
from netsim.study.tasks import Cell, identified, perform

STEADY = "mine/steady.py:Steady"
MODEL = """
import itertools
import study_steps
class Still:
    def positions_m(self, users):
        return itertools.repeat(users.start_m)
"""
WALK = {"users.su": {"count": None, "area_m": None, "movement": {"path": "walk.csv"}}}


def cell(source, overrides=()):
    scenario = netsim.load_scenario("world.yaml", overrides).model_dump(mode="json", exclude_none=True)
    with own_neighbours():
        return identified(Cell(scenario=scenario, source=source, seed=0, episodes=1, batch=1, recording="none"), [0])[0]


@pytest.mark.parametrize(
    ("source", "overrides", "path", "addition"),
    [
        (STEADY, {}, "world.yaml", "csi: {loss: 0.5}\n"),
        (STEADY, {}, "mine/steady.py", "# edited\n"),
        (STEADY, {}, "mine/study_helper.py", "# edited\n"),
        (f"guarded,inner={STEADY}", {}, "mine/study_helper.py", "# edited\n"),
        (None, {"control.controller": STEADY}, "mine/study_helper.py", "# edited\n"),
        (f"{STEADY},weights=run/best.pt", {}, "run/best.pt", "1"),
        ("run", {}, "run/best.pt", "1"),
        ("run,weights=latest.pt", {}, "run/latest.pt", "1"),
        ("guarded,inner=run", {}, "run/best.pt", "1"),
        ("random", WALK, "walk.csv", "a,20,9,9\n"),
        ("random", {"users.su.mobility.model": "mine/still.py:Still"}, "mine/still.py", "# edited\n"),
        ("random", {"users.su.mobility.model": "mine/still.py:Still"}, "mine/study_steps.py", "# edited\n"),
    ],
)
def test_an_edit_gives_a_new_cell(trained, source, overrides, path, addition):
    trained("run", 0.5)
    Path("run/latest.pt").write_text("0.2")
    Path("walk.csv").write_text("id,time_s,x_m,y_m\na,0,50,50\na,10,60,60\n")
    Path("mine/still.py").write_text(MODEL)
    Path("mine/study_steps.py").touch()
    before = cell(source, overrides).id
    Path("mine/unrelated.py").touch()
    Path(path).touch()
    assert cell(source, overrides).id == before
    Path(path).write_text(Path(path).read_text() + addition)
    assert cell(source, overrides).id != before


def test_netsim_and_its_controllers_count_too(monkeypatch):
    before = cell("greedy")
    assert {"greedy.py", "beaming.py", "protection.py"} <= {path.name for path in before.files}
    assert tasks.sha256(netsim.physics.signal.__file__) in tasks.netsim_hashes()
    monkeypatch.setattr(tasks, "netsim_hashes", lambda: ("another version",))
    assert cell("greedy").id != before.id


def test_imports_are_followed_through_packages_and_to_named_data(monkeypatch):
    files = {
        "top.py": "import numpy, importlib\nfrom study_kit import deep\nimportlib.import_module('study_late')",
        "study_late.py": "GAINS = 'gains.npy'",
        "gains.npy": "",
        "study_kit/__init__.py": "",
        "study_kit/deep.py": "from . import deeper\nfrom .inner.last import x",
        "study_kit/deeper.py": "def broken(",
        "study_kit/inner/last.py": "",
    }
    for name, text in (files | {"study_kit/unused.py": ""}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    monkeypatch.syspath_prepend(Path.cwd())
    assert with_imports([Path("top.py")]) == {Path(name).absolute() for name in files}


def test_a_file_edited_during_a_sweep_fails_its_cells():
    planned = cell(STEADY)
    with own_neighbours():
        assert perform(planned, Path("out"))["figures"]["sum_rate_bps"][0] > 0
        with pytest.raises(netsim.RunError, match="changed during the sweep"):
            perform(replace(planned, digest="as it was when the sweep began"), Path("out"))

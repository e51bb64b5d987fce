"""A result is reused exactly while all that it depends on stays the same."""

import json
import py_compile
import shutil
from pathlib import Path

import h5py
import pytest
from support import ROOT

from netsim.study import open_sweep, run_study, sweep

STEADY = "mine/steady.py:Steady"
MODEL = """
import itertools
import study_steps
class Still:
    def positions_m(self, users):
        return itertools.repeat(users.start_m)
"""
READER = """
import json, os
from pathlib import Path
import numpy as np
import netsim
HERE = Path(__file__).parent
{top}
class Reader(netsim.Controller):
    controls = ("radio",)

    def __init__(self, path=None):
        self.path = path

    def act(self, obs):
        return netsim.Action(schedule=np.zeros((1, 1, 1), int), beams=np.full((1, 1, 1, 1), complex({gain})))
"""
FIND = """
def found():
    try:
        import tuning
    except ImportError:
        return 0.1
    return tuning.GAIN
"""
LEARNER = """
import os
from pathlib import Path
from netsim.learning import Learner
import netsim

class Idle(netsim.Controller):
    controls = ("radio",)
    def __init__(self, weights=None): ...
    def act(self, obs): return netsim.Action()

class Adder(Learner):
    trains, total, steps = "Idle", 0.0, 0
    def start(self, task): ...
    def step(self, task):
        self.steps += 1
        self.total += float(Path(f"step{self.steps}.txt").read_text())
        assert self.steps == 1 or not os.environ.get("CRASH")
        return {"reward": self.total}
    def weights(self): return {"total": self.total, "steps": self.steps}
    state = weights
    def restore(self, state): vars(self).update(state)
"""


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def done_again(*controllers, **options):
    """How many cells a sweep has to run."""
    steps = []
    done = sweep("world.yaml", controllers, "out", episodes=1, progress=steps.append, **options)
    assert not done.failures
    return steps[0].total


def test_an_edit_reruns_only_the_cells_that_used_the_file(trained):
    trained("run", 0.5)
    write("run/latest.pt", "0.2")
    sources = STEADY, f"guarded,inner={STEADY}", "run", "run,weights=latest.pt", "random"
    assert done_again(*sources) == 5
    Path("mine/unrelated.py").touch(), Path("mine/steady.py").touch(), Path("secondary").mkdir()
    assert done_again(*sources) == 0
    for path, addition, cells in [
        ("mine/study_helper.py", "# edited\n", 2),
        ("run/best.pt", "1", 1),
        ("run/steady.py", "# edited\n", 2),
        ("world.yaml", "csi: {loss: 0.5}\n", 5),
    ]:
        write(path, Path(path).read_text() + addition)
        assert done_again(*sources) == cells, path


@pytest.mark.parametrize(
    ("overrides", "path", "addition"),
    [
        ({"users.su": {"count": None, "area_m": None, "movement": {"path": "walk.csv"}}}, "walk.csv", "a,20,9,9\n"),
        ({"users.su.mobility.model": "mine/still.py:Still"}, "mine/study_steps.py", "# edited\n"),
    ],
)
def test_the_scenarios_files_count(overrides, path, addition):
    write("walk.csv", "id,time_s,x_m,y_m\na,0,50,50\na,10,60,60\n")
    write("mine/still.py", MODEL), write("mine/study_steps.py", "")
    assert done_again("random", overrides=overrides) == 1
    write(path, Path(path).read_text() + addition)
    assert done_again("random", overrides=overrides) == 1


READERS = {  # how each finds its gain, and the file that then sets it
    "csv": ("", "np.loadtxt('gain' + '.csv')", "gain.csv", "{}"),
    "txt": ("GAIN = float(open('gain.txt').read())", "GAIN", "gain.txt", "{}"),
    "json": ("", "json.loads((HERE / 'data' / 'gain.json').read_text())", "data/gain.json", "{}"),
    "update": ("", "open('update.txt', 'r+').read()", "update.txt", "{}"),
    "compiled": ("", "__import__('quick').GAIN", "quick.py", "GAIN = {}"),
    "new_file": ("", "open('new.txt').read() if Path('new.txt').exists() else 0.1", "new.txt", "{}"),
    "new_entry": ("", "max([0.1, *map(np.loadtxt, Path('tables').glob('*.csv'))])", "tables/b.csv", "{}"),
    "new_module": (FIND, "found()", "tuning.py", "GAIN = {}"),
}


def test_any_file_that_is_really_read_counts_in_every_cell():
    for name, (top, gain, path, text) in READERS.items():
        write(f"r_{name}.py", READER.format(top=top, gain=gain))
        write(*((path, text.format(0.1)) if not name.startswith("new") else ("tables/a.csv", "0.1")))
    py_compile.compile("quick.py")
    sources = [f"r_{name}:Reader" for name in READERS]  # modules, which stay loaded from one cell to the next
    assert [done_again(*sources, seeds=[0, 1]) for _ in range(2)] == [2 * len(sources), 0]
    for _, _, path, text in READERS.values():
        write(path, text.format(0.75))
        assert done_again(*sources, seeds=[0, 1]) == 2, path
    rates = open_sweep("out").frame.groupby("seed")["sum_rate_bps"]
    assert list(rates.nunique()) == [1, 1]


def test_a_named_file_counts_even_if_only_c_code_opens_it():
    write("reader.py", READER.format(top="import h5py", gain="h5py.File(self.path)['gain'][()]"))
    for gain in (0.1, 0.2):
        with h5py.File("gain.h5", "w") as file:
            file["gain"] = gain
        assert [done_again("reader.py:Reader,path=gain.h5") for _ in range(2)] == [1, 0]


def test_a_controllers_outputs_and_caches_do_not_count():
    top = """
import h5py, tempfile
def chatter(path):
    os.makedirs("logs", exist_ok=True)
    Path("logs", f"{len(os.listdir('logs'))}.txt").write_text("new")
    count = Path("count.txt")
    count.write_text(count.read_text() + "x" if count.exists() else "x")
    with open("log.csv", "a+") as log, h5py.File(path, "w") as dump, tempfile.NamedTemporaryFile() as scratch:
        print(os.getpid(), file=log)
        dump["pid"] = os.getpid()
        open(scratch.name).read()
    return 0.1 + 0 * len(Path("kernel.nbi").read_text() + Path("__pycache__/kernel").read_text())
"""
    write("reader.py", READER.format(top=top, gain="chatter(self.path)"))
    for cells, cache in enumerate(["first", "second"]):
        write("kernel.nbi", cache), write("__pycache__/kernel", cache)
        assert done_again("reader.py:Reader,path=dump.h5", "greedy", seeds=[0, 1]) == [4, 0][cells]


def test_a_copied_project_goes_by_its_own_files(monkeypatch):
    write("first/reader.py", READER.format(top="", gain="np.loadtxt(HERE / 'gain.csv')")), write("first/gain.csv", "1")
    shutil.copy("world.yaml", "first")
    monkeypatch.chdir("first")
    done_again("reader.py:Reader")
    monkeypatch.chdir(shutil.copytree(".", "../second"))
    assert done_again("reader.py:Reader") == 0
    write("gain.csv", "0.5")
    assert done_again("reader.py:Reader") == 1


def test_undoing_an_edit_to_the_code_brings_its_cells_back():
    before = Path("mine/steady.py").read_text()
    for text, cells in ((before, 1), (f"{before}# edited\n", 1), (before, 0)):
        write("mine/steady.py", text)
        assert done_again(STEADY) == cells


def test_netsims_own_controllers_count_too(monkeypatch):
    shutil.copytree(ROOT / "agents/netsim_agents", "edited/netsim_agents", ignore=shutil.ignore_patterns("__pycache__"))
    done_again(STEADY)
    monkeypatch.syspath_prepend("edited")
    assert done_again(STEADY) == 0
    write("edited/netsim_agents/more.py", "")
    assert done_again(STEADY) == 1


def test_code_edited_during_a_sweep_fails_its_cells():
    def edit(step):
        write("mine/steady.py", Path("mine/steady.py").read_text() + "# edited\n")

    (failure,) = sweep("world.yaml", [STEADY], "out", episodes=1, progress=edit).failures
    assert "changed during the sweep" in failure["error"]


def test_a_training_goes_on_only_while_what_it_read_is_the_same(monkeypatch):
    write("adder.py", LEARNER), write("step1.txt", "1"), write("step2.txt", "10")
    method = {"train": "adder.py:Adder", "steps": 2, "eval_episodes": 0}

    def train():
        done = run_study({"scenario": "world.yaml", "episodes": 1, "controllers": {"a": method}}, "out")
        (folder,) = Path("out/training").glob("*/")
        with h5py.File(folder / "curves.h5") as curves:
            commands = json.loads((folder / "training.json").read_text())["commands"]
            return len(done.failures), curves["train/reward"][-1], len(commands)

    with monkeypatch.context() as patch:
        patch.setenv("CRASH", "1")
        assert train() == (1, 1, 1)
    assert train() == (0, 11, 2)
    write("step1.txt", "2")  # which the resumed part never read
    assert train() == (0, 12, 1)

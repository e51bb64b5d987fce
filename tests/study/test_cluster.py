import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import netsim
from netsim.study import cluster as clusters
from netsim.study import open_sweep, run_study, sweep

distributed = pytest.importorskip("distributed")
POWER = "stations.bs.max_power_dbm"


@pytest.fixture
def cluster(tmp_path_factory):
    """A scheduler and two worker processes on loopback, working in a folder of their own."""
    local = distributed.LocalCluster(
        n_workers=0,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=str(tmp_path_factory.mktemp("scheduler")),
    )
    folder = tmp_path_factory.mktemp("workers")
    options = (
        "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0 --no-nanny --nthreads 1 --local-directory ."
    )
    command = [sys.executable, "-m", "distributed.cli.dask_worker", local.scheduler_address, *options.split()]
    with local:
        workers = [subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            local.wait_for_workers(2, timeout=120)
            yield local.scheduler_address, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_a_cluster_that_loses_a_worker_equals_a_serial_run(cluster, trained, calls):
    address, workers = cluster
    trained("run", 0.3)
    Path("walk.csv").write_text("id,time_s,x_m,y_m\na,0,50,50\na,10,160,60\n")
    walk = {"users.su": {"count": None, "area_m": None, "movement": {"path": "walk.csv"}}}
    controllers = {"file": "mine/steady.py:Steady,pause_s=0.1", "folder": f"{Path('run').absolute()},pause_s=0.1"}
    grid = {"vary": {POWER: [0, 10, 30]}, "overrides": walk, "episodes": 2}
    serial = sweep("world.yaml", controllers, "serial", **grid)
    calls()

    def midway(step):
        if step.done == 1:
            calls()
            while not (begun := calls()):
                time.sleep(0.01)
            busy = next(worker for worker in workers if worker.pid == int(begun[-1][1]))
            busy.send_signal(signal.SIGKILL)

    remote = sweep("world.yaml", controllers, "remote", **grid, scheduler=address, progress=midway)
    assert {worker.poll() for worker in workers} == {None, -9} and not remote.failures
    assert remote.frame.drop(columns="decision_time_s").equals(serial.frame.drop(columns="decision_time_s"))
    assert len(remote.frame) == 12 and all(Path("remote", trace).is_file() for trace in remote.frame["trace"])


FUSSY = """
import json, os
from pathlib import Path
import numpy as np
import netsim
from netsim.learning import Learner

def gain(folder):
    from kit.parts import FACTOR
    for used in (__file__, os.getcwd(), folder):
        assert not str(used).startswith(os.environ["ORIGINAL"]), "a worker has no such disk"
    tables = sum(float(np.loadtxt(path)) for path in Path(folder).glob("*.csv"))
    extra = float(Path("extra.txt").read_text()) if Path("extra.txt").exists() else 0
    return FACTOR * (tables + extra + json.loads((Path(__file__).parent / "data/gain.json").read_text()))

class Fussy(netsim.Controller):
    controls = ("radio",)
    def __init__(self, folder):
        self.folder = folder
    def act(self, obs):
        return netsim.Action(schedule=np.zeros((1, 1, 1), int), beams=np.full((1, 1, 1, 1), gain(self.folder) + 0j))

class Idle(netsim.Controller):
    controls = ("radio",)
    def __init__(self, weights): ...
    def act(self, obs): return netsim.Action()

class Pupil(Learner):
    trains = "Idle"
    def start(self, task): ...
    def step(self, task): return {"reward": gain("tables")}
    def weights(self): return {}
    state = weights
"""


@pytest.fixture
def original(monkeypatch):
    monkeypatch.setenv("ORIGINAL", str(Path.cwd()))


def test_workers_get_the_files_that_tasks_open_and_an_edit_to_one_is_noticed(original, cluster):
    files = {"a,b/fussy.py": FUSSY, "a,b/data/gain.json": "0.1", "tables/a.csv": "0.2", "tables/b.csv": "0.3"}
    files |= {"kit/__init__.py": "HALF = 0.5", "kit/parts.py": "from . import HALF as FACTOR"}
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    methods = {
        "fussy": f"{Path.cwd()}/a,b/fussy.py:Fussy,folder={Path.cwd()}/tables",
        "same": "mine/steady.py:Steady,power_w=0.18",
        "pupil": {"train": "a,b/fussy.py:Pupil", "steps": 1, "eval_episodes": 0},
    }

    def run(**how):
        steps = []
        study = {"scenario": "world.yaml", "episodes": 1, "controllers": methods}
        done = run_study(study, "out", progress=steps.append, **how)
        assert not done.failures
        return [step.total for step in steps if not step.name], done.difference("fussy", "same")[0]

    assert run(scheduler=cluster[0]) == ([1, 3], pytest.approx(0, abs=1))
    assert run()[0] == [0, 0]
    Path("extra.txt").write_text("0.4")
    (trainings, cells), gain_bps = run(scheduler=cluster[0])
    assert trainings == 1 and cells >= 1 and gain_bps > 1e5


def test_a_sweep_whose_workers_have_all_gone_says_so_and_keeps_what_finished(cluster, monkeypatch, caplog):
    address, workers = cluster
    monkeypatch.setattr(clusters, "RETURN_S", 0.5)

    def end_workers(step):
        time.sleep(step.done == 1)  # so that some results are lost with their workers
        for worker in workers if step.done else ():
            worker.kill()

    with pytest.raises(netsim.RunError, match=r"all workers .* have gone"):
        sweep("world.yaml", ["random"], "out", seeds=range(40), episodes=1, scheduler=address, progress=end_workers)
    assert "has no workers" in caplog.text and 0 < len(open_sweep("out").frame) < 40


def test_an_address_with_no_scheduler_is_bad_input(cli, monkeypatch):
    import socket

    monkeypatch.setattr(clusters, "CONNECT_S", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        outcome = cli("sweep", "world.yaml", "-o", "out", "--scheduler", f"tcp://127.0.0.1:{closed.getsockname()[1]}")
    assert outcome.status == 2 and "no Dask scheduler answers" in outcome.err

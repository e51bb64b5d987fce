import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from netsim.study import pools, sweep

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
            # From here on the workers can have only what was sent to them.
            shutil.rmtree("mine"), shutil.rmtree("run"), os.remove("walk.csv")
            calls()
            while not (begun := calls()):
                time.sleep(0.01)
            busy = next(worker for worker in workers if worker.pid == int(begun[-1][1]))
            busy.send_signal(signal.SIGKILL)

    remote = sweep("world.yaml", controllers, "remote", **grid, scheduler=address, progress=midway)
    assert {worker.poll() for worker in workers} == {None, -9} and not remote.failures
    assert remote.frame.drop(columns="decision_time_s").equals(serial.frame.drop(columns="decision_time_s"))
    assert len(remote.frame) == 12 and all(Path("remote", trace).is_file() for trace in remote.frame["trace"])


def test_an_address_with_no_scheduler_is_bad_input(cli, monkeypatch):
    import socket

    monkeypatch.setattr(pools, "CONNECT_S", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        outcome = cli("sweep", "world.yaml", "-o", "out", "--scheduler", f"tcp://127.0.0.1:{closed.getsockname()[1]}")
    assert outcome.status == 2 and "no Dask scheduler answers" in outcome.err

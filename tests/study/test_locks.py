"""Folders on a file system that has no locks."""

import errno
import fcntl
import socket
from pathlib import Path

import pytest

from netsim import locks

SWEEP = "sweep world.yaml --episodes 1 -o out"
TRAIN = "train crn -c mlp-pg --set time.duration_s=2 --steps 1 --eval-episodes 0 --resume -o out"


@pytest.fixture(autouse=True)
def _no_flock(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    monkeypatch.setattr(locks, "LEASE_S", 0.8)


@pytest.mark.parametrize("command", [SWEEP, TRAIN])
def test_a_live_writer_is_respected_and_one_killed_on_another_host_is_not(cli, command):
    with locks.lock_folder(Path("out"), ""):
        refused = cli(*command.split())
        claim = Path("out/.lock.lease").read_text()
    assert refused.status == 2 and "another" in refused.err
    Path("out/.lock.lease").write_text(claim.replace(socket.gethostname(), "elsewhere"))
    outcome = cli(*command.split())
    assert outcome.status == 0, outcome.err

"""What a trace holds after Ctrl-C, SIGKILL or a full disk."""

import random
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import Scripted

import netsim

# The command, flushing far more often than usual, so that a kill is likely to land inside a flush.
COMMAND = "from netsim.trace import writer; writer.FLUSH_S = 0; from netsim.cli.main import main; main()"
ENDLESS = [sys.executable, "-c", COMMAND, "run", "irs-uav", "-c", "random", "--episodes", "5000", "-o", "run.h5"]


def slots_done(path):
    with netsim.open_trace(path) as trace:
        return trace.slots_done


def wait_for_slots(process):
    """Read the trace while it is being written, until it has some slots."""
    while process.poll() is None:
        try:
            if slots_done("run.h5").any():
                return
        except netsim.InputError:
            pass  # not yet made
        time.sleep(0.05)
    pytest.fail("the run ended early")


def assert_recovers(cli, at_least):
    assert cli("recover", "run.h5", "-o", "whole.h5").status == 0
    with h5py.File("whole.h5", "r+") as file:
        done = file["slots_done"][:]
        assert file["users/rate_bps"].dims[2][0].name == "/user"
        assert file["events/count"][()] == 12 * done.sum()
    assert np.all(done >= at_least)
    assert done.any()
    assert cli("replay", "whole.h5", "--verify").status == 0


@pytest.mark.parametrize("moment", range(10))
def test_a_killed_run_keeps_every_slot_that_it_had_counted(cli, moment):
    with subprocess.Popen(ENDLESS) as process:
        try:
            wait_for_slots(process)
            seen = slots_done("run.h5")
            time.sleep(random.Random(moment).uniform(0, 0.3))
        finally:
            process.kill()
    assert_recovers(cli, seen)


def test_a_partial_copy_of_a_killed_run_is_refused_without_hanging(cli):
    with subprocess.Popen(ENDLESS) as process:
        wait_for_slots(process)
        process.kill()
    content = Path("run.h5").read_bytes()
    for size in (500, 30_000, len(content) // 2):
        Path("part.h5").write_bytes(content[:size])
        assert cli("replay", "part.h5", "--verify").status in (1, 2)


def test_ctrl_c_leaves_an_ordinary_file(cli):
    def listen():
        signal.signal(signal.SIGINT, signal.default_int_handler)

    with subprocess.Popen(ENDLESS, stderr=subprocess.PIPE, preexec_fn=listen) as process:
        wait_for_slots(process)
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.communicate(timeout=120)[1]
    assert process.returncode == 130
    h5py.File("run.h5").close()
    assert cli("replay", "run.h5", "--verify").status == 0


def test_a_full_disk_stops_the_run_and_keeps_the_blocks_before(cli):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_000, 3_000_000))

    outcome = subprocess.run(ENDLESS, preexec_fn=limit, capture_output=True, text=True, timeout=300)
    assert outcome.returncode == 1
    assert outcome.stderr.startswith("error: cannot write run.h5")
    assert_recovers(cli, 0)


def test_a_slow_run_is_flushed_at_least_every_two_seconds(monkeypatch):
    now_s, flushed_s, flush = [0.0], [0.0], h5py.File.flush

    def slow(obs):
        now_s[0] += 0.07
        return {}

    monkeypatch.setattr(time, "monotonic", lambda: now_s[0])
    monkeypatch.setattr(h5py.File, "flush", lambda file: (flushed_s.append(now_s[0]), flush(file)))
    netsim.run("crn", Scripted(("radio",), slow))
    assert flushed_s[-1] == pytest.approx(7)
    assert np.diff(flushed_s).max() < 2

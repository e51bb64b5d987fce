"""What a trace holds after Ctrl-C, SIGKILL or a full disk."""

import itertools
import random
import resource
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import Scripted

import netsim
from netsim.trace import writer
from netsim.trace.recover import recover
from netsim.trace.storage import Storage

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


def states_on_disk(monkeypatch, **options):
    """Run, and give the file's bytes after each flush and each write of a counter: what a kill there would leave."""
    states, write, flush = {}, Storage.write, h5py.File.flush

    def noting_write(storage, name, *rest):
        write(storage, name, *rest)
        if storage.file.swmr_mode and name in ("slots_done", "events/count", "episodes/finished"):
            states[Path("run.h5").read_bytes()] = None

    def noting_flush(file):
        flush(file)
        states[Path("run.h5").read_bytes()] = None

    with monkeypatch.context() as patch:
        patch.setattr(writer, "FLUSH_S", 0)
        patch.setattr(Storage, "write", noting_write)
        patch.setattr(h5py.File, "flush", noting_flush)
        netsim.run("mu-miso", "random", overrides=["time.duration_s=0.003"], output="run.h5", **options)
    return list(states)


@pytest.mark.parametrize("batch", [1, 2])
def test_a_kill_between_any_two_counters_leaves_slots_messages_and_figures_that_agree(monkeypatch, batch):
    states, totals = states_on_disk(monkeypatch, episodes=4, batch=batch), []
    with netsim.open_trace("run.h5") as whole:
        messages, rates_bps = whole.frame("messages"), whole.read("summary/sum_rate_bps")
    for content in states:
        Path("killed.h5").write_bytes(content)
        totals.append(recover("killed.h5", "copy.h5", force=True))
        for path in ("killed.h5", "copy.h5"):
            with netsim.open_trace(path) as trace:
                done, finished = trace.slots_done, trace.read("episodes/finished") > 0
                assert (
                    trace["events/slot"].values.tolist()
                    == messages.slot[messages.slot < done[messages.episode]].tolist()
                )
                assert np.all(done[finished] == 3)
                figures = trace["summary/sum_rate_bps"].values
                np.testing.assert_array_equal(figures, np.where(finished, rates_bps, np.nan)[: len(figures)])
        with h5py.File("copy.h5") as file:
            np.testing.assert_array_equal(file["summary/sum_rate_bps"], np.where(finished, rates_bps, np.nan))
    assert totals == sorted(totals)
    assert (totals[0], totals[-1]) == (0, 12)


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


class Finalised:
    """Presses Ctrl-C inside a finaliser, where Python discards exceptions."""

    def __del__(self):
        signal.raise_signal(signal.SIGINT)


@pytest.fixture
def ctrl_c_in(monkeypatch):
    """Press it during the nth call of a method."""

    def arm(owner, name, nth):
        method, calls = getattr(owner, name), itertools.count()

        def pressing(*arguments):
            if next(calls) == nth:
                Finalised()
            return method(*arguments)

        monkeypatch.setattr(owner, name, pressing)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
    yield arm
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


@pytest.mark.parametrize(("method", "nth", "slots"), [("_create", 5, 0), ("append_events", 2, 3)])
def test_ctrl_c_during_a_write_stops_the_run_and_leaves_an_ordinary_file(monkeypatch, ctrl_c_in, method, nth, slots):
    monkeypatch.setattr(writer, "FLUSH_S", 0)
    ctrl_c_in(Storage, method, nth)
    with pytest.raises(KeyboardInterrupt):
        netsim.run("mu-miso", "random", overrides=["time.duration_s=0.001"], episodes=9, output="run.h5")
    h5py.File("run.h5").close()
    assert slots_done("run.h5").sum() == slots


def test_ctrl_c_during_a_read_or_a_copy_stops_the_command(cli, ctrl_c_in):
    netsim.run("crn", "random", output="run.h5")
    ctrl_c_in(h5py.Dataset, "__getitem__", 8)
    assert cli("replay", "run.h5", "--verify").status == 130
    ctrl_c_in(Storage, "write", 15)
    assert cli("recover", "run.h5", "-o", "copy.h5").status == 130
    assert [path.name for path in Path().iterdir()] == ["run.h5"]


def test_a_trace_is_written_and_read_outside_the_main_thread():
    with ThreadPoolExecutor() as pool:
        path = pool.submit(netsim.run, "crn", "random").result().trace
        assert pool.submit(slots_done, path).result().tolist() == [100]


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

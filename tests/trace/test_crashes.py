"""What a trace holds after Ctrl-C, SIGTERM, SIGKILL or a full disk."""

import errno
import itertools
import random
import resource
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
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
NETSIM = [sys.executable, "-m", "netsim"]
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


@pytest.mark.parametrize(("method", "nth", "slots"), [("_create", 5, 1), ("append_events", 2, 3)])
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
    outcome = with_room_for(3_000_000, *ENDLESS)
    assert outcome.returncode == 1
    assert outcome.stderr.startswith("error: cannot write run.h5")
    assert "netsim recover run.h5" in outcome.stderr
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


HANGING = """
import pathlib, time, netsim
class Hangs(netsim.Controller):
    controls = ("radio",)
    def act(self, obs):
        if obs.slot == self.slot:
            pathlib.Path("hung").touch()
            while not pathlib.Path("go").exists():
                time.sleep(0.01)
        return netsim.Action()
    def __init__(self, slot):
        self.slot = slot
"""


@contextmanager
def hanging(slot, *options):
    """A run whose controller has hung in this slot, until there is a file named go."""
    Path("mine.py").write_text(HANGING)
    command = [*NETSIM, "run", "crn", "-c", f"mine.py:Hangs,slot={slot}", "-o", "run.h5", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            while not Path("hung").exists():
                assert process.poll() is None
                time.sleep(0.01)
            yield process
        finally:
            process.kill()


def test_sigterm_in_a_hung_controller_leaves_an_ordinary_file_with_every_slot():
    with hanging(30) as process:
        process.terminate()
        assert ("Traceback" in process.communicate(timeout=60)[1], process.returncode) == (False, 143)
    with h5py.File("run.h5") as file:
        assert file["slots_done"][0] == 30
    assert not list(Path().glob(".*"))


def test_sigkill_in_a_hung_controller_leaves_every_slot_and_a_path_that_can_be_used_again(cli):
    with hanging(30):
        deadline_s = time.monotonic() + 60
        while slots_done("run.h5")[0] < 30 and time.monotonic() < deadline_s:
            time.sleep(0.05)
    assert slots_done("run.h5").tolist() == [30]
    assert cli("replay", "run.h5", "--verify").status == 0
    assert cli("run", "crn", "-o", "run.h5", "--force").status == 0
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize("slot", [0, 30])
def test_a_path_that_is_being_written_is_not_taken_over(cli, slot):
    netsim.run("crn", "random", output="other.h5")
    with hanging(slot) as process:
        for command in (["run", "crn"], ["replay", "other.h5"], ["recover", "other.h5"]):
            outcome = cli(*command, "-o", "run.h5", "--force")
            assert (outcome.status, "another run is writing run.h5" in outcome.err) == (2, True)
        Path("go").touch()
        assert process.wait(60) == 0
    with netsim.open_trace("run.h5") as trace:
        assert (trace.attrs["controller"], trace.slots_done[0]) == (f"mine.py:Hangs,slot={slot}", 100)


@pytest.fixture
def old():
    return netsim.run("crn", "random", output="run.h5").trace.read_bytes()


def test_a_forced_run_that_ends_before_its_first_slot_keeps_the_old_trace(old):
    with pytest.raises(netsim.RunError):
        netsim.run("crn", Scripted(("radio",), lambda obs: 1 / 0), output="run.h5", force=True)
    with hanging(0, "--force"):
        pass
    assert Path("run.h5").read_bytes() == old


def with_room_for(size_bytes, *command):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, size_bytes))

    return subprocess.run(command, preexec_fn=limit, capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize("size_bytes", [0, 1000, 100_000])
@pytest.mark.parametrize("command", [["run", "irs-uav"], ["recover", "other.h5"]])
def test_a_forced_command_that_cannot_write_keeps_the_old_trace_and_offers_no_recovery(old, command, size_bytes):
    netsim.run("irs-uav", "random", output="other.h5")
    outcome = with_room_for(size_bytes, *NETSIM, *command, "-o", "run.h5", "--force")
    assert outcome.returncode == 1
    assert outcome.stderr.splitlines()[-1].startswith("error: cannot write run.h5")
    assert Path("run.h5").read_bytes() == old
    assert sorted(path.name for path in Path().iterdir()) == ["other.h5", "run.h5"]


def test_a_new_trace_that_could_take_no_slot_is_removed():
    assert "recover" not in with_room_for(100_000, *NETSIM, "run", "irs-uav").stderr
    assert not list(Path("traces").iterdir())


def test_a_forced_run_that_fills_the_disk_keeps_both_traces(cli, old):
    assert "netsim recover run-partial-1.h5" in with_room_for(3_000_000, *ENDLESS, "--force").stderr
    assert Path("run.h5").read_bytes() == old
    Path("run-partial-1.h5").replace("run.h5")
    assert_recovers(cli, 0)


def test_a_write_that_fails_while_a_controller_waits_stops_the_run(monkeypatch):
    refused = threading.Event()

    def refuse(*_):
        refused.set()
        raise OSError(errno.ENOSPC, "")

    def waiting(obs):
        if obs.slot == 2:
            monkeypatch.setattr(Storage, "write", refuse)
            assert refused.wait(60)
        return {}

    with pytest.raises(netsim.RunError, match="No space left"):
        netsim.run("crn", Scripted(("radio",), waiting))

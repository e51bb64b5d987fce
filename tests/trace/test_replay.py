"""Writing, inspecting and replaying traces."""

import gc
import json
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import EXAMPLES, ROOT, SMALL, Scripted, one_link, radio

import netsim
from netsim.scenario import shipped
from netsim.trace import writer

AUDIT = ROOT.parent / "shared" / "audit_trace.py"


@pytest.fixture
def trace():
    return netsim.run("irs-uav", overrides=SMALL, episodes=2, seed=3, output="run.h5").trace


@pytest.mark.parametrize("name", shipped())
def test_every_shipped_scenario_runs_and_verifies(name):
    scenario = netsim.load_scenario(name)
    slots = 20 if scenario.time.sensing_s else 3  # it may take a while to find an idle subchannel
    settings = {"time.duration_s": slots * scenario.time.slot_s} | {
        f"uavs.{uav}.destination_m": None for uav in scenario.uavs
    }
    result = netsim.run(name, overrides=settings, record="channels")
    assert netsim.replay(result.trace, verify=True).summary["sum_rate_bps"] == pytest.approx(
        result.summary["sum_rate_bps"]
    )
    assert result.summary["sum_rate_bps"] > 0
    # The audit knows only one part of a slot, and users who keep their station.
    if AUDIT.exists() and not (scenario.time.sensing_s or netsim.Network(scenario).users.any_roam):
        subprocess.run([sys.executable, AUDIT, result.trace], check=True)


def test_layout(trace):
    with h5py.File(trace) as file:
        assert file["radio/beams"].shape == (2, 6, 2, 6, 1, 4)
        assert [dim[0].name for dim in file["users/position_m"].dims] == ["/episode", "/slot", "/user", "/xyz"]
        assert file["users/rate_bps"].attrs["units"] == "bit/s"
        assert json.loads(file.attrs["scenario"])["surfaces"]["irs"]["elements"] == [2, 3]
        assert (file.attrs["controller"], file.attrs["seed"]) == ("greedy", 3)
        assert "channels" not in file
        assert file["events/count"][()] == len(file["events/kind"]) == 2 * 6 * 12
    with h5py.File(netsim.run("crn", overrides={"time.duration_s": 1}).trace) as file:
        assert not {"uavs", "surfaces", "traffic", "movement"} & file.keys()


@pytest.mark.parametrize(
    ("dataset", "index", "named"),
    [
        ("users/rate_bps", (1, 4, 5), "episode 1, slot 4: users/rate_bps[5] differs"),
        ("uavs/position_m", (0, 2, 0, 0), "episode 0, slot 2: uavs/position_m[0, 0] differs"),
        ("users/position_m", (1, 0, 3, 1), "episode 1, slot 0: users/position_m[3, 1] differs"),
        ("surfaces/coefficients", (0, 3), "episode 0, slot 3: "),
    ],
)
def test_verify_names_the_first_difference(cli, trace, dataset, index, named):
    with h5py.File(trace, "r+") as file:
        file[dataset][index] *= 0.99
        file["users/rate_bps"][1, 5] = 0
    outcome = cli("replay", trace, "--verify")
    assert outcome.status == 1
    assert named in outcome.err


def test_commands_that_were_cut_are_stored_as_issued():
    result = netsim.run(
        one_link(), Scripted(("radio",), lambda obs: radio(0, obs.slot / 2)(obs) if obs.slot < 5 else {})
    )
    with netsim.open_trace(result.trace) as trace:
        assert trace.read("commands/radio").ravel().tolist() == [1, 1, 1, 2, 2, 0]
        assert trace.read("commands/beams").ravel().tolist() == [0, 0, 0, 1.5, 2, 0]
    assert netsim.replay(result.trace, verify=True).summary["cuts"] == 2


def test_replay_gives_the_same_world_to_another_controller(cli, trace):
    for controller in ("random", f"{EXAMPLES}/flight.py:Nearest"):
        replayed = json.loads(cli("replay", trace, "-c", controller, "--json", "-o", "again.h5", "--force").out)
        direct = netsim.run("irs-uav", controller, overrides=SMALL, episodes=2, seed=3, record="none")
        assert replayed["sum_rate_bps"] == direct.summary["sum_rate_bps"]
        assert cli("replay", "again.h5", "--verify").status == 0
    assert cli("replay", trace, "-o", trace, "--force").status == 2


@pytest.mark.parametrize(
    "named", ["trap.py:Trap", "trap:Trap", "guarded,inner=trap.py:Trap", "guarded,inner=trap", "trap"]
)
def test_no_code_that_a_trace_names_is_run(cli, trace, named):
    Path("trap.py").write_text("open('sprung', 'w').close()")
    Path("trap").mkdir()
    Path("trap/controller.json").write_text('{"controller": "../trap.py:Trap", "options": {}, "weights": "x"}')
    with h5py.File(trace, "r+") as file:
        file.attrs["controller"] = named
        file.attrs["scenario"] = file.attrs["scenario"].replace('"controller":"greedy"', f'"controller":"{named}"')
    assert cli("inspect", trace).status == cli("replay", trace, "--verify").status == 0
    outcome = cli("replay", trace, "-c", "random,controls=flight")
    assert (outcome.status, "add -c for those parts" in outcome.err) == (2, True)
    assert not Path("sprung").exists()


def test_changed_random_numbers_are_reported_as_such(cli, trace):
    with h5py.File(trace, "r+") as file:
        file["episodes/draws_checksum"][1] += 1
    outcome = cli("replay", trace, "--verify")
    assert (outcome.status, "draws other random numbers" in outcome.err) == (1, True)
    assert cli("inspect", trace).status == 0


def _newer(file):
    file.attrs["format_version"] = 3


def _linked(file):
    del file["users/rate_bps"]
    file["users/rate_bps"] = h5py.ExternalLink("other.h5", "users/rate_bps")


def _stored_outside(file):
    del file["users/noise_w"]
    file.create_dataset("users/noise_w", (8,), "f8", external=[("other.h5", 0, 64)])


def _huge(file):
    del file["slots_done"]
    file.create_dataset("slots_done", (10**12,), "i8", chunks=(64,))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (_newer, "format version 3 is newer"),
        (_linked, "links to data elsewhere"),
        (_stored_outside, "links to data elsewhere"),
        (_huge, "damaged"),
        (lambda file: file.attrs.clear(), "not a netsim trace"),
        (lambda file: file.pop("radio"), "radio/beams is missing"),
        (lambda file: file.attrs.modify("scenario", "{}"), "its stored scenario"),
    ],
)
def test_an_unusable_trace_gets_a_clear_message(cli, trace, damage, message):
    shutil.copy(trace, "other.h5")
    with h5py.File(trace, "r+") as file:
        damage(file)
    for command in ("inspect", "replay"):
        outcome = cli(command, trace)
        assert (outcome.status, message in outcome.err) == (2, True)


@pytest.mark.parametrize(("name", "index"), [("events/count", ()), ("events/episode", -1)])
def test_messages_that_point_outside_the_trace_get_a_clear_message(cli, trace, name, index):
    with h5py.File(trace, "r+") as file:
        file[name][index] = 10**6
    for arguments in (["inspect", trace], ["recover", trace, "-o", "copy.h5"]):
        outcome = cli(*arguments)
        assert (outcome.status, "damaged" in outcome.err) == (2, True)


@pytest.mark.parametrize("share", [0, 0.01, 0.3, 0.6, 0.9, 0.99])
def test_a_truncated_trace_gets_a_clear_message(cli, trace, share):
    content = trace.read_bytes()
    trace.write_bytes(content[: int(share * len(content))])
    for arguments in (["inspect", trace], ["replay", trace, "--verify"]):
        outcome = cli(*arguments)
        assert (outcome.status, "truncated" in outcome.err) == (2, True)


def test_an_existing_file_is_kept_and_default_names_are_numbered(cli, trace):
    content = trace.read_bytes()
    assert cli("run", "crn", "-o", trace).status == 2
    assert trace.read_bytes() == content
    names = [netsim.run(one_link()).trace.name for _ in range(2)]
    assert names == ["scenario-1.h5", "scenario-2.h5"]


def test_inspect_shows_a_slot_with_its_lost_messages(cli):
    trace = netsim.run("irs-uav", overrides=SMALL | {"csi.loss": 1}).trace
    assert cli("inspect", trace, "--slot", 2).out.count("lost") == 8
    assert "Episodes finished" in cli("inspect", trace).out
    assert cli("inspect", trace, "--slot", 6).status == 2


def test_memory_does_not_grow_with_the_run(monkeypatch):
    monkeypatch.setattr(writer, "BLOCK_BYTES", 200_000)

    def peak_bytes(slots):
        gc.collect()  # so that both runs start alike, whatever ran before
        tracemalloc.start()
        netsim.run(one_link(), Scripted(("radio",), forgetful), overrides={"time.duration_s": slots})
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    def forgetful(obs):
        return radio(0, np.float32(0.5))(obs)

    monkeypatch.setattr(Scripted, "act", lambda self, obs: netsim.Action(**self.decide(obs)))
    peak_bytes(10)
    assert peak_bytes(1500) < 1.3 * peak_bytes(300)


@pytest.mark.parametrize(("batch", "fault_at", "slots_done", "finished"), [(1, 2, [6, 6, 4], 2), (2, 0, [4, 4], 0)])
def test_an_episode_that_was_cut_off_stays_out_of_a_replay_s_figures(cli, batch, fault_at, slots_done, finished):
    begun = []

    def decide(obs):
        begun.extend([0] * (obs.slot == 0))
        return radio(0, 1)(obs) if (len(begun), obs.slot) != (fault_at + 1, 4) else 1 / 0

    with pytest.raises(netsim.RunError):
        netsim.run(one_link(), Scripted(("radio",), decide), episodes=5, batch=batch, output="cut.h5")
    stored = json.loads(cli("inspect", "cut.h5", "--json").out)
    replayed = json.loads(cli("replay", "cut.h5", "--verify", "--json", "-o", "again.h5").out)
    assert replayed["episodes"] == stored["episodes"] == finished
    assert replayed["duration_s"] == stored["duration_s"]
    with netsim.open_trace("again.h5") as again:
        assert again.slots_done.tolist() == slots_done
        assert again.read("episodes/finished").sum() == finished
    assert cli("replay", "again.h5", "--verify").status == 0
    assert netsim.replay("cut.h5", "random").summary["episodes"] == 2


@pytest.mark.parametrize(("batch", "lead"), [(1, "()"), (3, "(3,)")])
def test_a_model_is_replayed_in_a_batch_only_if_it_was_run_in_one(capsys, batch, lead):
    Path("mine.py").write_text(
        "class Link:\n    def spectral_efficiency(self, sinr):\n"
        "        sinr.any() and print(sinr.shape[:-3])\n        return sinr"
    )
    netsim.run(one_link(), overrides={"link.model": "mine.py:Link"}, episodes=3, batch=batch, output="run.h5")
    capsys.readouterr()
    netsim.replay("run.h5", verify=True, models=["mine.py"])
    assert set(capsys.readouterr().out.split()) == {lead}


class Fitful(netsim.Controller):
    """Sends to the second cell in slots that differ from episode to episode."""

    controls, devices = ("radio",), ("sbs2",)

    def act(self, obs):
        user = obs.network.stations.members[2][obs.slot % 2]
        command = netsim.Action(schedule=0 * obs.issued.schedule + user, beams=0 * obs.issued.beams + 0.1)
        return command if self.setup.rng.random() < 0.8 else netsim.Action()


def test_episodes_replay_together_only_where_their_commands_line_up():
    result = netsim.run("crn", Fitful(), overrides={"time.duration_s": 3}, episodes=12)
    again = netsim.replay(result.trace, verify=True)
    assert again.figures["sum_rate_bps"] == pytest.approx(result.figures["sum_rate_bps"])
    result = netsim.run("crn", overrides={"time.duration_s": 3}, episodes=12)
    with h5py.File(result.trace, "r+") as file:
        file["users/rate_bps"][7, 1, 5] *= 1.01
    with pytest.raises(netsim.Mismatch, match=r"episode 7, slot 1: users/rate_bps\[5\] differs"):
        netsim.replay(result.trace, verify=True)

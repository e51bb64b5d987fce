"""The plug-in API, and what happens when a controller misbehaves."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import EXAMPLES, SMALL, Scripted, play

import netsim
from netsim.control.observation import each_array

SETTINGS = [text for key, value in SMALL.items() for text in ("--set", f"{key}={value}")]
PLUG_IN = """
import numpy as np, netsim
class Mine(netsim.Controller):
    controls = ("flight", "radio")
    def __init__(self, push=0.0, shape=(1, 3)):
        self.push, self.shape = push, shape
    def act(self, obs):
        if obs.slot == 3:
            return {fault}
        return netsim.Action(acceleration_mps2=np.full(self.shape, self.push))
"""


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("1 / 0", "Mine raised ZeroDivisionError: division by zero (/"),
        ("netsim.Action(acceleration_mps2=[[np.nan, 0, 0]])", "acceleration_mps2 holds NaN"),
        ("netsim.Action(acceleration_mps2=[1, 0, 0])", "acceleration_mps2 has shape (3,); expected (1, 3)"),
        ("netsim.Action(acceleration_mps2=[[1j, 0, 0]])", "acceleration_mps2 cannot hold values of type complex"),
        ("netsim.Action(schedule=obs.issued.schedule, beams=obs.issued.beams + np.inf)", "beams holds NaN, infinity"),
        ("netsim.Action(schedule=obs.issued.schedule + 9, beams=obs.issued.beams)", "outside -1 to 7"),
        ("netsim.Action(schedule=obs.issued.schedule * 1.0, beams=obs.issued.beams)", "schedule cannot hold"),
        ("netsim.Action(beams=obs.issued.beams)", "schedule and beams must be given together"),
        ("netsim.Action(coefficients=obs.issued.coefficients)", "coefficients, whose part is not in its `controls`"),
        ("None", "act must return a netsim.Action"),
        ("obs.uavs.velocity_mps.fill(0)", "read-only"),
        ("obs.network.users.noise_w.fill(0)", "read-only"),
    ],
)
def test_a_fault_names_the_slot_and_field_and_leaves_a_readable_trace(cli, fault, message):
    Path("mine.py").write_text(PLUG_IN.format(fault=fault))
    outcome = cli("run", "irs-uav", "-c", "mine.py:Mine", "-o", "run.h5", *SETTINGS)
    assert outcome.status == 1
    assert outcome.err.startswith("error: slot 3: ")
    assert message in outcome.err
    assert "Traceback" not in outcome.err
    with netsim.open_trace("run.h5") as trace:
        assert trace.slots_done.tolist() == [3]
    assert cli("replay", "run.h5", "--verify").status == 0


def test_options_reach_a_class_in_a_file_or_a_module(cli, monkeypatch):
    Path("my_flights.py").write_text(PLUG_IN.format(fault="netsim.Action()"))
    monkeypatch.syspath_prepend(".")
    for source in ("my_flights.py:Mine", "my_flights:Mine"):
        controller = netsim.load_controller(f"{source},push=1e-1,shape=[1, 3]")
        assert (controller.push, controller.shape) == (0.1, [1, 3])


@pytest.mark.parametrize(
    ("scenario", "controller", "message"),
    [
        ("crn", "gredy", "did you mean greedy?"),
        ("crn", "greedy,margn=false", "has no option margn; it takes margin"),
        ("crn", "greedy,margin=maybe", "margin must be true or false"),
        ("crn", "greedy,fair", "options take the form"),
        ("crn", "missing.py:X", "missing.py: no such file"),
        ("crn", f"{EXAMPLES}/flight.py:Nope", "it defines: Nearest"),
        ("crn", f"{EXAMPLES}/flight.py", "name the class too"),
        ("crn", "json:JSONDecoder", "not a subclass of netsim.Controller"),
        ("crn", f"{EXAMPLES}/flight.py:Nearest", "controls flight, but crn has nothing"),
        ("two-uavs", "random,devices=uav3", "no commanded device named uav3"),
    ],
)
def test_a_controller_that_cannot_be_used_exits_2_and_replaces_nothing(cli, scenario, controller, message):
    Path("old.h5").write_text("precious")
    outcome = cli("run", scenario, "-c", controller, "-o", "old.h5", "--force")
    assert (outcome.status, Path("old.h5").read_text()) == (2, "precious")
    assert message in outcome.err


def test_each_device_can_have_its_own_controller():
    pilot = Scripted(("flight",), lambda obs: {"acceleration_mps2": 0 * obs.uavs.position_m + [0, 1, 0]})
    pilot.devices = ("uav2",)
    settings = {
        "time.duration_s": 3,
        "uavs.uav.destination_m": None,
        "uavs.uav2.destination_m": None,
        "stations.west.controller": "random",
    }
    result = netsim.run("two-uavs", [pilot, "random,controls=surface,devices=irs"], overrides=settings)
    with netsim.open_trace(result.trace) as trace:
        assert trace.controllers == ["Scripted", "random,controls=surface,devices=irs", "greedy", "random"]
        log = trace.messages(0, 0)
        pushes_mps2 = trace.read("uavs/acceleration_mps2", 0, 0)
    commands = sorted(
        zip(*(log[name][log["kind"] > 1].tolist() for name in ("kind", "receiver", "sender")), strict=True)
    )
    assert commands == [(2, 0, 2), (2, 1, 0), (3, 0, 1), (3, 1, 2), (4, 1, 2), (4, 2, 2), (4, 3, 3), (4, 4, 2)]
    assert pushes_mps2[1].tolist() == [0, 1, 0] != pushes_mps2[0].tolist()
    assert result.summary["pu_violation_rate"] == 0
    netsim.replay(result.trace, verify=True)


def test_a_controller_may_reuse_its_arrays():
    push_mps2 = np.zeros((1, 1, 3))

    def decide(obs):
        push_mps2[..., 1] = obs.slot / 10
        return {"acceleration_mps2": push_mps2}

    run = play("irs-uav", Scripted(("flight",), decide), SMALL | {"commands.delay_s": 2})
    assert run["uavs/acceleration_mps2"][0, :, 0, 1] == pytest.approx([0, 0, 0, 0.1, 0.2, 0.3])


@pytest.mark.parametrize("example", ["flight.py:Nearest", "radio.py:RoundRobin"])
def test_the_examples_keep_protection_and_arrive(cli, example):
    summary = json.loads(cli("run", "irs-uav", "-c", f"{EXAMPLES}/{example}", "--json").out)
    assert summary["pu_violation_rate"] == 0
    assert summary["arrival_error_m"] < 5
    assert summary["sum_rate_bps"] > 100e6
    assert Path(summary["trace"]) == Path("traces/irs-uav-1.h5")


def test_a_scenario_can_guard_a_file_beside_it_and_prints_stay_out_of_the_json(cli):
    Path("study").mkdir()
    Path("study/mine.py").write_text(PLUG_IN.format(fault="print('thinking') or netsim.Action()"))
    Path("study/own.yaml").write_text(
        "extends: irs-uav\ncontrol:\n  flight:\n    controller: guarded,inner=mine.py:Mine,push=1"
    )
    outcome = cli("run", "study/own.yaml", "--json", *SETTINGS)
    assert json.loads(outcome.out)["arrival_error_m"] < 5
    assert "thinking" in outcome.err


@pytest.mark.parametrize(
    ("ending", "status"), [("    def act(self, obs):\n        sys.exit()\n", 1), ("sys.exit()\n", 2)]
)
def test_a_controller_that_exits_fails_the_run(cli, ending, status):
    Path("quits.py").write_text(
        f"import sys, netsim\nclass Quits(netsim.Controller):\n    controls = ('radio',)\n{ending}"
    )
    outcome = cli("run", "crn", "-c", "quits.py:Quits")
    assert (outcome.status, "SystemExit" in outcome.err) == (status, True)


def test_on_torch_a_controller_cannot_change_the_world_through_its_observation():
    def vandal(obs):
        each_array(lambda values: values.copy_(values * 0 + 500 if values.is_floating_point() else values), obs)
        return {}

    plain, spoilt = (play("irs-uav", Scripted(("flight",), act), SMALL, device="cpu") for act in (lambda _: {}, vandal))
    for name in ("uavs/position_m", "users/position_m", "users/rate_bps"):
        assert (plain[name] == spoilt[name]).all()


def test_a_scenario_s_wmmse_keeps_the_surface_when_rzf_takes_the_radio():
    settings = SMALL | {"control.controller": "wmmse"}
    assert netsim.run("irs-uav", "rzf", overrides=settings, record="none").summary["sum_rate_bps"] > 0


@pytest.mark.parametrize("link", [{"delay_s": 2}, {"loss": 0.7}, {"jitter_s": 2.5}])
def test_a_primary_station_owes_nothing_until_a_command_could_have_arrived(link):
    settings = {"commands": link, "time.duration_s": 12}
    for episode in range(4):
        served, neglected = (play("crn", one, settings, episodes=[episode]) for one in ("greedy", Scripted(("radio",))))
        on_air = (served["radio/schedule"][0, :, 0] >= 0).any((1, 2))
        assert served["primary/violations"].sum() == 0
        assert neglected["primary/violations"][0].tolist() == (4 * on_air).tolist()


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda obs: setattr(obs.users.channel, "taps", 0), "FrozenInstanceError"),
        (lambda obs: obs.network.propagation.response.fill(0), "read-only"),
        (lambda obs: obs.network.stations.antenna_mask.fill(0), "read-only"),
        (lambda obs: obs.channels(np.ones((2, 3))), r"expected \[..., 1, 6\]"),
        (lambda obs: obs.users.channel.effective(np.ones((1, 70))), r"expected \[..., 1, 6\]"),
        (lambda obs: obs.users.channel.effective(None, np.array([9])), "IndexError"),
    ],
)
def test_a_controller_cannot_spoil_or_overrun_the_engine_s_arrays(misuse, message):
    with pytest.raises(netsim.RunError, match=message):
        netsim.run("irs-uav", Scripted(("flight",), misuse), overrides=SMALL, record="none")

"""STAR, active and users' own surfaces in the engine."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from support import EXAMPLES, SMALL, Scripted, airs, network, one_link, play

import netsim
from netsim.physics.arrays import cis, like, namespace

STAR = EXAMPLES / "surfaces" / "star.yaml"
ACTIVE = {"model": "active", "max_power_dbm": 10, "noise_dbm": -70, "amplifier_efficiency": 0.5}
OWN = """
import netsim

class Both(netsim.SurfaceModel):
    sides, max_gain, max_power_w = 2, 100.0, 0.01
    def noise_w(self, thermal_w):
        return 10 * thermal_w

class Three(netsim.SurfaceModel):
    sides = 3

class Short(netsim.SurfaceModel):
    def response(self, coefficients):
        return coefficients[..., 1:]

class Stranger:
    pass
"""


def sends(coefficients, beam=0.5):
    def decide(obs):
        schedule = 0 * obs.issued.schedule + np.arange(obs.network.layers)
        return {
            "coefficients": 0 * obs.issued.coefficients + coefficients,
            "schedule": schedule,
            "beams": 0 * obs.issued.beams + beam,
        }

    return Scripted(("surface", "radio"), decide)


def arrays(mode, **gains):
    """One antenna of 1 W, two elements, a secondary user, a primary one and a listener; every gain is given."""
    np.savez("h.npz", **{name: np.array(gain, complex) for name, gain in gains.items()})
    axes = {"direct": {"axes": "SU"}, "incident": {"axes": "SN"}, "reflected": {"axes": "UN"}}
    return {
        "time": {"slot_s": 1, "duration_s": 2},
        "spectrum": {"carrier_hz": 1e9, "bandwidth_hz": 1, "subchannels": 1},
        "stations": {"bs": {"max_power_dbm": 30}, "pbs": {"role": "primary", "policy": "matched", "max_power_dbm": 30}},
        "surfaces": {"irs": {"elements": 2, "mode": mode, "element_power_w": 0.1}},
        "users": {
            "su": {"station": "bs", "count": 1, "noise_dbm": -90},
            "pu": {"station": "pbs", "count": 1, "noise_dbm": -90, "protection": {"max_interference_dbm": -80}},
            "eve": {"role": "listener", "count": 1, "noise_dbm": -90},
        },
        "channels": {"file": {"path": "h.npz", **axes}},
    }


GAINS = {
    "direct": [[0, 0, 0], [0, 1e-4, 0]],
    "incident": [[1e-4, 1e-4], [0, 0]],
    "reflected": [[1e-3, 1e-3], [4e-3, -4e-3], [1e-4, 1e-4]],
}


def test_an_amplifier_s_noise_reaches_everyone():
    """By hand, at a gain of 1e4: 1 µW of noise leaves each element. The primary user hears no signal of it."""
    controller = sends(100, beam=1)
    run = play(arrays(ACTIVE, **GAINS), controller)
    noise_w = [2e-12, 32e-12, 2e-14]
    assert run["users/amplifier_noise_w"][0, 1, :, 0] == pytest.approx(noise_w, rel=1e-5)
    assert controller.seen[1].users.amplifier_noise_w[0, :, 0] == pytest.approx(noise_w, rel=1e-5)
    assert run["radio/sinr"][0, 1].ravel() == pytest.approx([4e-10 / 3e-12, 1e-8 / 33e-12], rel=1e-5)
    assert run["radio/secondary_interference_w"][0, 1, 1].item() == pytest.approx(32e-12, rel=1e-5)
    assert run.summary["pu_violation_rate"] == 1
    assert run["users/secrecy_bps"][0, 1, 0] == pytest.approx(np.log2((1 + 400 / 3) / (1 + 4 / 1.02)), rel=1e-5)
    assert run["surfaces/radiated_w"][0, 1, 0] == pytest.approx(2.02e-4, rel=1e-5)
    assert run.summary["surface_energy_j"] == pytest.approx(2 * (0.2 + 4.04e-4))
    assert run.summary["total_energy_j"] == pytest.approx(2 + run.summary["surface_energy_j"])
    assert run.summary["cuts"] == 0


def test_a_budget_covers_signal_and_noise():
    run = play(arrays(ACTIVE, **GAINS), sends([900, 900j], beam=1))
    assert run["surfaces/coefficients"][0, 1, 0] == pytest.approx(np.array([1, 1j]) * (0.01 / 2.02e-8) ** 0.5, rel=1e-5)
    assert run["surfaces/radiated_w"][0, 1, 0] == pytest.approx(0.01)
    assert run.summary["cuts"] == 2
    capped = play(arrays(ACTIVE | {"max_gain_db": 20}, **GAINS), sends([900, 5], beam=1))
    assert capped["surfaces/coefficients"][0, 1, 0] == pytest.approx([10, 5])
    assert capped.summary["cuts"] == 2


def test_a_uav_s_battery_pays_for_its_amplifiers():
    mode = {"model": "active", "max_power_dbm": 40, "amplifier_efficiency": 0.01}
    steady = Scripted(("flight",))
    passive, active = (
        play("irs-uav", [steady, sends(1000, 0.1)], SMALL | {"uavs.uav.battery_j": 2500, "surfaces.irs.mode": one})
        for one in ("passive", mode)
    )
    assert active["surfaces/consumed_w"][0, 0, 0] == pytest.approx(1000)
    assert (passive.summary["duration_s"], active.summary["duration_s"]) == (6, 2)


@pytest.mark.parametrize(
    ("protocol", "applied"), [("energy-splitting", [0.6, 0.3, 0.8j, 0.1]), ("mode-switching", [0, 0.3, 1j, 0])]
)
def test_a_star_cuts_each_element_s_pair(protocol, applied):
    settings = {"surfaces.window.elements": 2, "surfaces.window.mode.protocol": protocol, "time.duration_s": 0.001}
    run = play(STAR, sends([3, 0.3, 4j, 0.1], 0.1), settings)
    assert run["surfaces/coefficients"].ravel() == pytest.approx(applied, abs=1e-6)
    assert run.summary["cuts"] == 1
    assert play(STAR, sends(applied, 0.1), settings).summary["cuts"] == 0
    idle = play(STAR, Scripted(("surface", "radio")), settings)
    assert idle["surfaces/coefficients"].ravel().tolist() == [1, 1, 0, 0]


def test_a_star_s_back_mirrors_a_passive_front():
    """Beside a larger passive surface, so that the STAR is padded."""

    def channels(mode, y_m, coefficients):
        walls = {"a": {"position_m": [50, 20, 3], "normal": [0, -1, 0], "elements": 2, "mode": mode}}
        walls["b"] = walls["a"] | {"mode": "passive", "elements": 5}
        settings = {"surfaces": walls, "users.ue.positions_m": [[60, y_m]], "precision": "double"}
        channel = airs(one_link(), settings)[0].channel
        return channel.effective(np.array([[coefficients, [0] * 5]])) - channel.effective()

    front = channels("passive", 10, [1, 1j, 0, 0, 0])
    assert abs(front) > 0
    assert channels("star", 10, [1, 1j, 7, 7, 7]) == pytest.approx(front, rel=1e-6, abs=0)
    assert channels("star", 30, [7, 7, 1, 1j, 7]) == pytest.approx(front, rel=1e-6, abs=0)


def test_both_sides_share_one_hop_and_reports_keep_to_a_side():
    watcher = sends(0.5, 0.1)
    play(STAR, watcher, {"csi.error_db": -5, "time.duration_s": 0.001})
    channel = watcher.seen[0].users.channel
    assert (channel.incident[..., :64, :] == channel.incident[..., 64:, :]).all()
    assert (channel.onward()[0, :, 0, 0] != 0).tolist() == [[True] * 64 + [False] * 64, [False] * 64 + [True] * 64]


def test_arrays_or_the_scenario_say_who_is_behind():
    setting, gains = sends([0.6, 0.6, 0.8, -0.8], 1), GAINS | {"reflected": [[1e-3, -2e-3], [1e-3, 1e-3], [0, 0]]}
    with pytest.raises(netsim.InputError, match=r"channels\.file\.behind"):
        network(arrays("star", **gains))
    with pytest.raises(netsim.InputError, match="no group or user named 'who'"):
        network(arrays("star", **gains), {"channels.file.behind.irs": ["who"]})
    stated = play(arrays("star", **gains), setting, {"channels.file.behind.irs": ["su", "eve.0"]})
    gains["reflected"] = [[0, 0, 1e-3, -2e-3], [1e-3, 1e-3, 0, 0], [0] * 4]
    for run in (stated, play(arrays("star", **gains), setting)):
        assert run["radio/sinr"][0, 0, 0].item() == pytest.approx(2.4e-7**2 / 1e-12, rel=1e-5)
        assert run["radio/secondary_interference_w"][0, 0, 1].item() == pytest.approx(1.2e-7**2, rel=1e-5, abs=0)


@pytest.mark.parametrize("mode", ["passive", ACTIVE])
def test_a_surface_with_one_side_misses_those_behind_it(mode):
    setting, gains = sends([1, -1]), GAINS | {"reflected": [[1e-3, -2e-3], [1e-3, 3e-3], [0, 0]]}
    with pytest.raises(netsim.InputError, match="no surface named 'wall'; the scenario has irs"):
        network(arrays(mode, **gains), {"channels.file.behind.wall": ["su"]})
    in_front = play(arrays(mode, **gains), setting)
    stated = play(arrays(mode, **gains), setting, {"channels.file.behind.irs": ["su"]})
    gains["reflected"][0] = [0, 0]
    zeroed = play(arrays(mode, **gains), setting)
    assert (stated["radio/sinr"] == zeroed["radio/sinr"]).all()
    assert stated["radio/sinr"][0, 0, 0].item() < in_front["radio/sinr"][0, 0, 0].item()


def test_own_models_act_replay_and_are_checked(cli):
    Path("own.py").write_text(OWN)
    diodes = {"model": f"{EXAMPLES}/models.py:Diodes", "loss_db": 20}
    run = play(arrays(diodes, **GAINS), sends([1, -1]))
    assert run["surfaces/coefficients"][0, 0, 0] == pytest.approx([0.1, -0.1])
    assert (run.summary["cuts"], run.summary["surface_energy_j"]) == (0, pytest.approx(2 * 0.212))

    assert (
        cli(
            "run", STAR, "--set", "surfaces.window.mode=own.py:Both", "--set", "time.duration_s=0.002", "-o", "t.h5"
        ).status
        == 0
    )
    assert "--model own.py" in cli("replay", "t.h5", "--verify").err
    assert cli("replay", "t.h5", "--verify", "--model", "own.py").status == 0
    for name, words in {"Three": "sides must be 1 or 2", "Stranger": "not a subclass of netsim.SurfaceModel"}.items():
        with pytest.raises(netsim.InputError, match=words):
            network(STAR, {"surfaces.window.mode": f"own.py:{name}"})
    with pytest.raises(netsim.RunError, match="Short must give an array of shape"):
        play(STAR, "greedy", {"surfaces.window.mode": "own.py:Short"})


def test_a_model_s_own_option_may_be_called_mode():
    scenario = netsim.load_scenario(one_link(path_loss={"model": "mine.py:Mine", "mode": "fast"}))
    assert scenario.channels.ground_ground.path_loss.mode == "fast"


@pytest.mark.parametrize(
    ("mode", "amplitude"),
    [
        ("star", 0.9),
        ({"model": "star", "protocol": "mode-switching"}, 0.7),
        (ACTIVE, 3),
        (ACTIVE, 600),
        ("own.py:Both", 5),
    ],
)
def test_gradients_reach_the_coefficients(mode, amplitude):
    Path("own.py").write_text(OWN)
    settings = {"surfaces.window.mode": mode, "surfaces.window.elements": 4, "time.duration_s": 0.002}
    settings |= {"precision": "double", "users.eve": {"role": "listener", "positions_m": [[1, 9]]}}
    settings["surfaces.window.element.gain_dbi"] = 25
    laid_out = network(STAR, settings)

    def total(parameters, device):
        def decide(obs):
            coefficients = amplitude * parameters[0] * cis(parameters[1])
            beams = like(np.arange(8).reshape(2, 4) / 20, parameters) + 0 * obs.issued.beams
            return {
                "coefficients": coefficients + 0 * obs.issued.coefficients,
                "beams": beams,
                "schedule": 0 * obs.issued.schedule + like(np.arange(2), parameters),
            }

        summary = play(laid_out, Scripted(("surface", "radio"), decide), device=device).summary
        return namespace(parameters).sum(
            summary["total_energy_efficiency_bit_per_j"] / 1e3 + summary["secrecy_rate_bps"] / 1e3
        )

    point, direction = np.random.default_rng(0).uniform(0.5, 1.2, (2, 2, laid_out.elements))
    parameters = torch.tensor(point, requires_grad=True)
    total(parameters, "cpu").backward()
    for step in (direction * [[1e-6], [0]], direction * [[0], [1e-6]]):
        difference = (total(point + step, None) - total(point - step, None)) / 2
        assert abs(difference) > 1e-9
        assert (parameters.grad.numpy() * step).sum() == pytest.approx(difference, rel=1e-3)


@pytest.mark.parametrize("mode", ["star", "active"])
def test_every_command_takes_them(cli, mode):
    settings = [f"--set={key}={json.dumps(value)}" for key, value in (SMALL | {"surfaces.irs.mode": mode}).items()]
    words = "STAR, by energy splitting" if mode == "star" else "a budget of 10 dBm"
    assert words in cli("check", "irs-uav", *settings).out
    Path("loud.py").write_text(
        "import netsim\nclass Loud(netsim.Controller):\n    controls = ('surface',)\n"
        "    def act(self, obs):\n        return netsim.Action(coefficients=0 * obs.issued.coefficients + 300j)\n"
    )
    assert json.loads(cli("run", "irs-uav", "-c", "loud.py:Loud", *settings, "-o", "t.h5", "--json").out)["cuts"] >= 6
    assert words in cli("inspect", "t.h5").out
    assert cli("replay", "t.h5", "--verify").status == 0
    assert cli("plot", "t.h5", "-o", "t.png").status == 0
    assert cli("export", "t.h5", "-o", "t.mat").status == 0
    for controller in ("ao", "mpc"):
        refusal = cli("run", "irs-uav", "-c", controller, *settings)
        assert refusal.status == 2
        assert "only for passive surfaces" in refusal.err


def test_a_commented_copy_keeps_a_short_mode_that_a_child_changes(cli):
    Path("child.yaml").write_text(f"extends: {STAR}\nsurfaces:\n  window:\n    mode: {{protocol: mode-switching}}\n")
    assert cli("init", "child.yaml", "-o", "copy.yaml").status == 0
    assert netsim.load_scenario("copy.yaml").surfaces["window"].mode.switches

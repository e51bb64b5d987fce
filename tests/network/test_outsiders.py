"""Listeners, jammers and the link model."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from support import EXAMPLES, SMALL, Scripted, one_link, play, radio

import netsim

UNIT_GAIN = {"exponent": 0, "reference_loss_db": 0}
EVE = {"role": "listener", "count": 2, "area_m": {"x": [0, 400], "y": [0, 300]}, "mobility": {"model": "random-walk"}}
JAM = {"role": "jammer", "position_m": [200, 250, 10], "max_power_dbm": 20, "antennas": 6}
RICH = SMALL | {
    "channels.air_ground": {"fading": "jakes", "shadowing_db": 4},
    "channels.overrides.hop": {"between": ["pbs", "irs"], "rician_k_db": 3, "shadowing_db": 2},
    "csi": {"loss": 0.3, "error_db": -15},
    "commands.loss": 0.3,
    "users.su.traffic": {"model": "poisson", "rate_bps": 1e6},
    "users.pu.activity": {"mean_on_s": 2, "mean_off_s": 2},
}


def with_first(scenario, **added):
    """Listed first, which moves everyone else along."""
    data = scenario.model_dump(mode="json", exclude_none=True)
    data["users"] = {name: one for name, one in added.items() if one["role"] == "listener"} | data["users"]
    data["stations"] = {name: one for name, one in added.items() if one["role"] == "jammer"} | data["stations"]
    for name, one in added.items():  # with taps and a kind of fading that nobody else has
        ends = [name, "pbs" if one["role"] == "listener" else "su"]
        data["channels"]["overrides"][name] = {"between": ends, "fading": "fixed", "taps": {"profile": "tdl-a"}}
    return data


def world(scenario, device=None):
    """What the usual users drew, and which of their messages got through."""
    watcher = Scripted(("flight", "surface", "radio"), lambda obs: {"acceleration_mps2": obs.uavs.position_m * 0 + 1})
    run = play(scenario, watcher, batch=2, device=device)
    network = watcher.setup.network
    users, stations = np.flatnonzero(~network.users.listener), np.flatnonzero(~network.stations.jammer)
    reported = np.array([np.asarray(obs.channels())[:, stations][:, :, users, :, :4] for obs in watcher.seen])
    return reported, *(
        np.asarray(run[name])[:, :, users] for name in ("users/position_m", "users/active", "traffic/queue_bits")
    )


@pytest.mark.parametrize(
    ("added", "device"), [({"eve": EVE}, None), ({"jam": JAM}, None), ({"eve": EVE, "jam": JAM}, "cpu")]
)
def test_adding_one_leaves_every_other_draw(added, device):
    scenario = netsim.load_scenario(
        "irs-uav", RICH | {"users.pu.activity": None, "users.su.activity": RICH["users.pu.activity"]}
    )
    for before, after in zip(world(scenario), world(with_first(scenario, **added), device), strict=True):
        np.testing.assert_allclose(after, before, rtol=2e-3, atol=1e-9)


def test_a_second_outsider_leaves_the_first_one_s_draws():
    idle = Scripted(("flight", "surface", "radio"))

    def heard(**added):
        result = netsim.run(with_first(netsim.load_scenario("irs-uav", SMALL), **added), idle, record="channels")
        with netsim.open_trace(result.trace) as trace:
            return trace["channels/effective"].sel(station=["pbs", "sbs"], user="eve.1").values[..., :4]

    np.testing.assert_allclose(heard(spy=EVE, jam=JAM, eve=EVE), heard(eve=EVE), rtol=2e-3, atol=1e-9)


def unit_link(**keys):
    return (
        one_link(path_loss=UNIT_GAIN)
        | {"users": {"ue": {"station": "bs", "positions_m": [[9, 0]], "noise_dbm": 0}}}
        | keys
    )


def test_secrecy_is_the_rate_less_the_best_listener_s():
    listeners = {
        f"users.eve{noise}": {"role": "listener", "positions_m": [[5, 5]], "noise_dbm": noise} for noise in (10, 20)
    }
    summary = netsim.run(unit_link(), overrides=listeners).summary
    assert summary["secrecy_rate_bps"] == pytest.approx(1e6 * np.log2(1001 / 101), rel=1e-4)
    assert (summary["fairness"], summary["min_rate_bps"]) == pytest.approx((1, summary["sum_rate_bps"]))
    assert netsim.run(unit_link(), overrides=listeners | {"users.eve10.noise_dbm": -3}).summary["secrecy_rate_bps"] == 0


def test_a_jammer_radiates_steadily_or_as_commanded_within_its_power():
    jam = {"stations.jam": {"role": "jammer", "position_m": [0, 9, 2], "max_power_dbm": 20}}
    assert play(unit_link(), "greedy", jam)["radio/sinr"][0, :, 0].ravel() == pytest.approx([1 / 0.101] * 6, rel=1e-4)
    jamming = Scripted(("radio",), lambda obs: radio(0, obs.slot / 10)(obs))
    jamming.devices = ("jam",)
    result = netsim.run(unit_link(), ["random,power=full", jamming], overrides=jam)
    with netsim.open_trace(result.trace) as trace:
        expected = 1 / (0.001 + np.minimum((np.arange(6) / 10) ** 2, 0.1))
        assert trace.read("radio/sinr")[0, :, 0].ravel() == pytest.approx(expected, rel=1e-4)
    assert netsim.replay(result.trace, verify=True).summary["cuts"] == 2


def test_the_examples(cli, capsys):
    runpy.run_path(str(EXAMPLES / "secrecy.py"))
    ignoring, nulling = (float(line.split()[-2]) for line in capsys.readouterr().out.splitlines())
    assert nulling > 2 * ignoring

    settings = {"time.duration_s": 3, "stations.jam": JAM | {"antennas": 1, "max_power_dbm": 0}}
    steady = play("crn", None, settings)["users/rate_bps"]
    reactive = play("crn", f"{EXAMPLES}/jammer.py:Reactive,devices=jam,victim=su1.0", settings)["users/rate_bps"]
    assert (reactive[..., 4] < steady[..., 4]).all()
    assert (reactive[..., 5:] > steady[..., 5:]).all()


@pytest.mark.parametrize(
    ("link", "efficiency"),
    [
        ({"gap_db": 10}, np.log2(101)),
        ({"max_sinr_db": 20}, np.log2(101)),
        ({"min_sinr_db": 30.1}, 0),
        ({"min_sinr_db": 29.9}, np.log2(1001)),
    ],
)
def test_gap_threshold_and_cap(link, efficiency):
    run = play(unit_link(link=link), Scripted(("radio",), radio(0, 1)))
    assert run["users/rate_bps"].ravel() == pytest.approx([1e6 * efficiency] * 6, rel=1e-5)


def test_a_link_model_of_your_own():
    Path("mine.py").write_text(
        "import netsim\nclass Steps(netsim.LinkModel):\n"
        "    def spectral_efficiency(self, sinr):\n        return 2.0 * (sinr > 10)\n"
    )
    result = netsim.run(unit_link(), Scripted(("radio",), radio(0, 1)), overrides={"link": {"model": "mine.py:Steps"}})
    assert netsim.replay(result.trace, verify=True, models=["mine.py"]).summary["sum_rate_bps"] == 2e6


@pytest.mark.parametrize(
    ("method", "said"), [("spectral_efficiency", "must give 0 bit/s/Hz"), ("rate", "must define spectral_efficiency")]
)
def test_a_faulty_link_model_is_named(cli, method, said):
    Path("table.py").write_text(
        f"import netsim\nclass Table(netsim.LinkModel):\n    def {method}(self, sinr):\n        return sinr + 0.15\n"
    )
    outcome = cli("check", "crn", "--set", "link.model=table.py:Table")
    assert outcome.status and f"Table {said}" in " ".join(outcome.err.split())


@pytest.mark.parametrize("device", [None, "cpu"])
@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_sic_gives_two_user_noma_s_closed_form(order, device):
    far = {"station": "bs", "positions_m": [[90, 0]], "noise_dbm": 15}
    settings = {"users.far": far, "stations.bs.layers": 2, "link.sic": True, "precision": "double"}
    share = torch.tensor(0.2, dtype=float, requires_grad=True)

    def decide(obs):
        beams = torch.stack([share, 1 - share])[order].sqrt().reshape(1, 1, 1, 2, 1) + 0j
        return {"schedule": np.reshape(order, (1, 1, 1, 2)), "beams": beams}

    rate = play(unit_link(), Scripted(("radio",), decide), settings, device=device)["users/rate_bps"][0, 0] / 1e6
    near_snr, far_snr = 1e3, 10**1.5
    assert rate.tolist() == pytest.approx(
        [np.log2(1 + 0.2 * near_snr), np.log2(1 + 0.8 * far_snr / (1 + 0.2 * far_snr))]
    )
    if device:
        (slope,) = torch.autograd.grad(rate.sum(), share)
        assert slope.item() == pytest.approx((near_snr / 201 - far_snr / (1 + 0.2 * far_snr)) / np.log(2))


def test_sic_never_lowers_a_rate():
    plain, cancelled = (
        play("mu-miso", "rzf", {"time.duration_s": 0.003, "link.sic": sic})["radio/sinr"] for sic in (False, True)
    )
    assert (cancelled >= plain * (1 - 1e-4)).all()

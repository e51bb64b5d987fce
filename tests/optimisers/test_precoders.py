import subprocess
import sys

import numpy as np
import pytest
from scipy.optimize import brentq

import netsim
from netsim.physics.beams import limited_gain_w
from netsim_agents.optimisers.rzf import Rzf
from netsim_agents.optimisers.wmmse import Wmmse

ONE_SLOT = {"time.duration_s": 1e-3}
NARROW = ONE_SLOT | {"spectrum.subchannels": 8, "stations.bs.max_power_dbm": 39.0309}
HOVER = {"time.duration_s": 1, "uavs.uav.destination_m": None, "spectrum.subchannels": 16}
BOTH = pytest.mark.parametrize("name", ["rzf", "wmmse"])


def play(scenario, controller, overrides, batch=3, device=None):
    return netsim.rollout(scenario, controller, batch=batch, device=device, overrides=overrides, training=False)


def watched(kind, **options):
    class Watched(kind):
        def act(self, obs):
            self.obs, self.channels = obs, obs.channels().astype(complex)
            return super().act(obs)

    return Watched(**options)


def mean_rate(scenario, controller, overrides):
    summary = play(scenario, controller, overrides).summary
    assert not summary["cuts"].any()
    assert not np.any(summary.get("pu_violation_rate", 0))
    return summary["sum_rate_bps"].mean()


def pairs(count):
    """Every link is CN(0, 1), power is at most 1 W, noise is 1 W, and the band is 1 kHz."""
    loss = {"model": "log-distance", "exponent": 0, "reference_loss_db": 0}
    return {
        "time": {"slot_s": 1, "duration_s": 20},
        "spectrum": {"carrier_hz": 2e9, "bandwidth_hz": 1e3, "subchannels": 1},
        "stations": {f"s{i}": {"position_m": [i, 0, 10], "max_power_dbm": 30} for i in range(count)},
        "users": {f"u{i}": {"station": f"s{i}", "positions_m": [[i, 50]], "noise_dbm": 30} for i in range(count)},
        "channels": {"ground_ground": {"path_loss": loss, "fading": "redrawn"}},
    }


@pytest.mark.parametrize(("name", "count", "expected"), [("wmmse", 10, 2.83), ("wmmse", 20, 3.65), ("rzf", 10, 1.43)])
def test_power_control_matches_learning_to_optimize(name, count, expected):
    """The set-up of Sun et al. (2018), computed separately. With one antenna, rzf is their full-power baseline."""
    result = netsim.run(pairs(count), name, episodes=250, batch=250, record="none")
    assert result.summary["sum_rate_bps"] / 1e3 == pytest.approx(expected, rel=0.02)


def textbook_wmmse(gain, iterations):
    """Mean bit/s/Hz from full power, by the scalar updates of Sun et al. `gain` [T, from, to] is over the noise."""
    direct, v = np.sqrt(gain.diagonal(0, 1, 2)), np.ones(gain.shape[:2])
    for _ in range(iterations + 1):
        u = direct * v / (np.einsum("tij,ti->tj", gain, v**2) + 1)
        w = 1 / (1 - u * direct * v)
        v = np.minimum(w * u * direct / np.einsum("tij,tj->ti", gain, w * u**2), 1)
    return np.log2(w).sum(1).mean()


@pytest.mark.parametrize("iterations", [100, 1000])
@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize(
    ("name", "limit"), [("wmmse", "max_power_dbm"), ("wmmse", "max_link_power_dbm"), ("fp", "max_power_dbm")]
)
def test_at_high_snr_they_go_as_far_as_the_textbook_iteration(name, limit, count, iterations, tmp_path):
    """Near 50 dB, where the rate can stand almost still for many steps and then climb."""
    rng, shape = np.random.default_rng(5), (100, count, count)
    gain = 10 ** (rng.uniform(3, 5, shape) + 1.2 * np.eye(count)) * rng.exponential(size=shape)
    np.savez(tmp_path / "pairs.npz", direct=np.sqrt(gain)[..., None, None] + 0j)
    scenario = pairs(count) | {"stations": {f"s{i}": {"position_m": [i, 0, 10], limit: 30} for i in range(count)}}
    scenario |= {"time": {"slot_s": 1, "duration_s": 100}, "channels": {"file": str(tmp_path / "pairs.npz")}}
    result = netsim.run(scenario, name if iterations == 100 else f"{name},iterations={iterations}", record="none")
    share = 0.98 if name == "fp" else 0.999  # fp takes other steps
    assert result.summary["sum_rate_bps"] / 1e3 > share * textbook_wmmse(gain, iterations)


@pytest.mark.parametrize("regularisation", [1, 10])
def test_rzf_beams_match_a_direct_solve(regularisation):
    controller = watched(Rzf, regularisation=regularisation)
    beams = play("mu-miso", controller, ONE_SLOT)["radio/beams"][:, 0, 0]
    h = controller.channels[:, 0].swapaxes(1, 2)
    expected = np.linalg.solve(h.conj().mT @ h + 0.04 * regularisation * np.eye(4), h.conj().mT).mT
    assert beams == pytest.approx(0.5 * expected / np.linalg.norm(expected, axis=-1, keepdims=True), abs=2e-4)


def test_zero_forcing_has_the_sinr_of_its_closed_form():
    """With 8 antennas and 4 users in Rayleigh fading, a beam's gain is Gamma(5): a mean SINR of 5 x 25."""
    out = play("mu-miso", "rzf,regularisation=0", ONE_SLOT | {"stations.bs.antennas": 8}, batch=100)
    assert out["radio/sinr"].mean() == pytest.approx(125, rel=0.03)


def test_rzf_stays_finite_when_channels_are_parallel():
    same = {"users.ue.area_m": {"x": [5, 5], "y": [50, 50]}, "channels.ground_ground.fading": "none"}
    out = play("mu-miso", "rzf,regularisation=0", NARROW | same | {"users.ue.noise_dbm": -100})
    assert (out["radio/sinr"] > 0).all()


def test_rzf_does_not_import_torch():
    code = "import netsim, sys; netsim.run('mu-miso', record='none'); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_wmmse_fills_water_for_one_user():
    controller = watched(Wmmse, tolerance=1e-9, iterations=500)
    out = play("mu-miso", controller, NARROW | {"users.ue.count": 1, "users.ue.noise_dbm": 42}, batch=1)
    floor_w = 10**1.2 / (abs(controller.channels[0, 0, 0]) ** 2).sum(-1)
    level_w = brentq(lambda level: np.maximum(level - floor_w, 0).sum() - 8, 0, 1e3)
    assert level_w < floor_w.max()  # some subchannel stays dry
    expected = np.log2(np.maximum(level_w / floor_w, 1)).sum() * 10e6 / 8
    assert out.summary["sum_rate_bps"][0] == pytest.approx(expected, rel=1e-4)


def test_wmmse_reaches_the_closed_form_beam_under_an_interference_limit():
    controller = watched(Wmmse, tolerance=1e-8)
    alone = {"spectrum.subchannels": 1, "users.su.count": 1, "users.pu.count": 1, "surfaces.irs": None}
    out = play("irs-uav", controller, HOVER | alone)
    users = controller.setup.network.users
    su, pu, sbs = users.groups["su"].start, users.groups["pu"].start, controller.setup.stations[0]
    signal_w = limited_gain_w(controller.channels[:, sbs, su, 0], controller.channels[:, sbs, pu, 0], 1.0, 1e-12)
    sinr = signal_w / (users.noise_w[su] + controller.obs.users.interference_w[:, su, 0])
    assert out.summary["sum_rate_bps"] == pytest.approx(10e6 * np.log2(1 + sinr), rel=1e-3)
    assert not out.summary["pu_violation_rate"].any()


def test_wmmse_beats_rzf():
    assert mean_rate("mu-miso", "wmmse", NARROW) > 1.03 * mean_rate("mu-miso", "rzf", NARROW)


@pytest.mark.parametrize("hardware", [{}, {"surfaces.irs.phase_bits": 2}])
def test_optimised_phases_beat_co_phasing_for_one_user(hardware):
    changes = HOVER | hardware | {"stations.sbs.layers": 3}
    assert mean_rate("irs-uav", "wmmse", changes) > 1.02 * mean_rate("irs-uav", "wmmse,surface_steps=0", changes)


def test_wmmse_coordinates_stations_that_rzf_does_not():
    smooth = {f"stations.{name}": {"power_levels_dbm": [], "max_power_dbm": 30} for name in ("west", "east")}
    changes = HOVER | smooth | {"uavs.uav2.destination_m": None}
    assert mean_rate("two-uavs", "wmmse", changes) > 1.1 * mean_rate("two-uavs", "rzf", changes)


@BOTH
def test_a_weight_raises_a_users_rate(name):
    vip = {"station": "bs", "positions_m": [[0, 100]], "noise_dbm": 10}
    plain, favoured = (
        play("mu-miso", name, NARROW | {"users.ue.count": 3, "users.vip": vip | {"weight": weight}})["users/rate_bps"]
        for weight in (1, 5)
    )
    assert (favoured[..., 3] > 1.05 * plain[..., 3]).all()


@BOTH
@pytest.mark.parametrize("count", [4, 7])
def test_inactive_users_get_nothing_and_the_rest_get_all_the_power(name, count):
    controller = watched({"rzf": Rzf, "wmmse": Wmmse}[name])
    changes = {"users.ue.count": count, "users.ue.activity": {"mean_on_s": 1, "mean_off_s": 2}}
    out = play("mu-miso", controller, NARROW | changes, batch=30)
    active = controller.obs.users.active
    assert 0 < active.any(1).sum() < 30
    for on, schedule in zip(active, out["radio/schedule"], strict=True):
        assert on[schedule[schedule >= 0]].all()
    power_w = (abs(out["radio/beams"]) ** 2).reshape(30, -1).sum(1)
    assert power_w == pytest.approx(8 * active.any(1), rel=1e-4)


@BOTH
def test_more_users_give_more_rate_and_block_limits_are_kept(name):
    few, many = (mean_rate("mu-miso", name, NARROW | {"users.ue.count": count}) for count in (4, 12))
    assert many > 1.1 * few
    assert 0 < mean_rate("mu-miso", name, NARROW | {"users.ue.count": 12, "users.ue.max_subchannels": 2}) < many


@BOTH
def test_a_commanded_primary_station_is_served_and_protected(name):
    smooth = {f"stations.{s}": {"power_levels_dbm": [], "max_power_dbm": 30} for s in ("pbs", "sbs1", "sbs2")}
    changes = smooth | {"time.duration_s": 2, "stations.sbs1.antennas": 2}
    assert mean_rate("crn-crowded", name, changes) > 0.5 * mean_rate("crn-crowded", "greedy", changes)


@BOTH
def test_late_reports_are_allowed_for(name):
    short = {"time.duration_s": 0.01, "spectrum.subchannels": 16}
    careful, trusting = (play("irs-uav-stale", name + more, short).summary for more in ("", ",margin=false"))
    assert careful["pu_violation_rate"].mean() < 0.01
    assert trusting["pu_violation_rate"].mean() > 0.05
    assert careful["sum_rate_bps"].mean() > 0.85 * trusting["sum_rate_bps"].mean()


@BOTH
@pytest.mark.parametrize(
    ("scenario", "changes"), [("mu-miso", NARROW), ("irs-uav", HOVER | {"stations.sbs.layers": 2})]
)
def test_torch_and_single_runs_agree_with_a_batch(name, scenario, changes):
    batch = play(scenario, name, changes).summary["sum_rate_bps"]
    alone = netsim.run(scenario, name, episodes=3, overrides=changes, record="none").figures["sum_rate_bps"]
    assert alone == pytest.approx(batch, rel=1e-4)
    assert play(scenario, name, changes, device="cpu").summary["sum_rate_bps"].numpy() == pytest.approx(batch, rel=1e-3)


@pytest.mark.parametrize(
    ("scenario", "controller", "reason"),
    [
        ("crn", "rzf", "sbs1 has power_levels_dbm"),
        ("crn", "wmmse", "sbs1 has power_levels_dbm"),
        ("mu-miso", "wmmse,iterations=1.5", "whole number"),
        ("mu-miso", "wmmse,iterations=true", "whole number"),
        ("mu-miso", "rzf,regularisation=-1", "regularisation"),
    ],
)
def test_they_say_why_they_do_not_fit(cli, scenario, controller, reason):
    outcome = cli("run", scenario, "-c", controller)
    assert outcome.status == 2
    assert reason in outcome.err


@BOTH
@pytest.mark.parametrize("layers", [1, 2])
def test_a_strong_user_with_a_short_queue_leaves_room_for_weak_ones(name, layers):
    users = {"positions_m": [[0, 30], [0, 60], [90, 0], [-120, 0]], "count": None, "area_m": None, "noise_dbm": -40}
    settings = {
        "time.duration_s": 0.02,
        "stations.bs.layers": layers,
        "channels.ground_ground.path_loss.exponent": 3,
        "users.ue": users | {"traffic": {"model": "poisson", "rate_bps": 2e6}, "queue": {"packet_bits": 500}},
    }
    run = play("mu-miso", name, settings)
    np.testing.assert_allclose(run["traffic/delivered_bits"], run["traffic/queue_bits"], atol=500)
    assert run["traffic/delivered_bits"].mean((0, 1)) == pytest.approx(2000, rel=0.25)


@BOTH
@pytest.mark.parametrize("device", [None, "cpu"])
def test_a_cell_without_news_allows_for_its_neighbours_interference(name, device):
    """Where neighbours drown every stream, nulling between a cell's own streams only loses signal."""
    crowded = {
        "time": {"slot_s": 1, "duration_s": 2},
        "spectrum": {"carrier_hz": 2e9, "bandwidth_hz": 1e6, "subchannels": 2},
        "stations": {"cell": {"layout": {"hex": 7, "spacing_m": 100}, "max_power_dbm": 43, "antennas": 2, "layers": 2}},
        "users": {"ue": {"station": "cell", "count": 14, "area_m": {"x": [-125, 125], "y": [-125, 125]}}},
        "channels": {"ground_ground": {"path_loss": {"exponent": 2}, "fading": "redrawn"}},
        "control": {"view": "local"},
    }
    allowing, nulling = (
        play(crowded, controller, {}, 8, device).summary["sum_rate_bps"].mean()
        for controller in (name, "rzf,regularisation=0")
    )
    assert allowing > 1.15 * nulling

"""`fp`, `wmmse`, `full-power` and `random`, as power control."""

import numpy as np
import pytest
from scipy.optimize import minimize
from support import SMALL, Scripted, one_link, play

import netsim
from netsim.physics.arrays import to_numpy

SHORT = {"time.duration_s": 0.1}
# Seven small cells and fast users, so that handovers come within a few slots.
RUSH = SHORT | {"stations.cell.layout": {"hex": 7, "spacing_m": 100}, "users.ue.count": 12, "time.slot_s": 0.01}
RUSH |= {"users.ue.min_distance_m": 5, "users.ue.mobility.max_speed_mps": 3000, "users.ue.mobility.leg_s": 0.02}


def power_w(run):
    return (abs(to_numpy(run["radio/beams"])) ** 2).sum(-1)


def links_of(run, users):
    """[B, T, U]: how many each user has."""
    return (to_numpy(run["radio/schedule"])[..., None] == np.arange(users)).sum((2, 3, 4))


@pytest.mark.parametrize(
    ("controller", "expected"), [("wmmse", 2.09), ("fp", 1.98), ("full-power", 0.60), ("random", 0.61)]
)
def test_hex_power_matches_nasir_and_guo(controller, expected):
    """The first two are the paper's. Its other two rest on five drops, so these are a separate calculation's."""
    overrides = {"time.duration_s": 0.02}
    run = netsim.run("hex-power", controller, episodes=600, batch=100, overrides=overrides, record="none")
    assert run.summary["sum_rate_bps"] / 40e6 == pytest.approx(expected, rel=0.06)
    assert run.summary["cuts"] == 0


@pytest.mark.parametrize("controller", ["fp", "wmmse"])
@pytest.mark.parametrize("cap_dbm", [-10, -13])
def test_one_link_water_fills_its_subchannels_under_a_cap(controller, cap_dbm):
    scenario = one_link(taps={"count": 4, "spacing_s": 1e-6}, extra_loss_db=22)
    limits = {"stations.bs.max_power_dbm": -8, "stations.bs.max_link_power_dbm": cap_dbm, "spectrum.subchannels": 6}
    spy = Scripted(("radio",))
    play(scenario, spy, limits)
    run = play(scenario, f"{controller},iterations=5000,tolerance=1e-12", limits)
    total_w, cap_w = 10**-3.8, 10 ** (cap_dbm / 10 - 3)
    for slot, obs in enumerate(spy.seen):
        floor_w = obs.network.users.noise_w / abs(obs.channels()[0, 0, 0, :, 0]) ** 2
        levels_w = np.geomspace(1e-6, 1, 200_000)[:, None]
        filled_w = (levels_w - floor_w).clip(0, cap_w)
        best_w = filled_w[abs(filled_w.sum(1) - total_w).argmin()]
        assert np.allclose(power_w(run)[0, slot, 0, :, 0], best_w, 0, 0.01 * cap_w)
    assert run.summary["cuts"] == 0


def underlay():
    """Three far-apart links round a primary user."""
    scenario = one_link(path_loss={"exponent": 3.5}, fading="redrawn")
    limit = {"max_interference_dbm": -105}
    scenario["stations"] = {
        "pbs": {"role": "primary", "policy": "matched", "position_m": [0, 40, 2], "max_power_dbm": 0}
    }
    scenario["users"] = {"pu": {"station": "pbs", "positions_m": [[0, 0]], "protection": limit}}
    for name, (x, y) in {"a": (300, 0), "b": (-250, 100), "c": (0, -400)}.items():
        scenario["stations"][name] = {"position_m": [x, y, 2], "max_link_power_dbm": 25}
        scenario["users"][f"to-{name}"] = {"station": name, "positions_m": [[x + 30, y]], "weight": 1 + (x > 0)}
    return scenario


@pytest.mark.parametrize("controller", ["fp", "wmmse"])
def test_a_primary_user_s_limit_is_shared_as_a_numerical_optimiser_shares_it(controller):
    spy, weight = Scripted(("radio",)), np.array([2, 1, 1])
    play(underlay(), spy)
    run = play(underlay(), f"{controller},iterations=20000,tolerance=1e-10")
    assert run.summary["pu_violation_rate"] == 0 and run.summary["cuts"] == 0
    for slot, obs in enumerate(spy.seen):
        gain = abs(obs.channels()[0, 1:, :, 0, 0].astype(complex)) ** 2
        floor_w = (obs.network.users.noise_w + obs.users.interference_w[0, :, 0])[1:]

        def rate(log_w, gain=gain, floor_w=floor_w):
            heard_w = gain[:, 1:] * np.exp(log_w)[:, None]
            return weight @ np.log2((floor_w + heard_w.sum(0)) / (floor_w + heard_w.sum(0) - heard_w.diagonal()))

        limit = {"type": "ineq", "fun": lambda log_w, gain=gain: 1 - gain[:, 0] @ np.exp(log_w) / 10**-13.5}
        best = minimize(lambda x: -rate(x), np.full(3, -9), bounds=[(-30, np.log(10**-0.5))] * 3, constraints=limit)
        assert weight @ run["users/rate_bps"][0, slot, 1:] / 1e6 == pytest.approx(-best.fun, rel=2e-3)


@pytest.mark.parametrize("controller", ["fp", "full-power"])
@pytest.mark.parametrize("late", [{}, {"csi.delay_s": 1}])
def test_they_protect_primary_users_beside_antennas_and_a_surface(controller, late):
    run = play("irs-uav", controller, SMALL | late | {"stations.sbs.layers": 2}, batch=2)
    assert (run.summary["sum_rate_bps"] > 0).all()
    assert not run.summary["cuts"].any() and not run.summary["pu_violation_rate"].any()


def test_full_power_takes_the_top_level_and_fp_refuses_levels():
    overrides = {"time.duration_s": 3}
    run = play("crn", "full-power", overrides, batch=4)
    assert power_w(run).max() > 0.19 and not run.summary["cuts"].any() and not run.summary["pu_violation_rate"].any()
    with pytest.raises(netsim.InputError, match="needs continuous power"):
        play("crn", "fp", overrides)


@pytest.mark.parametrize(("controller", "device"), [("full-power", None), ("random", None), ("full-power", "cpu")])
def test_every_link_is_served_through_handovers(controller, device):
    run = play("hex-power", controller, RUSH, batch=2, device=device)
    assert run.summary["handovers"].sum() > 5 and not run.summary["cuts"].any()
    assert (links_of(run, 12) == 1).all()
    assert np.allclose(power_w(run)[to_numpy(run["radio/schedule"]) >= 0], 10**0.8) == (controller == "full-power")


@pytest.mark.parametrize("controller", ["fp", "full-power", "random"])
def test_layers_quotas_and_totals_are_kept(controller):
    limits = {"spectrum.subchannels": 3, "users.ue.max_subchannels": 2, "stations.cell.max_power_dbm": 40}
    for layers in (2, "all"):
        run = play("hex-power", controller, RUSH | limits | {"stations.cell.layers": layers}, batch=2)
        assert not run.summary["cuts"].any() and links_of(run, 12).max() == 2


@pytest.mark.parametrize("power", [{}, {"max_link_power_dbm": None, "power_levels_dbm": [10, 20]}])
def test_random_with_one_layer_follows_handovers(power):
    overrides = RUSH | {f"stations.cell.{name}": value for name, value in (power | {"layers": 1}).items()}
    run = play("hex-power", "random", overrides, batch=2)
    has_users = (run["users/serving"][..., None] == np.arange(7)).any(-2)
    assert ((run["radio/schedule"][..., 0, 0] >= 0) == has_users).all() and not run.summary["cuts"].any()


@pytest.mark.parametrize(("scenario", "top_w"), [("mu-miso", 1), ("hex-power", 10**0.8)])
def test_random_s_powers_are_uniform_and_change_no_other_draw(scenario, top_w):
    drawn, full = (play(scenario, name, SHORT, batch=10) for name in ("random", "random,power=full"))
    sent = full["radio/schedule"] >= 0
    share = power_w(drawn)[sent] / top_w
    assert np.allclose(np.quantile(share, [0.1, 0.5, 0.9]), [0.1, 0.5, 0.9], atol=0.04)
    assert (drawn["radio/schedule"] == full["radio/schedule"]).all()
    assert np.allclose(drawn["radio/beams"][sent], full["radio/beams"][sent] * np.sqrt(share)[:, None], atol=1e-4)

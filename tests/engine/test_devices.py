"""Devices enforce their limits, and the figures count what happened."""

import numpy as np
import pytest
from support import SMALL, Scripted, one_link, play, radio

import netsim

THREE = {"spectrum.subchannels": 3}


def powers_w(run):
    return (abs(run["radio/beams"][0, 0]) ** 2).sum(-1).ravel()


def test_power_is_scaled_down_to_the_budget_and_the_cut_is_counted():
    run = play(one_link(), Scripted(("radio",), radio(0, np.array([1, 2, 2j])[:, None, None])), THREE)
    assert powers_w(run) == pytest.approx([1 / 9, 4 / 9, 4 / 9])
    assert run.summary["cuts"] == 6
    assert play(one_link(), Scripted(("radio",), radio(0, 3**-0.5)), THREE).summary["cuts"] == 0


def test_power_is_rounded_down_to_a_level():
    amplitudes = np.sqrt([0.0009, 0.099, 0.1])[:, None, None]
    run = play(
        one_link(), Scripted(("radio",), radio(0, amplitudes)), THREE | {"stations.bs.power_levels_dbm": [20, 0, 10]}
    )
    assert powers_w(run) == pytest.approx([0, 0.01, 0.1])
    assert run["radio/schedule"][0, 0].ravel().tolist() == [-1, 0, 0]


@pytest.mark.parametrize(("most", "held"), [(1, [-1, 0, -1]), (2, [-1, 0, 0])])
def test_a_user_keeps_its_strongest_blocks(most, held):
    amplitudes = np.array([0.1, 0.3, 0.2])[:, None, None]
    run = play(one_link(), Scripted(("radio",), radio(0, amplitudes)), THREE | {"users.ue.max_subchannels": most})
    assert run["radio/schedule"][0, 0].ravel().tolist() == held
    assert (powers_w(run) > 0).tolist() == [user == 0 for user in held]


def test_a_station_serves_only_its_own_users_and_an_unserved_primary_user_is_a_violation():
    run = play("crn", Scripted(("radio",), radio(4, 0.2**0.5)), {"time.duration_s": 2})
    assert [sorted(set(row.ravel())) for row in run["radio/schedule"][0, 0]] == [[-1], [-1, 4], [-1]]
    assert run["primary/transmissions"].tolist() == run["primary/violations"].tolist() == [[4, 4]]


@pytest.mark.parametrize(("excess", "violated"), [(0.5e-4, 0), (2e-4, 1)])
def test_a_violation_is_more_than_a_relative_1e_4_past_the_limit(excess, violated):
    scenario = one_link(path_loss={"exponent": 0, "reference_loss_db": 90})
    scenario["stations"]["pbs"] = {"role": "primary", "position_m": [9, 9, 9], "max_power_dbm": 30, "policy": "matched"}
    scenario["users"]["pu"] = {"station": "pbs", "positions_m": [[5, 5]], "protection": {"max_interference_dbm": -80}}
    sender = Scripted(("radio",), radio(0, np.sqrt(0.01 * (1 + excess))))
    assert play(scenario, sender).summary["pu_violation_rate"] == violated


def test_coefficients_are_cut_rounded_and_may_absorb():
    asked = np.array([0, 0.5j, 3, 2 * np.exp(0.9j), np.exp(0.7j), -1])
    setter = Scripted(("surface",), lambda obs: {"coefficients": asked[None, None]})
    applied = play("irs-uav", setter, SMALL | {"surfaces.irs.phase_bits": 2})["surfaces/coefficients"][0, 0, 0]
    assert applied == pytest.approx([0, 0.5j, 1, 1j, 1, -1], abs=1e-6)


@pytest.mark.parametrize("slot_s", [1, 0.1])
@pytest.mark.parametrize("uav", [{}, {"min_speed_mps": 12}, {"min_speed_mps": 0, "airframe": {"model": "rotary-wing"}}])
def test_a_uav_keeps_its_limits_in_three_dimensions(uav, slot_s):
    rng, limits = np.random.default_rng(0), {"altitude_m": [90, 115], "destination_m": None} | uav
    pushes = rng.normal(size=(12, 20, 1, 3)) * 9
    pilot = Scripted(("flight", "surface", "radio"), lambda obs: {"acceleration_mps2": pushes[obs.slot // 10]})
    run = play(
        "irs-uav", pilot, SMALL | {"uavs.uav": limits, "time": {"slot_s": slot_s, "duration_s": 120 * slot_s}}, batch=20
    )
    height_m, speed_mps = run["uavs/position_m"][..., 2], np.linalg.norm(run["uavs/velocity_mps"], axis=-1)
    assert 90 - 1e-6 <= height_m.min() < 95 < 105 < height_m.max() <= 115 + 1e-6
    assert uav.get("min_speed_mps", 3) - 1e-6 <= speed_mps.min() < speed_mps.max() <= 20 + 1e-6
    assert np.linalg.norm(run["uavs/acceleration_mps2"], axis=-1).max() <= 5 + 1e-6


def test_energy_figures_of_a_straight_run_up():
    settings = SMALL | {
        "stations.sbs": {"amplifier_efficiency": 0.25, "circuit_power_w": 2},
        "surfaces.irs.element_power_w": 0.5,
    }

    def decide(obs):
        return {"acceleration_mps2": [[[0.5, 0, 0]]]} | radio(0, 1)(obs)

    summary = play("irs-uav", Scripted(("flight", "radio"), decide), settings).summary
    speeds_mps = 15 + 0.5 * np.arange(6)
    drag_j, lift_j = 9.26e-4 * (speeds_mps**3).sum(), 2250 * (1 / speeds_mps).sum()
    assert summary["energy_j"] == pytest.approx(drag_j + lift_j * (1 + 0.25 / 9.8**2))
    assert summary["mechanical_energy_j"] == pytest.approx(drag_j + lift_j + 10 / 2 * (18**2 - 15**2))
    assert summary["total_energy_j"] - summary["energy_j"] == pytest.approx(6 * (1 / 0.25 + 2 + 6 * 0.5))
    assert summary["arrival_error_m"] == pytest.approx(np.hypot(speeds_mps.sum() - 80, 20))


def test_a_battery_ends_each_episode_at_its_own_slot():
    settings = SMALL | {"uavs.uav.battery_j": 900, "time.duration_s": 12, "uavs.uav.destination_m": None}
    result = netsim.run("irs-uav", "random", overrides=settings, episodes=6, batch=6)
    alone = netsim.run("irs-uav", "random", overrides=settings, episodes=6, record="none")
    unlimited = play("irs-uav", "random", settings | {"uavs.uav.battery_j": None}, batch=6)
    drawn_j = (unlimited["uavs/power_w"][..., 0] + unlimited["stations/consumed_w"][..., 1]).cumsum(1)
    with netsim.open_trace(result.trace) as trace:
        done = trace.slots_done
        assert done.tolist() == (drawn_j <= 900).sum(1).tolist()
        assert len(set(done)) > 1
        after = slice(done[0], None)
        assert (trace.read("radio/schedule", 0, after) == -1).all()
        assert not trace.read("users/rate_bps", 0, after).any()
        assert trace.messages(0)["slot"].max() == done[0] - 1
    for name in ("energy_j", "sum_rate_bps", "duration_s"):
        np.testing.assert_allclose(result.figures[name], alone.figures[name], rtol=1e-6)
        np.testing.assert_allclose(
            netsim.replay(result.trace, verify=True).figures[name], alone.figures[name], rtol=1e-6
        )

"""Whole-system figures against sizing calculations that were made separately from this code."""

import pytest
from support import Scripted, play

STRAIGHT = {"uavs.uav.start_velocity_mps": [10, 0, 0]}


@pytest.mark.parametrize(
    ("radio", "rate_bps", "bit_per_j"), [("random,power=full", 74e6, 330e3), ("greedy", 151e6, 671e3)]
)
def test_a_straight_flight(radio, rate_bps, bit_per_j):
    summary = play("irs-uav", [Scripted(("flight",)), radio], STRAIGHT, batch=32).summary
    assert summary["sum_rate_bps"].mean() == pytest.approx(rate_bps, rel=0.05)
    assert summary["energy_efficiency_bit_per_j"].mean() == pytest.approx(bit_per_j, rel=0.05)
    assert not summary["pu_violation_rate"].any()


def test_greedy_s_flight():
    summary = play("irs-uav", batch=16).summary
    assert summary["energy_efficiency_bit_per_j"].mean() == pytest.approx(1225e3, rel=0.05)
    assert summary["arrival_error_m"].max() < 5
    assert not summary["cuts"].any()


@pytest.mark.parametrize(("controller", "rate_bps"), [("random", 6.5e6), ("greedy", 13.28e6)])
def test_crn(controller, rate_bps):
    summary = play("crn", controller, {"time.duration_s": 1}, batch=2000).summary
    assert summary["sum_rate_bps"].mean() == pytest.approx(rate_bps, rel=0.05)
    assert not summary["pu_violation_rate"].any()


def test_on_a_long_mission_greedy_stays_with_the_users_until_it_must_leave():
    run = play("irs-uav", None, {"time.duration_s": 100, "spectrum.subchannels": 4}, batch=8)
    off_m = run["uavs/position_m"][:, 15:45, 0, :2] - run["users/position_m"][:, 15:45, :4, :2].mean(2)
    assert (off_m**2).sum(-1).max() ** 0.5 < 2.1 * 20**2 / 2.5  # the width of its turning circle
    assert run.summary["arrival_error_m"].max() < 5

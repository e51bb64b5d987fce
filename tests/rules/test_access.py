"""`overlay` and `myopic`, and the guard beside primary users who never report."""

import numpy as np
import pytest
from scipy import stats
from support import EXAMPLES, agrees, play

import netsim
from netsim.errors import Note
from netsim.study import sweep

SHORT = {"time.duration_s": 4}
FULL_BPS = 24e6 * np.log2(101)  # of `sensing`


def test_liang_s_trade_off_as_one_sweep():
    times_s = [0.005, 0.01416, 0.03]
    swept = sweep(
        "sensing", ["overlay"], "liang", vary={"time.sensing_s": times_s}, episodes=64, batch=64, record="none"
    )
    rates_bps = []
    for sensing_s in times_s:
        rows = swept.at({"time.sensing_s": sensing_s}).rows("overlay")
        # The Gaussian approximation, which the engine does not use.
        false_alarm = stats.norm.sf(1.02**0.5 * stats.norm.isf(0.9) + 0.01 * (6e6 * sensing_s) ** 0.5)
        assert agrees(rows["false_alarm_rate"], false_alarm)
        assert agrees(rows["detection_rate"], 0.9) and agrees(rows["collision_rate"], 0.1)
        assert agrees(rows["sum_rate_bps"] / FULL_BPS, (1 - sensing_s / 0.1) * (0.8 * (1 - false_alarm) + 0.2 * 0.1))
        rates_bps.append(rows["sum_rate_bps"].mean())
    assert np.argmax(rates_bps) == 1


@pytest.mark.parametrize(("fusion", "missed"), [("or", 0.3**3), ("majority", 0.216), ("and", 1 - 0.7**3)])
def test_fusion_of_three_detectors_is_binomial(fusion, missed):
    three = {"users.su.count": 3, "users.su.sensing.detection": 0.7, "users.pu.activity": None}
    assert agrees(play("sensing", f"overlay,fusion={fusion}", SHORT | three, 64).summary["collision_rate"], missed)


def test_a_lost_report_leaves_the_band_unused_unless_old_results_count():
    def sending(controller):
        lossy = {"csi.loss": 0.5, "users.pu.count": 0, "users.su.sensing.detection": 0.01}
        return (play("sensing", controller, lossy, 64)["users/rate_bps"][..., -1] > 0).mean(-1)

    assert agrees(sending("overlay"), 0.5)
    assert agrees(sending("overlay,max_age_s=0.1"), 0.75)


@pytest.mark.parametrize(
    "change",
    [{"stations.sbs.max_link_power_dbm": 15}, {"channels.ground_ground.fading": "redrawn"}, {"users.pu.reports": True}],
)
def test_hybrid_underlays_the_rest_within_the_limit(change):
    sure = SHORT | {"channels.overrides.hidden.extra_loss_db": 0, "users.su.sensing.false_alarm": 1e-6} | change
    sure |= {"users.su.sensing.detection": None, "users.su.sensing.snr_db": None}
    plain, hybrid = (play("sensing", f"overlay,hybrid={on}", sure, 64).summary for on in ("false", "true"))
    assert (hybrid["sum_rate_bps"] >= plain["sum_rate_bps"]).all()
    assert hybrid["collision_rate"].mean() > 0.95 and hybrid["pu_violation_rate"].mean() < 0.01
    assert hybrid["cuts"].sum() == 0


@pytest.mark.parametrize(
    ("controller", "channels", "stay", "share"),
    [("myopic", 2, 0.8, 0.65), ("myopic", 3, 0.8, 0.692), ("overlay", 3, 0.8, 0.5), ("myopic", 2, 0.2, 0.65)],
)
def test_the_myopic_shares(controller, channels, stay, share):
    band = {"spectrum.subchannels": channels, "spectrum.bandwidth_hz": 1.25e6 * channels, "users.pu.count": channels}
    chain = {"users.pu.activity": {"stay_on": stay, "stay_off": stay}, "time.duration_s": 3}
    assert agrees(play("multichannel", controller, band | chain, 128).summary["sum_rate_bps"] / 1e6, share)


def test_following_the_moving_gap_succeeds_as_often_as_it_moves():
    band = {"spectrum.subchannels": 16, "spectrum.bandwidth_hz": 20e6, "users.pu.count": 16, "time.duration_s": 2}
    gap = {"users.pu.activity": {"model": f"{EXAMPLES}/moving_gap.py:MovingGap", "chance": 0.8}}
    rate_bps = play("multichannel", f"{EXAMPLES}/moving_gap.py:Follow", band | gap, 64)["users/rate_bps"]
    assert agrees(rate_bps[:, 40:, -1].mean(-1) / 1e6, 0.8)


def test_myopic_gives_users_different_subchannels():
    found = play("multichannel", "myopic", {"users.su.count": 2, "time.duration_s": 0.3})["sensing/result"] >= 0
    assert (found.any(-2).sum(-1) == 2).all()


@pytest.mark.parametrize("controller", ["greedy", "random", "greedy,margin=false"])
def test_the_guard_keeps_off_primary_users_who_never_report_and_says_so(controller):
    with pytest.warns(Note, match="never report"):
        figures = play("sensing", controller, {"time.duration_s": 1}, 4).summary
    assert not figures["pu_violation_rate"].any() and not figures["sum_rate_bps"].any()


@pytest.mark.parametrize(
    ("scenario", "controller", "reason"),
    [
        ("crn", "overlay", "with `sensing`"),
        ("sensing", "myopic", "subchannels"),
        ("sensing", "overlay,fusion=x", "one of"),
    ],
)
def test_what_they_refuse(scenario, controller, reason):
    with pytest.raises(netsim.InputError, match=reason):
        play(scenario, controller)


def test_overlay_keeps_off_the_subchannels_that_it_gives_primary_users():
    commanded = {"stations.pbs.policy": "commanded", "users.pu.count": 2, "users.pu.activity": None}
    figures = play("sensing", "overlay", commanded | {"time.duration_s": 1}, 4).summary
    assert not figures["collision_rate"].any() and figures["sum_rate_bps"].all()

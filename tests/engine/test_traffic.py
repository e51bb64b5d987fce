"""Queues against queueing theory and plain bookkeeping."""

import numpy as np
import pytest
from support import SMALL, Scripted, one_link, play, radio

# An SNR of 1 on 1 MHz carries 1 Mbit/s, a little over so that rounding never costs a packet a slot.
MEGABIT = one_link(path_loss={"exponent": 0, "reference_loss_db": 0})
MEGABIT["users"]["ue"]["noise_dbm"] = 29.9999


def served(traffic, slots, batch=1, **queue):
    settings = {
        "time": {"slot_s": 1e-3, "duration_s": slots * 1e-3},
        "users.ue.traffic": traffic,
        "users.ue.queue": queue,
    }
    return play(MEGABIT, Scripted(("radio",), lambda obs: {} if obs.slot else radio(0, 1)(obs)), settings, batch=batch)


@pytest.mark.parametrize("load", [0.3, 0.6])
def test_poisson_delay_is_that_of_m_d_1(load):
    service_s = 2e-3
    run = served({"model": "poisson", "rate_bps": load * 1e6}, 500, 300, packet_bits=2000)
    # Packets join at a slot's start, and delay counts from there. The half slot that each has waited by then is
    # exactly what slots add to the wait, so Pollaczek and Khinchine's formula holds as it stands.
    assert run.summary["delay_mean_s"].mean() == pytest.approx(service_s * (1 + load / (2 * (1 - load))), rel=0.025)
    assert run.summary["throughput_bps"].mean() == pytest.approx(load * 1e6, rel=0.025)
    assert not run.summary["drop_rate"].any()


def test_an_overloaded_queue_drops_the_excess_and_holds_its_delay_to_its_size():
    summary = served({"model": "constant", "rate_bps": 4e6}, 400, packet_bits=1000, capacity_packets=10).summary
    assert summary["drop_rate"] == pytest.approx(0.75, abs=0.01)
    assert summary["throughput_bps"] == pytest.approx(1e6)
    assert summary["delay_p50_s"] == summary["delay_p99_s"] == pytest.approx(10e-3)


def test_no_packet_is_delivered_past_its_deadline_and_none_goes_missing():
    run = served({"model": "constant", "rate_bps": 2e6}, 200, packet_bits=1000, deadline_s=5e-3)
    assert run["traffic/delay_s"].max() == pytest.approx(5e-3)
    delivered, dropped = run["traffic/delivered_bits"].ravel() / 1000, run["traffic/dropped_packets"].sum()
    assert delivered[:-1].sum() + dropped + run["traffic/queue_bits"][0, -1, 0] / 1000 == pytest.approx(400, abs=0.01)
    assert dropped > 180


def test_on_off_traffic_has_its_duty_cycle_and_burst_length():
    traffic = {"model": "on-off", "rate_bps": 1e6, "mean_on_s": 0.02, "mean_off_s": 0.06}
    on = served(traffic, 300, 300, packet_bits=1000)["users/active"][..., 0]
    assert on.mean() == pytest.approx(0.25, abs=0.025)
    assert on[:, :-1].sum() / (on[:, :-1] & ~on[:, 1:]).sum() == pytest.approx(20.7, rel=0.08)


def test_a_primary_user_that_is_off_frees_its_subchannels():
    settings = SMALL | {
        "users.pu": {"activity": {"mean_on_s": 2, "mean_off_s": 2}, "protection": {"max_interference_dbm": -130}},
        "stations.sbs.antennas": 1,
    }
    run = play("irs-uav", "greedy", settings, batch=8)
    held, power_w = run["radio/schedule"][:, :, 0, :, 0] >= 0, (abs(run["radio/beams"][:, :, 1]) ** 2).sum((-1, -2))
    assert held.mean() == pytest.approx(0.5, abs=0.15)
    assert power_w[~held].min() > 10 * power_w[held].max()
    assert (run["primary/transmissions"] == held.sum(-1)).all()
    assert not run.summary["pu_violation_rate"].any()


def test_greedy_shares_the_band_among_users_with_data():
    settings = SMALL | {"spectrum.subchannels": 32, "users.su.traffic": {"model": "poisson", "rate_bps": 5e6}}
    run = play("irs-uav", "greedy", settings, batch=4)
    assert run.summary["throughput_bps"] == pytest.approx([20e6] * 4, rel=0.05)
    assert (run.summary["delay_p99_s"] == 1).all()
    bursts = {"model": "on-off", "rate_bps": 5e6, "mean_on_s": 1, "mean_off_s": 2}
    run = play("irs-uav", "greedy", settings | {"users.su.traffic": bursts}, batch=4)
    assert ((run["users/rate_bps"] > 0) == (run["traffic/queue_bits"] > 0)).all()
    assert np.mean(run["traffic/queue_bits"] == 0) > 0.1


def test_proportional_fairness_trades_rate_for_fairness():
    plain, fair = (
        play("irs-uav", name, SMALL | {"time.duration_s": 20}, batch=4).summary
        for name in ("greedy", "greedy,fair=true")
    )
    assert fair["fairness"].mean() > 0.95 > 0.7 > plain["fairness"].mean()
    assert 0.7 < fair["sum_rate_bps"].mean() / plain["sum_rate_bps"].mean() < 1

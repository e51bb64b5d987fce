"""`local-power`, the distributed learner."""

import numpy as np
import pytest
import torch
from support import Scripted, network, play

import netsim
from netsim.learning.training import train
from netsim_agents.learners.local_power.learner import mean_efficiency
from netsim_agents.learners.local_power.news import Reported

TRAINED = "local-power,trained=true"
FAST = {"time.duration_s": 0.24, "users.ue.mobility": {"max_speed_mps": 2000, "leg_s": 0.02}}


def view(name, delay_s):
    return {"control.view": name, "control.backhaul.delay_s": delay_s}


def rate_bps(controller, overrides, episodes=8):
    run = netsim.run("hex-power", controller, episodes=episodes, batch=episodes, overrides=overrides, record="none")
    assert run.summary["cuts"] == 0
    return run.summary["sum_rate_bps"]


@pytest.mark.parametrize("more", [{}, {"spectrum.subchannels": 2, "stations.cell.layers": 2}])
def test_a_copy_in_each_cell_with_news_a_slot_old_acts_as_one_controller_does(more):
    together, apart, later = (
        play("hex-power", TRAINED, FAST | more | seen, batch=2)
        for seen in ({}, view("delayed", 0.02), view("delayed", 0.04))
    )
    assert together.summary["handovers"].min() > 5
    assert (apart["radio/schedule"] == together["radio/schedule"]).all()
    assert np.allclose(apart["radio/beams"], together["radio/beams"], 1e-5, 1e-7)
    assert not np.allclose(later["radio/beams"], together["radio/beams"], 1e-2, 1e-2)  # so it does use the news


def test_without_neighbours_it_needs_no_news_at_all(tmp_path):
    short = {"time.duration_s": 0.1}
    train("hex-power", "local-power,neighbours=0", tmp_path / "alone", steps=1, overrides=short, eval_episodes=0)
    shared, local = (
        play("hex-power", str(tmp_path / "alone"), FAST | seen) for seen in ({}, {"control.view": "local"})
    )
    assert np.allclose(shared["radio/beams"], local["radio/beams"], 1e-5, 1e-7)


@pytest.mark.parametrize("links", [40, 100])
def test_the_shipped_weights_pass_fp_and_wmmse(links):
    overrides = {"time.duration_s": 0.4, "users.ue.count": links}
    assert rate_bps(TRAINED, overrides) > max(rate_bps("fp", overrides), rate_bps("wmmse", overrides))


def test_it_is_untrained_unless_given_weights():
    assert netsim.load_controller("local-power").untrained and not netsim.load_controller(TRAINED).untrained


@pytest.mark.parametrize("late", [{}, {"csi.delay_s": 0.02}])
def test_two_steps_of_training_more_than_double_the_rate(tmp_path, late):
    overrides = {"time.duration_s": 0.2} | late
    train("hex-power", "local-power", tmp_path / "policy", steps=2, overrides=overrides, eval_episodes=0)
    assert rate_bps(str(tmp_path / "policy"), overrides) > 2 * rate_bps("local-power", overrides)


def test_training_climbs_the_rate_that_the_engine_gives():
    overrides, spy = {"time.duration_s": 0.02, "spectrum.subchannels": 2}, Scripted(("radio",))
    play("hex-power", spy, overrides)
    run, reported = play("hex-power", "random", overrides), Reported.of(spy.seen[0])
    mine = run["radio/schedule"][0, ..., None] == np.arange(40)
    power_w = (abs(run["radio/beams"][0]) ** 2 * mine).sum((1, 3)).mT
    given = power_w.astype(float), reported.serving[..., None].repeat(2, -1), reported.gain
    efficiency = mean_efficiency(network("hex-power", overrides), *map(torch.tensor, given))
    assert efficiency.item() == pytest.approx(run.summary["sum_rate_bps"].item() / 40e6, rel=1e-4)


@pytest.mark.parametrize(("scenario", "reason"), [("mu-miso", "several antennas"), ("crn", "power_levels_dbm")])
def test_it_refuses_what_is_not_continuous_power_control(scenario, reason):
    with pytest.raises(netsim.InputError, match=reason):
        play(scenario, TRAINED)

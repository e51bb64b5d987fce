"""The guided form in the engine, and its training."""

import numpy as np
import pytest
import torch
from d3qn_support import CHANGES, SMALL, summary

import netsim
from netsim.learning import Task
from netsim.learning.training import train
from netsim.running.run import network_of
from netsim_agents.learners.d3qn_sac.guided.beams import beam_frame
from netsim_agents.learners.d3qn_sac.guided.experience import Explorer
from netsim_agents.learners.d3qn_sac.learner import D3qnSacLearner


def explored(overrides=SMALL, demonstrate=False, fixed=None, **options):
    """Transitions of two episodes. `fixed` gives the numbers that some blocks always ask for."""
    learner = D3qnSacLearner("guided", **options).chosen
    task = Task([network_of("irs-uav", overrides)], 0, "cpu", np.random.default_rng(0))
    learner.start(task)
    for block, values in (fixed or {}).items():
        learner.policy.actors[block].sample = lambda z, x=values: (torch.tensor(x).expand(*z.shape[:-1], -1), None)
    explorer = Explorer(learner.settings, learner.policy, demonstrate)
    rollout = task.rollout(explorer, 2)
    return explorer.transitions(rollout), rollout


@pytest.mark.parametrize("change", CHANGES)
def test_it_explores_safely_in_other_networks(change):
    rows, rollout = explored(SMALL | change | {"uavs.uav.destination_m": [50, 0, 100]})
    assert all(np.isfinite(values).all() for values in rows.values())
    assert rollout.summary["sum_rate_bps"].min() > 0
    assert rollout.summary["arrival_error_m"].max() < 5
    assert np.max(rollout.summary.get("pu_violation_rate", 0)) < 0.05


def test_without_guards_it_is_projected_but_neither_protects_nor_arrives():
    figures = summary("d3qn-sac,preset=guided,guard=false,seed=1", **{"users.pu.protection.max_interference_dbm": -120})
    assert figures["cuts"] == 0
    assert figures["pu_violation_rate"] > 0.1
    assert figures["arrival_error_m"] > 5


def test_the_beam_frame_is_orthonormal_and_separates_user_from_victim():
    rng = np.random.default_rng(0)
    channel, victim = (rng.normal(size=(2, 50, 4, 2)) @ [1, 1j]) * 1e-5
    victim[0] = 0
    axes = np.stack(beam_frame(channel, victim), -1)
    np.testing.assert_allclose(axes.conj().mT @ axes, np.broadcast_to(np.eye(4), axes.shape), atol=1e-9)
    assert abs(victim[:, None] @ axes)[..., 1:].max() < 1e-8
    assert abs(channel[:, None] @ axes)[..., 2:].max() < 1e-8


def test_speed_acceleration_and_modulus_penalties_are_taken_on_what_was_asked():
    weights = {"speed_penalty": 1, "acceleration_penalty": 10, "modulus_penalty": 100, "interference_penalty": 0}
    overrides = SMALL | {"uavs.uav.start_velocity_mps": [19, 0, 0]}
    fixed = {"flight": [1.0, 1.0], "surface": [0.9, 1.2], "beams": [0.0] * 8}
    rows, _ = explored(overrides, fixed=fixed, guard=False, **weights)
    # It asks for (24, 5) m/s against 20, for 1.414 times the acceleration limit, and for a modulus of 1.5.
    assert rows["penalty"][0, 0] == pytest.approx(0.22577 + 4.1421 + 50, rel=1e-4)


def test_power_and_interference_penalties_match_what_the_engine_measures():
    quiet = {"guard": False, "split_reward": False, "epsilon": 1, "interference_penalty": 1, "power_penalty": 0}
    rows, rollout = explored(fixed={"beams": [0.5] + [0.0] * 7}, **quiet)
    over = rollout["radio/secondary_interference_w"][:, :, 0, :, 0].reshape(16, 8) / 1e-12 - 1
    assert over.max() > 1
    np.testing.assert_allclose(rows["own_penalty"], over.clip(0), rtol=5e-3, atol=5e-3)
    rows, rollout = explored(fixed={"beams": [1.0] * 8}, **quiet | {"interference_penalty": 0, "power_penalty": 1})
    used = (rows["choice"] > 0).mean(-1)  # each subchannel in use asks for eight shares
    np.testing.assert_allclose(rows["own_penalty"].mean(-1), (8 * used - 1).clip(0), rtol=1e-4)
    assert (abs(rollout["radio/beams"][:, :, 1]) ** 2).sum((-3, -2, -1)).max() == pytest.approx(1, rel=1e-4)


def test_a_miss_is_charged_at_the_end_and_a_correction_when_it_is_made():
    coasting = {"fixed": {"flight": [0.0, 0.0], "surface": [1.0, 0.0]}, "actions": "compact", "modulus_penalty": 0}
    rows, _ = explored(guard=False, arrival_penalty=1, **coasting)
    np.testing.assert_allclose(rows["penalty"][:8, 0], [0] * 7 + [20 / 105], atol=1e-4)  # 120 m flown, 100 m wanted
    rows, rollout = explored(arrival_penalty=0, correction_penalty=1, **coasting)
    pushed = np.linalg.norm(rollout["uavs/acceleration_mps2"], axis=-1).reshape(-1, 1)
    assert pushed.max() > 1
    np.testing.assert_allclose(rows["penalty"], pushed / 5, atol=1e-4)


@pytest.mark.parametrize("form", [{"actions": "compact"}, {}, {"frames": False}])
def test_warm_episodes_are_greedys_in_the_agents_own_terms(form, monkeypatch):
    monkeypatch.setattr("netsim_agents.learners.d3qn_sac.guided.experience._DEMONSTRATION_NOISE", 0)
    _, rollout = explored(demonstrate=True, epsilon=0, **form)
    greedy = netsim.rollout("irs-uav", "greedy", batch=2, device=None, overrides=SMALL)
    for key in ("sum_rate_bps", "energy_j"):
        np.testing.assert_allclose(rollout.summary[key], greedy.summary[key], rtol=2e-3)


def test_transitions_follow_decisions_and_stop_with_the_battery():
    periods = {f"control.{part}.period_s": 2 for part in ("flight", "surface", "radio")}
    assert explored(SMALL | periods)[0]["goes_on"][:, 0].tolist() == [True, True, True, False] * 2
    rows, rollout = explored(SMALL | {"uavs.uav.battery_j": 700})
    assert len(rows["goes_on"]) == rollout.summary["duration_s"].sum() < 16
    assert (~rows["goes_on"]).sum() == 2


def test_a_short_training_from_nothing_beats_random_and_its_own_start():
    options = "d3qn-sac,preset=guided,warm_episodes=0,episodes=16,updates_per_slot=0.25,minibatch=64"
    options += ",width=32,learning_rate=0.004"
    train("irs-uav", options, "out", steps=6, seed=1, overrides=SMALL, eval_episodes=0)
    trained, *others = (
        summary(one)["energy_efficiency_bit_per_j"] for one in ("out", "d3qn-sac,actions=full,seed=1", "random")
    )
    assert trained > 1.25 * max(others)

"""The agent in the engine, and its training."""

import json

import numpy as np
import pytest
import torch

import netsim
from netsim.learning import Task
from netsim.learning.checkpoint import load_checkpoint
from netsim.learning.training import train
from netsim.running.run import network_of
from netsim_agents.learners.d3qn_sac.agent import D3qnSac
from netsim_agents.learners.d3qn_sac.experience import Explorer, Replay
from netsim_agents.learners.d3qn_sac.learner import D3qnSacLearner
from netsim_agents.learners.d3qn_sac.radio import beam_frame

SMALL = {
    "spectrum.subchannels": 8,
    "surfaces.irs.elements": [2, 2],
    "time.duration_s": 8,
    "uavs.uav.destination_m": [100, 0, 100],
}
SETS = [word for key, value in SMALL.items() if "duration" not in key for word in ("--set", f"{key}={value}")]
QUICK = "episodes=4,warm_episodes=4,minibatch=16,replay=50"


def summary(controller, scenario="irs-uav", **more):
    return netsim.run(scenario, controller, episodes=4, batch=4, overrides=SMALL | more, record="none").summary


def explored(overrides=SMALL, demonstrate=False, fixed=None, **options):
    """Transitions of two episodes. `fixed` gives the numbers that some blocks always ask for."""
    learner = D3qnSacLearner(**options)
    task = Task([network_of("irs-uav", overrides)], 0, "cpu", np.random.default_rng(0))
    learner.start(task)
    for block, values in (fixed or {}).items():
        learner.policy.actors[block].sample = lambda z, x=values: (torch.tensor(x).expand(*z.shape[:-1], -1), None)
    explorer = Explorer(learner.settings, learner.policy, demonstrate)
    rollout = task.rollout(explorer, 2)
    return explorer.transitions(rollout), rollout


@pytest.mark.parametrize("scenario", ["irs-uav", "irs-uav-relay"])
@pytest.mark.parametrize("form", ["actions=full", "actions=compact", "frames=false"])
def test_the_guards_keep_even_an_untrained_agent_safe(scenario, form):
    figures = summary(f"d3qn-sac,{form}", scenario)
    assert figures["pu_violation_rate"] == 0
    assert figures["arrival_error_m"] < 5
    assert figures["cuts"] == 0


@pytest.mark.parametrize(
    "change",
    [
        {"csi.delay_s": 2, "csi.loss": 0.3, "csi.error_db": -20, "commands.delay_s": 1},
        {"users.pu": None, "stations.pbs": None},
        {"stations.sbs.antennas": 1, "users.su.count": 1},
        {
            "uavs.uav.airframe": {"model": "rotary-wing"},
            "uavs.uav.min_speed_mps": 0,
            "uavs.uav.start_velocity_mps": [0] * 3,
        },
    ],
)
def test_it_explores_safely_in_other_networks(change):
    rows, rollout = explored(SMALL | change | {"uavs.uav.destination_m": [50, 0, 100]})
    assert all(np.isfinite(values).all() for values in rows.values())
    assert rollout.summary["sum_rate_bps"].min() > 0
    assert rollout.summary["arrival_error_m"].max() < 5
    assert np.max(rollout.summary.get("pu_violation_rate", 0)) < 0.05


def test_without_guards_it_is_projected_but_neither_protects_nor_arrives():
    figures = summary("d3qn-sac,guard=false,seed=1", **{"users.pu.protection.max_interference_dbm": -120})
    assert figures["cuts"] == 0
    assert figures["pu_violation_rate"] > 0.1
    assert figures["arrival_error_m"] > 5


@pytest.mark.parametrize("form", ["full", "compact"])
def test_alone_in_a_batch_and_on_torch_it_acts_alike(form):
    agent, key = f"d3qn-sac,actions={form},seed=1", "energy_efficiency_bit_per_j"
    alone = netsim.run("irs-uav", agent, episodes=2, overrides=SMALL, record="none").figures[key]
    assert alone.min() > 0
    for device in (None, "cpu"):
        batch = netsim.rollout("irs-uav", agent, batch=2, device=device, overrides=SMALL, training=False)
        np.testing.assert_allclose(batch.summary[key], alone, rtol=2e-3)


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
    monkeypatch.setattr("netsim_agents.learners.d3qn_sac.experience._DEMONSTRATION_NOISE", 0)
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


def test_replay_keeps_each_row_beside_its_successor_when_it_wraps():
    replay = Replay(10, "cpu")
    for first in range(0, 28, 4):
        replay.add({"number": np.arange(first, first + 4), "goes_on": np.arange(4) < 3})
    rows, after = replay.sample(300, ("number",))
    assert set(rows["number"].tolist()) == set(range(18, 28))
    assert torch.equal(after["number"][rows["goes_on"]], rows["number"][rows["goes_on"]] + 1)


def test_a_short_training_from_nothing_beats_random_and_its_own_start():
    options = "d3qn-sac,warm_episodes=0,episodes=16,updates_per_slot=0.25,minibatch=64,width=32,learning_rate=0.004"
    train("irs-uav", options, "out", steps=6, seed=1, overrides=SMALL, eval_episodes=0)
    trained, *others = (summary(one)["energy_efficiency_bit_per_j"] for one in ("out", "d3qn-sac,seed=1", "random"))
    assert trained > 1.25 * max(others)


@pytest.mark.parametrize("form", ["actions=compact", "preset=paper,updates_per_slot=0.05"])
def test_a_resumed_training_ends_as_an_unbroken_one(form):
    common = {"seed": 3, "overrides": SMALL, "eval_episodes": 0, "vary": ["stations.sbs.max_power_dbm=10,30"]}
    learner = f"d3qn-sac,{form},{QUICK}"
    train("irs-uav", learner, "whole", steps=3, **common)
    train("irs-uav", learner, "broken", steps=2, **common)
    train("irs-uav", learner, "broken", steps=3, resume=True, **common)
    whole, broken = (load_checkpoint(f"{name}/latest.pt")["policy"] for name in ("whole", "broken"))
    assert all(torch.equal(whole[name], broken[name]) for name in whole)


def test_the_untrained_controller_is_where_training_starts():
    learner = D3qnSacLearner()
    learner.start(Task([network_of("irs-uav", SMALL)], 7, "cpu", np.random.default_rng(0)))
    start, same, other = (summary(one)["energy_j"] for one in (learner.controller(), D3qnSac(seed=7), D3qnSac(seed=8)))
    assert start == same != other


def test_a_folder_runs_where_it_fits_and_says_where_it_does_not(cli):
    varied = "--vary", "time.duration_s=8,10", "--eval-episodes", 2
    assert cli("train", "irs-uav", "-c", f"d3qn-sac,{QUICK}", "-o", "out", "--steps", 2, *SETS, *varied).status == 0
    others = "--set", "users.su.count=2", "--set", "spectrum.subchannels=4", "--set", "surfaces.irs.elements=3"
    done = cli("run", "irs-uav-relay", "-c", "out,controls=flight+radio", "--json", *SETS, *others)
    assert json.loads(done.out)["pu_violation_rate"] == 0
    for arguments, reason in [
        (("crn", "-c", "out"), "needs one UAV, one surface and one commanded station"),
        (("irs-uav", "-c", "out", "--set", "stations.sbs.antennas=2"), "for 4 antennas, but sbs has 2"),
        (("irs-uav", "-c", "out,actions=compact"), "trained with actions=full"),
    ]:
        refused = cli("run", *arguments)
        assert (refused.status, reason in refused.err) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (("irs-uav", "-c", "d3qn-sac,actions=some"), "full or compact"),
        (("irs-uav", "-c", "d3qn-sac,preset=best"), "tuned or paper"),
        (("irs-uav", "-c", "d3qn-sac,discount=2"), "discount must be"),
        (("irs-uav", "-c", "d3qn-sac,minibatch=0"), "minibatch must be"),
        (("irs-uav", "-c", "d3qn-sac,gamma=0.9"), "no option gamma"),
        (("irs-uav", "-c", "d3qn-sac", "--vary", "users.su.count=2,3"), "cannot vary the number of secondary users"),
        (("two-uavs", "-c", "d3qn-sac"), "needs one UAV"),
    ],
)
def test_training_refuses_what_it_cannot_do(cli, arguments, reason):
    refused = cli("train", *arguments, "-o", "out", "--steps", 1)
    assert (refused.status, reason in refused.err) == (2, True)

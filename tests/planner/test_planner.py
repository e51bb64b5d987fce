import shlex

import numpy as np
import pytest
import torch

import netsim
from netsim.learning.checkpoint import load_checkpoint
from netsim.learning.training import train
from netsim_agents.learners.planner.agent import SHIPPED, NeuralPlanner
from netsim_agents.learners.planner.policy import Cockpit, Policy

EFFICIENCY = "energy_efficiency_bit_per_j"
NARROW = ["spectrum={subchannels: 8, bandwidth_hz: 1.25e6}"]
SHORT = [*NARROW, "time.duration_s=10", "uavs.uav.destination_m=[150, 0, 100]", "surfaces.irs.elements=[4, 4]"]


def figures(controller, overrides=(), scenario="irs-uav", episodes=4, batch=4):
    run = netsim.run(scenario, controller, seed=7, episodes=episodes, batch=batch, overrides=overrides, record="none")
    return run.figures


def test_the_shipped_weights_come_close_to_ao_and_beat_greedy():
    planner, greedy, ao = (figures(name, episodes=2) for name in ("neural-planner", "greedy", "ao,rounds=1,flights=1"))
    assert planner[EFFICIENCY].mean() >= 0.97 * ao[EFFICIENCY].mean()  # single episodes scatter by 1% round 98.7%
    assert (planner[EFFICIENCY] > 1.02 * greedy[EFFICIENCY]).all()
    assert SHIPPED.stat().st_size < 2e6
    assert NeuralPlanner().files == (SHIPPED,)
    assert not NeuralPlanner.oracle


@pytest.mark.parametrize(("power_dbm", "duration_s", "users"), [(0, 100, 2), (40, 30, 8)])
def test_the_same_weights_beat_greedy_at_the_ends_of_their_range(power_dbm, duration_s, users):
    world = [
        *NARROW,
        f"stations.sbs.max_power_dbm={power_dbm - 9}",
        f"time.duration_s={duration_s}",
        f"users.su.count={users}",
    ]
    planner = figures("neural-planner", world)
    assert planner[EFFICIENCY].mean() > figures("greedy", world)[EFFICIENCY].mean()
    assert planner["arrival_error_m"].max() <= 5
    assert not planner["pu_violation_rate"].any()


def test_an_episode_does_not_depend_on_its_batch():
    together, alone = (figures("neural-planner", SHORT, episodes=2, batch=size)[EFFICIENCY] for size in (2, 1))
    assert together == pytest.approx(alone, rel=1e-4)


@pytest.mark.parametrize(
    "hardware", [[], ["surfaces.irs.phase_bits=3"], ["users.pu.activity={mean_on_s: 3, mean_off_s: 3}"]]
)
def test_phase_steps_improve_on_co_phasing(hardware):
    world = [*SHORT, "surfaces.irs.elements=[8, 8]", *hardware]
    refined, plain = (figures(name, world) for name in ("neural-planner", "neural-planner,phase_steps=0"))
    assert refined["sum_rate_bps"].mean() > 1.002 * plain["sum_rate_bps"].mean()
    assert not refined["pu_violation_rate"].any()


def test_without_reports_it_is_silent_and_still_arrives():
    blind = figures("neural-planner", [*NARROW, "csi.loss=1"])
    assert not blind["sum_rate_bps"].any()
    assert not blind["pu_violation_rate"].any()
    assert blind["arrival_error_m"].max() <= 5
    assert np.ptp(blind["energy_j"]) < 1e-6  # the same flight, wherever the users are


def test_the_guard_brings_an_untrained_policy_home():
    torch.manual_seed(0)
    weights = {"width": 8, "airframes": ["FixedWing"], "policy": Policy(8).state_dict()}
    guarded, bare = (figures(NeuralPlanner(weights, guard=guard), SHORT)["arrival_error_m"] for guard in (True, False))
    assert guarded.max() <= 5 < bare.min()


@pytest.mark.parametrize(
    ("scenario", "overrides"), [("irs-uav-stale", ["time.duration_s=0.02"]), ("two-uavs", ["time.duration_s=25"])]
)
def test_it_runs_with_late_reports_and_several_uavs(scenario, overrides):
    planner, greedy = (figures(name, overrides, scenario, episodes=2) for name in ("neural-planner", "greedy"))
    assert planner["sum_rate_bps"].mean() > 0.9 * greedy["sum_rate_bps"].mean()
    assert planner["pu_violation_rate"].mean() <= 0.01
    assert not (planner["arrival_error_m"] > 5).any()


def test_the_policy_ignores_how_users_are_numbered_and_where_north_is():
    def pushes(turn, order):
        home = [*(np.array([400.0, 0, 100]) @ turn).tolist()]
        network = netsim.Network(netsim.load_scenario("irs-uav", {"uavs.uav.destination_m": home}))
        state = [torch.tensor(np.array(x, float) @ turn) for x in ([50, 20, 100], [12, 9, 0], users_m[order])]
        return policy(Cockpit(network, 0).view(*state[:2], torch.tensor(30.0), state[2], torch.ones(8, dtype=bool)))

    torch.manual_seed(0)
    policy, users_m = Policy(16), np.random.default_rng(0).uniform(0, 300, (8, 3))
    plain = pushes(np.eye(3), list(range(8)))
    turn = np.array([[0.6, 0.8, 0], [-0.8, 0.6, 0], [0, 0, 1]])
    assert torch.allclose(pushes(turn, [2, 0, 3, 1, 4, 5, 6, 7]), plain, atol=1e-6)
    assert not torch.allclose(pushes(np.eye(3), [4, 5, 6, 7, 0, 1, 2, 3]), plain, atol=1e-4)


def test_imitation_improves_an_untrained_policy():
    trained = train("irs-uav", "neural-planner,width=32,imitation=1", "out", steps=3, overrides=SHORT, eval_episodes=4)
    before, *_, after = trained.curves["evaluation"]["score"]
    assert after > 1.03 * before
    assert figures("out", SHORT)["arrival_error_m"].max() <= 5


def test_gradients_through_the_engine_teach_an_untrained_policy_the_way_home():
    learner = "neural-planner,width=32,batch=4,imitation=0,learning_rate=0.01"
    astray = [*SHORT, "uavs.uav.destination_m=[150, 70, 100]"]
    miss_m = train("irs-uav", learner, "out", steps=16, overrides=astray, eval_episodes=0).curves["train"][
        "arrival_error_m"
    ]
    assert miss_m[-1] < 0.3 * miss_m[0]


def test_it_trains_where_the_battery_would_not_last():
    weak = {"time.duration_s": 6, "spectrum.subchannels": 4, "uavs.uav.destination_m": None, "uavs.uav.battery_j": 200}
    done = train("irs-uav", "neural-planner,width=8,batch=2,imitation=0.5", "out", steps=2, overrides=weak)
    assert done.slots == (1 + 2) * 6
    assert done.best_score > 0


def test_a_resumed_training_equals_an_unbroken_one():
    class Stop(BaseException):
        pass

    def stop(status):
        if status.step == 1:
            raise Stop

    settings = {"steps": 4, "overrides": SHORT, "eval_episodes": 0, "checkpoint_s": 0}
    learner = "neural-planner,width=8,batch=2,imitation=0.5"
    train("irs-uav", learner, "whole", **settings)
    with pytest.raises(Stop):
        train("irs-uav", learner, "broken", progress=stop, **settings)
    train("irs-uav", learner, "broken", resume=True, **settings)
    whole, broken = (load_checkpoint(f"{name}/latest.pt")["policy"] for name in ("whole", "broken"))
    assert all(torch.equal(whole[name], broken[name]) for name in whole)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("run crn -c neural-planner", "needs a UAV"),
        ("run irs-uav -c neural-planner --set 'uavs.uav.airframe={model: rotary-wing}'", "not uav's RotaryWing"),
        ("run irs-uav -c neural-planner,weights=absent.pt", "no such checkpoint"),
        ("run irs-uav -c neural-planner,phase_steps=-1", "phase_steps must be"),
        ("train two-uavs -c neural-planner -o out", "one commanded UAV"),
        ("train irs-uav -c neural-planner,imitation=2 -o out", "imitation must be"),
    ],
)
def test_it_says_what_does_not_fit(cli, command, cause):
    outcome = cli(*shlex.split(command))
    assert outcome.status == 2
    assert cause in outcome.err

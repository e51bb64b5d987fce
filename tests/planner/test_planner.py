import shlex
from unittest import mock

import numpy as np
import pytest
import torch

import netsim
from netsim.learning.checkpoint import load_checkpoint
from netsim.learning.training import train
from netsim.physics.kinematics import spatial
from netsim_agents.learners.planner import navigator
from netsim_agents.learners.planner.agent import WEIGHTS, NeuralPlanner
from netsim_agents.learners.planner.aims import aims_of
from netsim_agents.learners.planner.features import craft_of, view_of
from netsim_agents.learners.planner.lookahead import Lookahead, rate_model
from netsim_agents.learners.planner.policy import Policy
from netsim_agents.learners.planner.steering import acceleration_mps2, steer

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
    assert WEIGHTS.stat().st_size < 2e6
    assert NeuralPlanner().files == (WEIGHTS,)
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


@pytest.mark.parametrize(
    "world",
    [
        ["time.duration_s=12", "uavs.uav.destination_m=[96, 0, 100]"],
        ["uavs.uav.airframe={c1: 0.05, c2: 500}"],
        ["uavs.uav.max_speed_mps=50", "uavs.uav.max_acceleration_mps2=10"],
        ["time.slot_s=4"],
        ["stations.van={count: 1, area_m: {x: [0, 400], y: [400, 500]}, role: jammer, max_power_dbm: 0}"],
    ],
)
def test_it_does_not_lose_to_greedy_far_from_what_it_learnt(world):
    planner, greedy = (figures(name, [*NARROW, *world]) for name in ("neural-planner,phase_steps=0", "greedy"))
    assert planner[EFFICIENCY].mean() >= 0.999 * greedy[EFFICIENCY].mean()
    assert planner["completed"].all()


def test_it_flies_a_relay_far_better_than_greedy():
    planner, greedy = (figures(name, NARROW, "irs-uav-relay") for name in ("neural-planner,fallback=false", "greedy"))
    assert planner[EFFICIENCY].mean() > 1.3 * greedy[EFFICIENCY].mean()


def test_the_fallback_saves_a_network_that_only_brakes():
    policy = Policy(8, aimed=True)
    policy.trunk["6"].bias.data[0] = -9
    weights = {"width": 8, "airframes": ["FixedWing"], "policy": policy.state_dict(), "lookahead": True}
    saved, alone = (figures(NeuralPlanner(weights, phase_steps=0, fallback=x), SHORT) for x in (True, False))
    greedy = figures("greedy", SHORT)
    assert saved[EFFICIENCY] == pytest.approx(greedy[EFFICIENCY], rel=1e-3)
    assert (alone[EFFICIENCY] < 0.9 * greedy[EFFICIENCY]).all()


@pytest.mark.parametrize("world", [[], ["control.flight.period_s=3"], ["uavs.uav.destination_m=null"]])
def test_the_lookahead_foresees_greedys_flight_and_its_energy(world):
    network = netsim.Network(netsim.load_scenario("irs-uav", [*NARROW, "users.su.mobility=static", *world]))
    run = netsim.rollout(network, "greedy", batch=2, device=None)
    uavs_m, users_m = (run[name][:, 0].astype(float) for name in ("uavs/position_m", "users/position_m"))
    wanting = np.tile(network.users.secondary, (2, 1))
    aims = aims_of(network, 0, uavs_m[:, 0], users_m, wanting, rate_model(network, 0, uavs_m, users_m, wanting))
    lookahead = Lookahead(network, 0, Policy(8, aimed=True).frozen())
    flights = lookahead.fly(uavs_m[:, 0], np.tile([15.0, 0, 0], (2, 1)), 40, aims, users_m, wanting)
    flown_m = run["uavs/position_m"][:, :: round(flights.seconds[0]), 0]
    assert flights.position_m[:, -1, :-1] == pytest.approx(flown_m, abs=0.01)
    assert lookahead.energy_j(flights)[:, -1] == pytest.approx(run.summary["energy_j"], rel=0.02)


@pytest.mark.parametrize("late", [[], ["csi.loss=0.5"]])
def test_an_episode_does_not_depend_on_its_batch(late):
    together, alone = (figures("neural-planner", SHORT + late, episodes=2, batch=size)[EFFICIENCY] for size in (2, 1))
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


def steered_mps2(network, policy, position_m, velocity_mps, slots_left, aims):
    command_mps2 = np.empty(position_m.shape)
    rows = (x[None] for x in (command_mps2, position_m, velocity_mps, *aims))
    steer((1,), *rows, craft_of(network, 0), policy.frozen(), slots_left, False)
    return command_mps2


@pytest.mark.parametrize(("scenario", "aimed"), [("irs-uav", False), ("irs-uav", True), ("irs-uav-relay", True)])
@pytest.mark.parametrize("slots_left", [8, 35])
def test_the_compiled_policy_flies_as_the_one_that_torch_trains(scenario, aimed, slots_left):
    torch.manual_seed(0)
    network, policy = netsim.Network(netsim.load_scenario(scenario)), Policy(22, aimed).requires_grad_(False)
    for values in policy.parameters():
        values.normal_(0, 0.25)
    rng, wanting = np.random.default_rng(0), np.arange(8)[None] != 1
    here_m, users_m = np.array([[50.0, 20, 100]]), rng.uniform(0, 300, (1, 8, 3))
    aims = aims_of(network, 0, here_m, users_m, wanting, lambda place_m: 1 + place_m[..., 1] ** 2).at(0)
    position_m, velocity_mps = rng.normal(0, [[[200, 200, 0]], [[8, 8, 1]]], (2, len(aims.way), 3))
    craft = craft_of(network, 0)
    along, across = policy(view_of(craft, position_m, velocity_mps, slots_left, aims, aimed)).numpy().T
    expected_mps2 = spatial(*acceleration_mps2(craft, along, across * aims.way, velocity_mps))
    found_mps2 = steered_mps2(network, policy, position_m, velocity_mps, slots_left, aims)
    assert found_mps2 == pytest.approx(expected_mps2, abs=1e-3)


@pytest.mark.parametrize(
    ("scenario", "change", "again"),
    [
        ("irs-uav", "users.su.mobility=static", False),
        ("irs-uav", "users.su.mobility={model: random-waypoint, max_speed_mps: 20}", True),
        ("irs-uav", "users.su.activity={mean_on_s: 3, mean_off_s: 30}", True),
        ("irs-uav", "commands.loss=0.5", True),
        ("irs-uav-relay", "users.su.mobility=static", True),
    ],
)
def test_it_looks_ahead_again_only_after_a_surprise_or_where_the_aim_matters(scenario, change, again):
    with mock.patch.object(Lookahead, "fly", autospec=True, side_effect=Lookahead.fly) as fly:
        figures("neural-planner", [*NARROW, change], scenario, episodes=1)
    assert (fly.call_count > 1) == again
    assert 1 <= fly.call_count <= 12


@pytest.mark.parametrize(
    ("change", "strays"),
    [("commands.delay_s=1", False), ("control.flight.period_s=3", False), ("commands.loss=0.3", True)],
)
def test_following_the_foreseen_course_equals_asking_the_policy_in_every_slot(change, strays):
    with mock.patch.object(navigator, "steer", side_effect=steer) as asked:
        following = figures("neural-planner,fallback=false", [*NARROW, change])
    assert (asked.call_count > 1) == strays  # a late command's last slot lies beyond the course
    with mock.patch.object(navigator, "_ON_COURSE_M", -1):
        asking = figures("neural-planner,fallback=false", [*NARROW, change])
    assert following["energy_j"] == pytest.approx(asking["energy_j"], rel=1e-5)


def test_the_policy_ignores_how_users_are_numbered_where_north_is_and_mirrors():
    def accelerations_mps2(turn, order):
        """For each aim, turned back. The rate peaks at one place, which turns with the rest."""
        home = [*(np.array([400.0, 0, 100]) @ turn).tolist()]
        network = netsim.Network(netsim.load_scenario("irs-uav", {"uavs.uav.destination_m": home}))
        here_m, moving_mps, peak_m = np.array([[[50.0, 20, 100]], [[12, 9, 0]], [[150, 90, 0]]]) @ turn
        aims = aims_of(
            network,
            0,
            here_m,
            users_m[None, order] @ turn,
            np.ones((1, 8), bool),
            lambda place_m: 1 / np.linalg.norm(place_m - peak_m, axis=-1),
        ).at(0)
        state = (x.repeat(len(aims.way), 0) for x in (here_m, moving_mps))
        return steered_mps2(network, policy, *state, 30, aims) @ turn.T

    torch.manual_seed(0)
    policy, users_m = Policy(16, aimed=True).requires_grad_(False), np.random.default_rng(0).uniform(0, 300, (8, 3))
    everyone, left_for_right = list(range(8)), np.arange(10) ^ 1
    plain, turn = accelerations_mps2(np.eye(3), everyone), np.array([[0.0, 1, 0], [-1, 0, 0], [0, 0, 1]])
    assert accelerations_mps2(turn, [2, 0, 3, 1, 4, 5, 6, 7]) == pytest.approx(plain, abs=1e-5)
    assert accelerations_mps2(np.diag([1.0, -1, 1]), everyone)[left_for_right] == pytest.approx(plain, abs=1e-5)
    assert accelerations_mps2(np.eye(3), everyone[::-1]) != pytest.approx(plain, abs=1e-4)


def test_imitation_improves_an_untrained_policy():
    trained = train("irs-uav", "neural-planner,width=32", "out", steps=3, overrides=SHORT, eval_episodes=4)
    before, *_, after = trained.curves["evaluation"]["score"]
    assert after > 1.03 * before
    assert figures("out", SHORT)["arrival_error_m"].max() <= 5


def test_gradients_through_the_engine_teach_an_untrained_policy_the_way_home():
    learner = "neural-planner,width=32,batch=4,imitation=0,learning_rate=0.01,lookahead=false"
    astray = [*SHORT, "uavs.uav.destination_m=[150, 70, 100]"]
    miss_m = train("irs-uav", learner, "out", steps=16, overrides=astray, eval_episodes=0).curves["train"][
        "arrival_error_m"
    ]
    assert miss_m[-1] < 0.3 * miss_m[0]


def test_it_trains_where_the_battery_would_not_last():
    weak = {"time.duration_s": 6, "spectrum.subchannels": 4, "uavs.uav.destination_m": None, "uavs.uav.battery_j": 200}
    done = train("irs-uav", "neural-planner,width=8,batch=2,imitation=0.5", "out", steps=2, overrides=weak)
    assert done.slots == (4 + 2) * 6
    assert done.best_score > 0


def test_a_resumed_training_equals_an_unbroken_one():
    class Stop(BaseException):
        pass

    def stop(status):
        if status.step == 1:
            raise Stop

    settings = {"steps": 4, "overrides": SHORT, "eval_episodes": 0, "checkpoint_s": 0}
    learner = "neural-planner,width=8,batch=2,imitation=0.5,flights=1"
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

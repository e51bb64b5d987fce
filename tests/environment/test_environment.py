import gc
import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from environment_support import ID, SHORT, SMALL, TINY, first_slot, linear, make, play
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common import env_checker

import netsim
from netsim.engine import Simulation
from netsim.learning.coding import PolicyController
from netsim.learning.rewards import Reward

TWO = SMALL | {"uavs.uav2.destination_m": [350, -800, 120]}
MILLISECONDS = {"time.duration_s": 0.004}


@pytest.mark.parametrize("imports", ["netsim, gymnasium", "gymnasium"])
def test_it_is_registered_whichever_is_imported_first(imports):
    code = f"import {imports}\ngymnasium.make({ID!r}); gymnasium.make_vec({ID!r}, 2)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("scenario", "overrides", "controls"),
    [
        ("irs-uav", SMALL, None),
        ("irs-uav", SMALL, "flight"),
        ("irs-uav-relay", SMALL, ["surface"]),
        ("irs-uav-stale", MILLISECONDS, "surface+radio"),
        ("two-uavs", TWO, None),
        ("crn", SHORT, None),
        ("mu-miso", MILLISECONDS, None),
    ],
)
def test_both_checkers_pass(scenario, overrides, controls):
    env = make(scenario, overrides, controls=controls)
    assert env.observation_space.dtype == np.float32
    assert env.action_space == gymnasium.spaces.Box(-1, 1, env.action_space.shape)
    check_env(env.unwrapped)
    env_checker.check_env(env)


def test_the_structured_form_is_the_flat_one_in_parts():
    flat, parts = make(), make(structured=True)
    check_env(parts.unwrapped)
    seen = parts.reset(seed=1)[0]
    np.testing.assert_array_equal(flat.reset(seed=1)[0], gymnasium.spaces.flatten(parts.observation_space, seen))
    action = parts.action_space.sample()
    centres = action | {"user": (action["user"] + 0.5) / 5 * 2 - 1}
    assert flat.step(np.concatenate([x.ravel() for x in centres.values()]))[1] == parts.step(action)[1]


def test_actions_mean_what_the_docs_say():
    overrides = SMALL | {"uavs.uav.start_velocity_mps": [0, 10, 0], "uavs.uav.destination_m": None}
    beam = np.zeros((1, 4, 1, 4, 2))
    beam[..., 2, 1] = 0.1
    user, power = np.reshape([0, 1, 4, 2], (1, 4, 1)), np.reshape([1, 0, 1, -0.5], (1, 4, 1))
    action = {"acceleration": [[0.2, 0.4]], "phase": [[0, 0.5, 1, 7]], "user": user, "power": power, "beam": beam}
    slot = first_slot(action, overrides=overrides, structured=True)
    np.testing.assert_allclose(slot["uavs/acceleration_mps2"], [[-2, 1, 0]], atol=1e-9)
    np.testing.assert_allclose(slot["surfaces/coefficients"], [[1, 1j, -1, -1]], atol=1e-6)
    assert slot["radio/schedule"][1, :, 0].tolist() == [-1, 0, 3, 1]
    np.testing.assert_allclose(slot["radio/beams"][1, :, 0, 2], 1j * np.sqrt([0, 0.25, 0.5, 0.125]), atol=1e-6)


@pytest.mark.parametrize("controls", [None, "flight"])
def test_a_policy_scores_the_same_in_the_environment_and_as_a_controller(controls):
    env = make(controls=controls, training=False)
    policy = linear(env)
    info = play(env, policy, seed=5)[1]
    for batch in (1, 2):
        controller = PolicyController(policy, controls)
        result = netsim.run("irs-uav", controller, seed=5, episodes=2, batch=batch, overrides=SMALL, record="none")
        for name in ("sum_rate_bps", "energy_j", "arrival_error_m", "pu_violation_rate"):
            assert result.figures[name][0] == pytest.approx(info[name], rel=1e-4)
    assert play(make(controls=controls), policy, seed=5)[1]["sum_rate_bps"] != info["sum_rate_bps"]


def test_a_step_sums_the_rewards_of_its_slots():
    overrides = SMALL | {"time.duration_s": 7, "control.flight.period_s": 3}
    env = make(overrides=overrides, controls="flight", reward=lambda slot, network: slot["uavs/power_w"].sum(-1))
    rewards, info = play(env, lambda seen: [0, 0])
    np.testing.assert_allclose(rewards, 153.125 * np.array([3, 3, 1]), rtol=1e-5)  # a fixed wing at 15 m/s
    assert rewards.sum() == pytest.approx(info["energy_j"])
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step([0, 0])


def test_the_default_reward_counts_rate_power_violations_and_the_miss():
    def total(reward):
        return play(make(reward=reward), lambda seen: np.zeros(30 + 16))

    rewards, info = total(None)
    assert info["pu_violation_rate"] > 0
    assert info["arrival_error_m"] == pytest.approx(10)
    rate = 4 * info["sum_rate_bps"] / 1e8
    assert rewards.sum() == pytest.approx(rate / 1.53125 - 2 * 4 * info["pu_violation_rate"] - 0.5, rel=1e-5)
    assert total(Reward(False, 0, 0))[0].sum() == pytest.approx(rate)


def test_secondary_stations_plan_round_a_primary_agent_as_they_do_round_its_controller():
    options, short = {"controls": "radio", "devices": "pbs"}, {"time.duration_s": 3}
    env = make("crn", short, training=False, **options)
    action = np.full(env.action_space.shape, 0.5)
    info = play(env, lambda _: action, seed=5)[1]
    result = netsim.run("crn", PolicyController(lambda _: action, **options), seed=5, overrides=short, record="none")
    assert info["sum_rate_bps"] == pytest.approx(result.summary["sum_rate_bps"]) and info["sum_rate_bps"] > 0


def test_an_observation_of_ones_own_serves_both_environments_and_the_controller():
    def east(obs):
        return obs.uavs.position_m[0, 0]

    env = make(controls="flight", observation=east)
    assert [env.reset()[0].tolist(), env.step([0, 0])[0].tolist()] == [[0], [15]]
    envs = gymnasium.make_vec(ID, 2, controls="flight", overrides=SMALL, observation=lambda obs: {"x": east(obs)})
    envs.reset()
    assert envs.step(np.zeros((2, 2)))[0]["x"].tolist() == [[15], [15]]
    seen = []
    netsim.run(
        "irs-uav", PolicyController(lambda x: seen.extend(x) or [0, 0], "flight", observation=east), overrides=SMALL
    )
    assert seen == [0, 15, 30, 45]


def test_the_vector_form_runs_the_same_episodes_and_resets_them_together():
    env, envs = make(), gymnasium.make_vec(ID, 3, overrides=SMALL)
    policy = linear(env)
    together, info = play(envs, policy, seed=2)
    alone = np.stack([play(env, policy, seed)[0] for seed in (2, None, None)], 1)
    np.testing.assert_allclose(together, alone, rtol=1e-3, atol=1e-4)
    assert info["energy_j"].shape == (3,)
    seen, reward, over, _, _ = envs.step(envs.action_space.sample())
    np.testing.assert_allclose(seen[0], env.reset()[0], atol=1e-4)
    assert not reward.any()
    assert not over.any()


def test_an_episode_whose_battery_fails_earns_nothing_until_its_batch_ends():
    overrides = SMALL | {"time.duration_s": 6, "uavs.uav.battery_j": 900}
    options = {"controls": "flight", "overrides": overrides, "reward": lambda slot, network: np.ones(2)}
    rewards, info = play(gymnasium.make_vec(ID, 2, **options), lambda seen: [[1, 0], [-1, 0]])
    assert rewards.sum(0).tolist() == info["duration_s"].tolist() == [6, 2]


def test_other_devices_go_to_the_given_controller():
    one = make("two-uavs", TWO, controls="flight", devices="uav2")
    assert one.action_space.shape == (2,)
    rates = [
        play(make(controls="flight", controller=c), lambda seen: [0, 0])[1]["sum_rate_bps"] for c in (None, "random")
    ]
    assert rates[0] > 1.2 * rates[1]


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda: make("crn", SHORT, controls="flight"), "controls must be some of"),
        (lambda: make(reward="rate"), "reward must be a function"),
        (lambda: gymnasium.make_vec(ID, 2, overrides=SMALL | {"csi.jitter_s": 0.5}), "sync"),
        (lambda: gymnasium.make_vec(ID, 0, overrides=SMALL), "num_envs must be"),
        (lambda: play(make(controls="flight"), lambda seen: [0, 0, 0]), r"expected \(2,\)"),
        (lambda: play(make(controls="flight"), lambda seen: [0, np.nan]), "NaN"),
        (lambda: play(make(TINY, (), structured=True), lambda seen: {"user": [[[2]]], "power": [[[0]]]}), "user must"),
    ],
)
def test_bad_input_is_named(call, reason):
    with pytest.raises(netsim.InputError, match=reason):
        call()


def test_resets_leak_nothing():
    env = make(TINY, ())

    def objects_after(resets):
        for count in range(resets):
            env.reset()
            for _ in range(count % 3):  # at once, in mid-episode, and after the end
                env.step([1, 0])
        gc.collect()
        gc.collect()  # the first closes the processes' generators, and the second frees what they held
        alive = gc.get_objects()
        return len(alive), sys.getallocatedblocks(), sum(type(one) is Simulation for one in alive)

    before, after = objects_after(99), objects_after(999)
    assert after[0] - before[0] < 100
    assert after[1] - before[1] < 500
    assert after[2] == before[2]


def test_the_example_trains_and_runs_its_model_with_a_trace(monkeypatch, capsys, cli):
    example = Path(__file__).parents[2] / "examples" / "sb3_flight.py"
    monkeypatch.setattr(sys, "argv", ["sb3_flight.py", "--steps", "64", "--episodes", "1"])
    runpy.run_path(str(example), run_name="__main__")
    assert "kbit/J" in capsys.readouterr().out
    (trace,) = Path("traces").iterdir()
    assert cli("replay", trace, "--verify").status == 0
    assert cli("run", "irs-uav", "-c", f"{example}:SavedModel,path=flight.zip", "--record", "none").status == 0


def test_an_environment_can_be_pickled():
    for env in (make(controls="flight").unwrapped, gymnasium.make_vec(ID, 2, overrides=SMALL)):
        assert (pickle.loads(pickle.dumps(env)).reset(seed=1)[0] == env.reset(seed=1)[0]).all()

import gymnasium
import numpy as np
import pytest
from environment_support import ID, SMALL, make, play

import netsim

FLAT = SMALL | {"time.duration_s": 6, "uavs.uav.battery_j": 900}


def test_the_slots_figures_add_up_to_the_episodes():
    env = make(overrides=SMALL | {"control.flight.period_s": 2}, controls="flight", controller="random")
    env.reset(seed=0)
    first, last = (env.step([0.1, 0.2])[4] for _ in range(2))
    for name in ("sum_rate_bps", "primary_rate_bps"):
        assert (first["slot"][name] + last["slot"][name]) / 2 == pytest.approx(last[name])
    assert first["slot"]["energy_j"] + last["slot"]["energy_j"] == pytest.approx(last["energy_j"])
    assert first["slot"]["rate_bps"][:4].sum() == pytest.approx(first["slot"]["sum_rate_bps"])
    assert "sum_rate_bps" not in first and "throughput_bps" not in first["slot"]


def test_the_time_limit_is_truncated_on_request_but_a_flat_battery_is_not():
    envs = gymnasium.make_vec(ID, 2, overrides=FLAT, controls="flight", truncate=True)
    envs.reset(seed=0)
    *early, last = (envs.step([[1, 0], [-1, 0]]) for _ in range(6))
    assert not np.any([step[2:4] for step in early])
    assert (last[2].tolist(), last[3].tolist()) == ([False, True], [True, False])
    assert (last[4]["slot"]["energy_j"] > 0).tolist() == [True, False]
    assert not envs.step([[0, 0], [0, 0]])[1].any()  # it has reset


class Strongest(netsim.Metric):
    def slot(self, rows, network):
        return rows["users/rate_bps"][..., ~network.users.primary]

    def episode(self, mean):
        return mean.max(-1)


class Counting(netsim.Metric):
    slots = 0

    def slot(self, rows, network):
        self.slots += 1
        return np.full(rows["users/rate_bps"].shape[:-1], self.slots)

    def episode(self, mean):
        return -mean


def rewards_of(reward, overrides=SMALL):
    envs = gymnasium.make_vec(ID, 2, overrides=overrides, controls="flight", reward=reward)
    play(envs, lambda seen: np.zeros((2, 2)))
    return play(envs, lambda seen: np.zeros((2, 2)))


def test_a_metric_is_a_reward():
    expected = rewards_of(lambda rows, network: rows["users/rate_bps"][..., :4].max(-1))[0]
    assert expected.any()
    np.testing.assert_array_equal(rewards_of(Strongest())[0], expected)
    assert rewards_of(Counting())[0][:, 0].tolist() == [1, 2, 3, 4]  # its slot value, afresh in each episode
    rewards, info = rewards_of("energy_j")
    np.testing.assert_allclose(rewards.sum(0), info["energy_j"])


def test_a_scenarios_metric_is_a_reward_by_name_and_a_figure():
    expected = rewards_of(Strongest())[0]
    rewards, info = rewards_of("best_bps", SMALL | {"metrics.best_bps": f"{__file__}:Strongest"})
    np.testing.assert_array_equal(rewards, expected)
    np.testing.assert_array_equal(info["slot"]["best_bps"].max(-1), rewards[-1])
    assert (info["best_bps"] > 0).all() and (info["best_bps"] <= rewards.mean(0) * (1 + 1e-9)).all()


@pytest.mark.parametrize(
    ("reward", "reason"),
    [(Strongest, r"an instance, as in Strongest\(\)"), ("throughput_bps", "does not apply"), (3, "must be a function")],
)
def test_a_bad_reward_is_named(reward, reason):
    with pytest.raises(netsim.InputError, match=reason):
        rewards_of(reward)


def test_each_episode_is_drawn_as_it_goes():
    envs = gymnasium.make_vec(ID, 2, overrides=SMALL | {"csi.delay_s": 1}, render_mode="rgb_array")
    envs.reset(seed=0)
    before = envs.render()  # no report has come, so the two look the same
    envs.step(envs.action_space.sample())
    after = envs.render()
    assert (after[0].shape, after[0].dtype) == ((400, 640, 3), np.uint8)
    assert (before[0] == before[1]).all() and (after[0] != after[1]).any()

import runpy
import sys

import gymnasium
import numpy as np
import pytest
from environment_support import ID, SHORT, SMALL, make
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize
from support import EXAMPLES

import netsim

BRIEF = {"n_steps": 4, "batch_size": 4, "n_epochs": 1, "device": "cpu"}


def test_the_id_is_enough():
    assert PPO("MlpPolicy", ID, **BRIEF).learn(4).get_env().render().shape == (400, 640, 3)
    envs = make_vec_env(ID, 2, env_kwargs={"scenario": "crn", "overrides": SHORT})
    assert PPO("MlpPolicy", envs, **BRIEF).learn(8).ep_info_buffer[0]["l"] == 4


def test_dqn_takes_the_discrete_action():
    options = {"overrides": SHORT, "devices": "sbs1", "action": "discrete"}
    for env in (make("crn-crowded", **options), netsim.learning.sb3.vec_env("crn-crowded", 2, **options)):
        model = DQN("MlpPolicy", env, learning_starts=4, buffer_size=32, device="cpu").learn(16)
        assert model.replay_buffer.dones.any() and model.replay_buffer.rewards.any()


@pytest.mark.parametrize("truncate", [False, True])
def test_the_batch_plays_gymnasiums_episodes_and_resets_at_once(truncate):
    options = {"overrides": SMALL, "controls": "flight", "truncate": truncate}
    ours, theirs = netsim.learning.sb3.vec_env("irs-uav", 2, seed=7, **options), gymnasium.make_vec(ID, 2, **options)
    np.testing.assert_array_equal(ours.reset(), theirs.reset(seed=7)[0])
    actions, total = np.array([[0.1, 0.2], [0, -0.3]]), 0
    for step in range(4):
        (seen, _, done, infos), (last, reward, _, _, info) = ours.step(actions), theirs.step(actions)
        total += reward[1]
        assert done.tolist() == [step == 3] * 2
        assert infos[1]["slot"]["sum_rate_bps"] == info["slot"]["sum_rate_bps"][1]
    np.testing.assert_array_equal(infos[1]["terminal_observation"], last[1])
    np.testing.assert_array_equal(seen, theirs.step(actions)[0])
    assert (infos[1]["TimeLimit.truncated"], infos[1]["energy_j"]) == (truncate, info["energy_j"][1])
    assert infos[1]["episode"]["r"] == pytest.approx(total, rel=1e-5)


@pytest.mark.filterwarnings("error")
def test_its_wrappers_and_helpers_take_the_batch():
    envs = netsim.learning.sb3.vec_env("crn", 2, overrides=SHORT, observation="graph", truncate=True)
    model = PPO("MultiInputPolicy", VecNormalize(envs, norm_obs_keys=["x"]), **BRIEF).learn(8)
    assert evaluate_policy(model, model.get_env(), 2, return_episode_rewards=True)[1] == [4, 4]
    assert envs.render().shape == (800, 640, 3)
    with pytest.raises(netsim.InputError, match="make_vec_env"):
        netsim.learning.sb3.vec_env("crn", 2, overrides={"csi.jitter_s": 0.5})


def test_the_radio_example_trains_and_leaves_a_trace(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["sb3_radio.py", "1"])
    runpy.run_path(str(EXAMPLES / "sb3_radio.py"), run_name="__main__")
    ppo, greedy = capsys.readouterr().out.splitlines()
    assert ppo.startswith("PPO: ") and greedy.startswith("greedy: ")
    assert "violations 0.00%" in ppo
    assert netsim.open_trace(ppo.split()[-1]).attrs["controller"] == "PolicyController"

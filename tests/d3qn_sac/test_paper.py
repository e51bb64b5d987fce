"""`preset=paper` against the printed algorithm."""

import itertools

import numpy as np
import pytest
import torch
from d3qn_support import CHANGES, SMALL

import netsim
from netsim.control import load_controller
from netsim.learning import Task
from netsim.running.run import network_of
from netsim_agents.learners.d3qn_sac.learner import D3qnSacLearner
from netsim_agents.learners.d3qn_sac.paper.reward import mean_reward
from netsim_agents.learners.d3qn_sac.paper.settings import Settings
from netsim_agents.learners.d3qn_sac.paper.state import STATE


def after_a_step(overrides=(), **options):
    torch.manual_seed(0)
    learner = D3qnSacLearner("paper", episodes=1, minibatch=4, **options).chosen
    task = Task([network_of("irs-uav", SMALL | dict(overrides))], 0, "cpu", np.random.default_rng(0))
    learner.start(task)
    return learner, learner.step(task)


def test_it_updates_within_the_episode_and_stores_the_reward_that_it_reports():
    learner, curves = after_a_step(updates_per_slot=2)
    assert {int(state["step"]) for state in learner.optimiser.state.values()} == {2 * 7}  # from the second slot on
    rows = learner.replay.state_dict()["rows"]
    assert rows["goes_on"].tolist() == [True] * 7 + [False]
    assert rows["reward"].mean().item() == pytest.approx(curves["reward"], abs=1e-5)


@pytest.mark.parametrize("change", CHANGES)
def test_it_trains_in_other_networks(change):
    assert np.isfinite(list(after_a_step(change, updates_per_slot=0.3)[1].values())).all()


def test_the_reward_is_eq_26():
    # Straight on at 15 m/s for 8 s ends 20 m past a destination 100 m away, and takes c1 v^3 + c2 / v.
    class Coasting(netsim.Controller):
        controls, batched = ("flight",), True

        def act(self, obs):
            return netsim.Action(0 * obs.uavs.velocity_mps)

    network = network_of("irs-uav", SMALL | {"users.pu.protection.max_interference_dbm": -100})
    rollout = netsim.rollout(network, [Coasting(), "d3qn-sac,preset=paper,seed=1"], batch=2, device=None)
    excess = (rollout["radio/secondary_interference_w"][:, :, 0, :, 0] / 1e-13 - 1).clip(0).mean((1, 2))
    assert excess.min() > 0.1
    efficiency = rollout.summary["sum_rate_bps"] / 1e6 / (9.26e-4 * 15**3 + 2250 / 15)
    reward = mean_reward(Settings(interference_penalty=2, arrival_penalty=3), network, rollout, [])
    np.testing.assert_allclose(reward, efficiency - 2 * excess - 3 * 20 / 105 / 8, rtol=1e-4)


def test_the_mean_of_q_over_every_schedule_is_the_value():
    learner, _ = after_a_step({"spectrum.subchannels": 4}, updates_per_slot=0.3)
    rows, _ = learner.replay.sample(1, STATE)
    allowed, z = torch.tensor([[True, False, True, True]]), learner.policy.encoder(rows)
    entries = learner.policy.schedule(z, allowed)[0]
    every = torch.stack([entries[range(4), list(one)].mean() for one in itertools.product((0, 1, 3, 4), repeat=4)])
    assert every.std() > 1e-4 and entries[:, 2].isinf().all()
    torch.testing.assert_close(every.mean(), learner.policy.schedule.value(z.whole)[0, 0])


def test_the_shipped_weights_beat_their_start_and_random_on_their_own_reward():
    network = network_of("irs-uav")

    def reward(controller):
        rollout = netsim.rollout(network, controller, batch=8, device=None, training=False)
        return mean_reward(Settings(), network, rollout, getattr(controller, "charged", [])).mean()

    trained, start = (
        load_controller(f"d3qn-sac,preset=paper,{x}").form_for(network) for x in ("trained=true", "seed=1")
    )
    assert reward(trained) > max(reward(start), reward("random"))

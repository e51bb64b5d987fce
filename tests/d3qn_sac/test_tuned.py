"""The default preset: its queues, its rewards and its learning."""

import numpy as np
import pytest
import torch
from d3qn_support import CHANGES, SMALL, summary

import netsim
from netsim.learning import Task
from netsim.learning.training import train
from netsim.running.run import network_of
from netsim_agents.learners.d3qn_sac.learner import D3qnSacLearner
from netsim_agents.learners.d3qn_sac.tuned.backlog import Backlog, early_worth
from netsim_agents.learners.d3qn_sac.tuned.experience import Explorer
from netsim_agents.learners.d3qn_sac.tuned.learner import efficiency_gains
from netsim_agents.rules.greedy import Greedy

PERIODS = {f"control.{part}.period_s": 2 for part in ("flight", "surface", "radio")}


def explored(scenario="irs-uav", overrides=(), **options):
    learner = D3qnSacLearner(**options).chosen
    task = Task([network_of(scenario, SMALL | dict(overrides))], 1, "cpu", np.random.default_rng(0))
    learner.start(task)
    explorer = Explorer(learner.settings, learner.policy, drift=0.2)
    rollout = task.rollout(explorer, 2)
    return explorer.tables(rollout), rollout


@pytest.mark.parametrize("scenario", ["irs-uav", "irs-uav-deadline"])
@pytest.mark.parametrize("change", [*CHANGES, PERIODS])
def test_it_explores_safely_in_other_networks(scenario, change):
    tables, rollout = explored(scenario, change | {"uavs.uav.destination_m": [50, 0, 100]})
    assert all(np.isfinite(values).all() for table in tables.values() for values in table.values())
    assert rollout.summary["arrival_error_m"].max() < 5
    assert np.max(rollout.summary.get("pu_violation_rate", 0)) < 0.05


@pytest.mark.parametrize(
    ("scenario", "change"),
    [("irs-uav", {}), ("irs-uav", PERIODS), ("irs-uav", {"uavs.uav.battery_j": 700})],
)
def test_the_flights_rewards_add_up_to_the_missions_efficiency(scenario, change):
    tables, rollout = explored(scenario, change)
    gains = efficiency_gains(torch.tensor(tables["flight"]["totals"]), 10.0, 100.0)[:, 0]
    usual = 10 * 10e6 / 100  # bit/J
    efficiency = rollout.summary["energy_efficiency_bit_per_j"]
    assert gains.sum().item() == pytest.approx((efficiency / usual - 1).sum(), abs=1e-4)


def test_what_the_backlog_calls_due_and_is_not_sent_is_what_the_queue_drops():
    class Watching(Greedy):
        def reset(self, setup):
            super().reset(setup)
            self.backlog, self.due = Backlog(setup.network, setup.network.stations.members[1], setup.lead), []

        def act(self, obs):
            self.due.append(self.backlog.due(obs)[..., 0] * 10e6)
            return super().act(obs)

    watching = Watching()
    network = network_of("irs-uav-deadline", SMALL | {"users.bulk.queue.deadline_s": 3})
    rollout, members = netsim.rollout(network, watching, batch=8, device=None), network.stations.members[1]
    unsent = (np.stack(watching.due, 1) - rollout["users/rate_bps"][..., members]).clip(0)[:, :-1]
    dropped = rollout["traffic/dropped_packets"][:, 1:, members] * 12_000
    assert (dropped > 1e6).any((0, 1)).all()
    np.testing.assert_allclose(unsent, dropped, atol=13_000)


def test_an_early_bit_is_worth_the_drop_that_it_saves():
    # User 0 drops after slot 2. User 1 empties in slot 2, where user 0 could use the room. Slot 3 has room to spare.
    queue = np.array([[9, 9], [9, 9], [9, 5], [5, 5]])[None]
    dropped = np.array([[0, 0], [0, 0], [0, 0], [1, 0]])[None]
    rows = {"traffic/queue_bits": queue, "traffic/delivered_bits": 5 + 0 * queue, "traffic/dropped_packets": dropped}
    network = network_of("irs-uav-deadline", SMALL)
    worth = early_worth(network, rows | {"running": np.ones((1, 4), bool)}, np.arange(2), 0.5)
    assert worth[0].tolist() == [[0.25, 0.25], [0.5, 0.5], [0, 0], [1, 1]]


def test_a_short_training_beats_random_and_its_own_start():
    options = "d3qn-sac,episodes=16,updates_per_slot=0.3,minibatch=64,width=32,local_width=16,learning_rate=0.005"
    train("irs-uav", options, "out", steps=8, seed=1, overrides=SMALL, eval_episodes=0)
    start = "d3qn-sac,width=32,local_width=16,seed=1"
    trained, *others = (summary(one)["energy_efficiency_bit_per_j"] for one in ("out", start, "random"))
    assert trained > 1.1 * max(others)

import dataclasses

import numpy as np
import pytest
import torch

import netsim
from netsim.network import Channel
from netsim_agents.learners.policy_gradient.agent import GcnPg, new_policy
from netsim_agents.learners.policy_gradient.experience import wronged
from netsim_agents.learners.policy_gradient.networks import GraphEncoder
from netsim_agents.learners.policy_gradient.settings import Settings
from netsim_agents.learners.policy_gradient.state import Shape, observe
from netsim_agents.learners.reinforce import advantages, head_terms, returns_to_go

SHORT = {"time.duration_s": 4}
FADED = {"channels.ground_ground.shadowing_db": 6, "channels.ground_ground.fading": "redrawn"}


class Watched(GcnPg):
    def reset(self, setup):
        super().reset(setup)
        self.seen = []

    def act(self, obs):
        self.seen.append((obs, super().act(obs)))
        return self.seen[-1][1]


def test_returns():
    assert returns_to_go(np.array([1, 2, 4]), 0.5).tolist() == [3, 4, 4]


def test_a_worlds_luck_leaves_no_advantage():
    ahead = advantages(np.array([[1.0, 3.0, 11.0, 13.0]]), repeats=2)
    assert ahead == pytest.approx(np.array([[-1, 1, -1, 1]]), rel=0.01)


def test_a_head_counts_only_what_is_allowed():
    logits = torch.tensor([1.0, 3.0, 50.0]).log()
    picked, entropy, bonus = head_terms(logits, np.array(1), np.array([True, True, False]))
    assert (picked.exp(), entropy / np.log(2), bonus.exp() ** 2) == pytest.approx((3 / 4, 0.8113, 3 / 16), rel=1e-4)


def test_two_graph_layers_reach_two_edges():
    torch.manual_seed(0)
    features, path = torch.randn(1, 5, 3, requires_grad=True), torch.diag(torch.ones(4), 1)
    GraphEncoder(5, 3, [32, 64])(features, (path + path.T)[None])[0, :64].sum().backward()
    assert (features.grad[0] != 0).any(-1).tolist() == [True, True, True, False, False]


def test_edges_join_all_links_and_then_those_that_shared_a_block():
    agent = Watched()
    schedule = netsim.rollout("crn-crowded", agent, device=None, overrides=SHORT)["radio/schedule"][0, 0, ..., 0]
    first, second = (observe(obs, nearest_first=True) for obs, _ in agent.seen[:2])
    assert (first.edges > 0).sum() == 8 * 7
    shared = {(a, b) for block in schedule.T for a in block for b in block if a != b and min(a, b) >= 0}
    assert shared
    assert {tuple(pair) for pair in second.user[0][np.argwhere(second.edges[0])]} == shared


@pytest.mark.parametrize(
    ("name", "options", "heeded"),
    [
        ("gcn-pg", {}, ["features", "distances", "edges"]),
        ("gcn-pg", {"edges": False}, ["features", "distances"]),
        ("gcn-pg", {"distances": False}, ["features", "edges"]),
        ("mlp-pg", {}, ["features", "distances"]),
        ("cnn-pg", {}, ["features", "distances"]),
    ],
)
def test_what_each_network_heeds(name, options, heeded):
    agent = Watched()
    netsim.rollout("crn-crowded", agent, device=None, overrides=SHORT)
    obs = agent.seen[0][0]
    state, policy = observe(obs, nearest_first=True), new_policy(name, Shape.of(obs.network), Settings(**options))
    for part in "features", "distances", "edges":
        changed = dataclasses.replace(state, **{part: getattr(state, part) / 2})
        assert policy(changed)[0].equal(policy(state)[0]) != (part in heeded)


@pytest.mark.parametrize("overrides", [{}, FADED])
def test_neither_the_policy_nor_its_guard_reads_csi(overrides):
    class Blind(GcnPg):
        def act(self, obs):
            users = obs.users
            spoilt = {name: getattr(users, name) * np.nan for name in ("gain", "los_share", "rate_bps")}
            channel = Channel(users.channel.propagation, users.channel.taps * np.nan, None)
            return super().act(dataclasses.replace(obs, users=dataclasses.replace(users, channel=channel, **spoilt)))

    seeing, blind = (
        netsim.rollout("crn-crowded", agent, batch=16, device=None, overrides=SHORT | overrides)["radio/beams"]
        for agent in (GcnPg(), Blind())
    )
    assert np.array_equal(seeing, blind)


@pytest.mark.parametrize(
    ("overrides", "most"),
    [
        ({}, 0),
        ({"csi.period_s": 4, "users.pu.mobility.max_speed_mps": 10}, 0.001),
        ({"channels.ground_ground.shadowing_db": 6}, 0.004),
        (FADED, 0.01),
    ],
)
def test_the_guard_protects_from_positions(overrides, most):
    guarded, bare = (
        netsim.run("crn-crowded", name, episodes=200, batch=200, overrides=SHORT | overrides, record="none").summary
        for name in ("gcn-pg", "gcn-pg,guard=false")
    )
    assert guarded["pu_violation_rate"] <= most < 0.1 < bare["pu_violation_rate"]
    assert guarded["sum_rate_bps"] > 0
    assert guarded["cuts"] == bare["cuts"] == 0


@pytest.mark.parametrize(
    "overrides", [{}, {"users.pu.protection": {"min_sinr_db": None, "max_interference_dbm": -100}}]
)
def test_the_penalty_counts_what_the_engine_counts(overrides):
    agent = Watched(guard=False)
    counted = netsim.rollout("crn-crowded", agent, batch=32, device=None, overrides=SHORT | overrides)
    assert counted["primary/violations"].any()
    assert np.array_equal([wronged(*seen) for seen in agent.seen], counted["primary/violations"].T)


@pytest.mark.parametrize("name", ["gcn-pg", "mlp-pg", "cnn-pg"])
def test_an_untrained_agent_draws_alike_in_any_batch_and_back_end(name):
    alone, batched = (
        netsim.run("crn", name, episodes=3, batch=batch, overrides=SHORT, record="none").figures["sum_rate_bps"]
        for batch in (1, 3)
    )
    on_torch = netsim.rollout("crn", name, batch=3, overrides=SHORT, training=False)
    assert alone == pytest.approx(batched, rel=1e-5)
    assert alone == pytest.approx(on_torch.summary["sum_rate_bps"].numpy(), rel=1e-4)
    assert (on_torch["radio/schedule"][:, 0] != on_torch["radio/schedule"][:, 1]).any()

"""Each head on a toy problem whose answer is known."""

import math

import pytest
import torch
from torch.distributions import Normal, TanhTransform, TransformedDistribution

from netsim_agents.learners.d3qn_sac.heads import Actor, D3qn, DuelingQ, Sac


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def descend(head, modules, loss, steps):
    optimiser = torch.optim.Adam([p for module in modules for p in module.parameters() if p.requires_grad], 1e-2)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = 1e-2 * min(1, 2 - 2 * step / steps)
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()
        head.follow(0.2)


def test_d3qn_finds_the_values_of_a_chain_and_keeps_to_its_mask():
    # Three states in a row. Idle stops for 0.3 and choice 1 moves on, which pays 1 at the end.
    # Choice 2 stops for 2, but only state 0 allows it.
    z = torch.cat([torch.eye(3)[:, None].expand(3, 2, 3), torch.eye(2).expand(3, 2, 2)], -1)
    allowed = torch.tensor([[True, True], [True, False], [True, False]])
    state, choice = torch.tensor([0, 0, 0, 1, 1, 2, 2]), torch.tensor([0, 1, 2, 0, 1, 0, 1])
    reward, goes_on = torch.tensor([0.3, 0, 2, 0.3, 0, 0.3, 1]), (choice == 1) & (state < 2)
    head, after = D3qn(DuelingQ(5, 32)), (state + 1) % 3

    def loss():
        wanted = reward + 0.8 * goes_on * head.best(z[after], allowed[after])[1]
        return head.loss(z[state], allowed[state], choice, wanted)

    descend(head, [head], loss, 200)
    known = torch.tensor([[0.3, 0.64, 2], [0.3, 0.8, -math.inf], [0.3, 1, -math.inf]])
    torch.testing.assert_close(head.online(z, allowed), known, atol=0.02, rtol=0)
    assert head.best(z, allowed)[0].tolist() == [2, 1, 1]


def test_double_q_values_the_online_choice_with_the_target():
    head, z, allowed = D3qn(DuelingQ(3, 8)), torch.randn(200, 4, 3), torch.ones(200, 4, dtype=torch.bool)
    head.target.load_state_dict(DuelingQ(3, 8).state_dict())
    choice, value = head.best(z, allowed)
    assert torch.equal(choice, head.online(z, allowed).argmax(-1))
    assert torch.equal(value, head.target(z, allowed)[range(200), choice])
    assert (value < head.target(z, allowed).max(-1).values).any()


def test_the_actors_density_is_that_of_a_squashed_gaussian():
    actor, z = Actor(2, 8, 1), torch.ones(20_000, 2)
    with torch.no_grad():
        action, log_density = actor.sample(z)
    free = action.atanh()
    fitted = TransformedDistribution(Normal(free.mean(), free.std()), TanhTransform())
    assert (fitted.log_prob(action)[:, 0] - log_density).abs().mean() < 0.02


def test_sac_solves_a_two_step_problem_and_meets_its_entropy_target():
    # x moves by the action, twice. Each move costs its square and so does the last x, so both best moves are -x0 / 3.
    actor = Actor(2, 32, 1)
    head = Sac({"move": actor}, temperature=0.05, target_entropy=-0.5)

    def loss():
        x, last = 2 * torch.rand(128, 1, 1) - 1, torch.randint(2, (128, 1, 1)).float()
        move = 2 * torch.rand(128, 1, 1) - 1
        z, after = {"move": torch.cat([x, last], -1)}, {"move": torch.cat([x + move, 1 + 0 * x], -1)}
        wanted = (-(move**2) - last * (x + move) ** 2)[..., 0] + (1 - last[..., 0]) * head.soft_value(after)
        return head.critic_loss(z, {"move": move}, wanted) + head.actor_loss(z)

    descend(head, [head, actor], loss, 350)
    x = torch.linspace(-0.9, 0.9, 7)[:, None]
    for last, share in ((0, 1 / 3), (1, 1 / 2)):
        torch.testing.assert_close(actor.mode(torch.cat([x, last + 0 * x], -1)), -share * x, atol=0.07, rtol=0)
    z = torch.stack([2 * torch.rand(4000) - 1, torch.randint(2, (4000,))], -1)
    assert -actor.sample(z)[1].mean().item() == pytest.approx(-0.5, abs=0.2)


def test_sac_credits_items_that_share_one_reward():
    actor = Actor(1, 32, 1)
    head = Sac({"cells": actor}, temperature=0.01, target_entropy=-1)

    def loss():
        goal, action = torch.rand(32, 4, 1) - 0.5, 2 * torch.rand(32, 4, 1) - 1
        z = {"cells": goal}
        return head.critic_loss(z, {"cells": action}, -((action - goal) ** 2).mean(1)) + head.actor_loss(z)

    descend(head, [head, actor], loss, 300)
    goal = torch.linspace(-0.4, 0.4, 5)[:, None]
    torch.testing.assert_close(actor.mode(goal), goal, atol=0.1, rtol=0)

"""Train one policy for both secondary stations of `crn-crowded`, and score it: python many_agents.py [STEPS]"""

import sys

import numpy as np
import torch

import netsim
from netsim.learning.multi_agent import TeamController
from netsim.running import interval

torch.set_num_threads(1)
torch.manual_seed(0)
# Each user picks a subchannel and a power level, and the guards protect the primary users.
options = {"agents": ["sbs1", "sbs2"], "action": "multi-discrete", "guarded": True, "neighbours": 4}
env = netsim.parallel_env("crn-crowded", num_envs=256, overrides={"time.duration_s": 4}, **options)
(features,), choices = env.single_observation_spaces["sbs1"].shape, env.single_action_spaces["sbs1"].nvec
hidden = [torch.nn.Linear(features, 128), torch.nn.ReLU(), torch.nn.Linear(128, 128), torch.nn.ReLU()]
model = torch.nn.Sequential(*hidden, torch.nn.Linear(128, 1 + choices.sum()))
optimiser = torch.optim.Adam(model.parameters(), 2e-3)
seen, _ = env.reset(seed=1)
centre, spread = seen["sbs1"].mean(0), seen["sbs1"].std(0) + 0.1


def decide(seen):
    """The reward that it expects, and a distribution over each user's choices."""
    output = model(torch.as_tensor((seen - centre) / spread))
    return output[..., 0], torch.distributions.Categorical(logits=output[..., 1:].unflatten(-1, (len(choices), -1)))


def score(name, controller):
    """`run` draws layouts that training never does."""
    result = netsim.run("crn-crowded", controller, seed=7, episodes=200, batch=200, overrides={"time.duration_s": 10})
    rate, violations = interval(result.figures["sum_rate_bps"] / 1e6), interval(result.figures["pu_violation_rate"])
    print("{}: {:.2f} ± {:.2f} Mbit/s, violations {:.1%} ± {:.1%}, in".format(name, *rate, *violations), result.trace)


team = TeamController(lambda seen: decide(seen)[1].sample().numpy(), vectorised=True, **options)
score("untrained", team)
for _ in range(int(sys.argv[1]) if sys.argv[1:] else 2500):  # REINFORCE, in which every agent's step is a sample
    expected, policy = decide(np.stack(list(seen.values())))
    actions = policy.sample()
    seen, rewards, *_ = env.step(dict(zip(env.agents, actions.numpy(), strict=True)))
    surprise = torch.as_tensor(np.stack(list(rewards.values())), dtype=torch.float32) - expected
    gain = surprise.detach() * policy.log_prob(actions).sum(-1) + 0.003 * policy.entropy().sum(-1)
    optimiser.zero_grad()
    (0.5 * surprise**2 - gain).mean().backward()
    optimiser.step()
    if not env.agents:
        seen, _ = env.reset()
score("trained", team)
score("greedy", "greedy")

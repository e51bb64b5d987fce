"""What each part of gcn-pg is worth on crn-crowded. It prints the tables of budgets and ablations in docs/gcn-pg.md.

python benchmarks/ablate_gcn_pg.py [reproductions/crn/scale]

Trainings are kept under results/ablate-gcn-pg. Every row goes through the same guard.
Given the folder of the scaling study, it sets each graph network there against its own constant instead.
"""

import dataclasses
import json
import sys
from pathlib import Path

import common  # noqa: F401  (one thread)
import numpy as np

import netsim
from netsim.learning.training import train
from netsim.report.tables import with_interval
from netsim_agents.learners.policy_gradient.agent import GcnPg
from netsim_agents.learners.policy_gradient.state import observe
from netsim_agents.rules.greedy import Greedy

FOLDER = Path("results/ablate-gcn-pg")
SCENARIO = netsim.load_scenario("crn-crowded", {"time.duration_s": 10})
SEEDS, STEPS, EPISODES = (1, 2, 3), 1000, 400


class Ablated(GcnPg):
    """Takes its blocks and its levels each from the network, from `greedy` (the rule) or from a constant.

    The constant is the head's own commonest choice for each link, on worlds apart from those that are scored.
    """

    def __init__(self, weights, blocks="network", levels="network", edges=True, usual=None):
        super().__init__(weights)
        self._sources, self._usual, self.choices = (blocks, levels), usual, []
        self._trained[0].policy.settings = self._trained[0].settings.model_copy(update={"edges": edges})

    def reset(self, setup):
        super().reset(setup)
        self._rule = Greedy()
        self._rule.setup = setup
        self._rule.reset(setup)

    def choose(self, obs):
        choice, user = super().choose(obs), observe(obs, nearest_first=True).user
        self.choices.append(choice)
        options = {"network": (choice.block, choice.level), "rule": self._ruled(obs, user), "constant": self._usual}
        block, level = (np.broadcast_to(options[one][head], user.shape) for head, one in enumerate(self._sources))
        return dataclasses.replace(choice, asked=self.command(obs, user, block, level))

    def _ruled(self, obs, user):
        """greedy's block and level for each link. One that it leaves idle has the highest level."""
        action = self._rule.act(obs)
        holds = action.schedule[..., 0][:, self._station] == user[..., None]
        amplitude = (abs(action.beams[..., 0, 0][:, self._station]) * holds).sum(-1)
        level = abs(self._amplitudes[self._station] - amplitude[..., None]).argmin(-1)
        return np.where(holds.any(-1), holds.argmax(-1), holds.shape[-1]), np.where(holds.any(-1), level, -1)


def commonest(weights, scenario=SCENARIO):
    """The allocation of blocks that it makes most often, and each link's commonest level."""
    agent = Ablated(weights)
    netsim.rollout(scenario, agent, batch=EPISODES, device=None)
    blocks, counts = np.unique(np.concatenate([one.block for one in agent.choices]), axis=0, return_counts=True)
    levels = np.concatenate([one.level for one in agent.choices])
    return blocks[counts.argmax()], np.array([np.bincount(link).argmax() for link in levels.T])


def trained(learner, steps=STEPS):
    folders = [FOLDER / f"{learner}-{steps}-{seed}" for seed in SEEDS]
    for seed, folder in zip(SEEDS, folders, strict=True):
        train(SCENARIO, learner, folder, steps=steps, seed=seed, resume=True, eval_episodes=0)
    return [str(folder / "best.pt") for folder in folders]


def scores(controllers, scenario=SCENARIO, episodes=EPISODES):
    """[2, controllers]: the mean sum rate, and the share of violations."""
    runs = [netsim.run(scenario, one, episodes=episodes, batch=episodes, record="none") for one in controllers]
    return np.array([[run.summary[name] for run in runs] for name in ("sum_rate_bps", "pu_violation_rate")])


def main():
    files = trained("gcn-pg")
    usual = [commonest(file) for file in files]
    ablations = {
        "as trained": {},
        "edges removed after training": {"edges": False},
        "constant blocks": {"blocks": "constant"},
        "the rule's blocks": {"blocks": "rule"},
        "constant levels": {"levels": "constant"},
        "the rule's levels": {"levels": "rule"},
        "both constant": {"blocks": "constant", "levels": "constant"},
    }
    rows = {
        name: [Ablated(file, usual=own, **options) for file, own in zip(files, usual, strict=True)]
        for name, options in ablations.items()
    }
    for option in ("edges", "distances", "guard"):
        rows[f"trained with `{option}=false`"] = [GcnPg(file) for file in trained(f"gcn-pg,{option}=false")]
    rows["`guard=false` after training"] = [GcnPg(file, guard=False) for file in files]
    for steps in (300, 4000):
        rows[f"trained for {steps:,} steps"] = [GcnPg(file) for file in trained("gcn-pg", steps)]
    found, rule_bps = {name: scores(controllers) for name, controllers in rows.items()}, scores(["greedy"])[0, 0]

    print("| `gcn-pg` | Sum rate, % of `greedy`'s | Change, points | Violations, % |")
    for name, (rate_bps, violations) in found.items():
        share, change = (with_interval(x / rule_bps, 0.01) for x in (rate_bps, rate_bps - found["as trained"][0]))
        print(f"| {name} | {share} | {change} | {with_interval(violations, 0.01)} |")


def at_scale(sweep):
    trainings = [
        one for one in json.loads((sweep / "sweep.json").read_text())["trainings"] if one["controller"] == "gcn-pg"
    ]
    for start in range(0, len(trainings), len(SEEDS)):
        values, rates_bps = trainings[start]["values"], []
        scenario = netsim.load_scenario(SCENARIO, values)
        for one in trainings[start : start + len(SEEDS)]:
            file = str(sweep / one["folder"] / "best.pt")
            constant = Ablated(file, "constant", "constant", usual=commonest(file, scenario))
            rates_bps.append(scores([constant], scenario, 100)[0, 0])
        print(f"{2 * values['users.pu.count']} links, both constant: {with_interval(np.array(rates_bps), 1e6)} Mbit/s")


if __name__ == "__main__":
    at_scale(Path(sys.argv[1])) if sys.argv[1:] else main()

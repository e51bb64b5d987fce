"""Each head of a trained `d3qn-sac` against a constant and against `greedy`'s rule.

python benchmarks/d3qn_ablations.py SCENARIO [FOLDER] [--episodes 50] [--seed 0]

Without a training folder it takes the shipped weights. One head is replaced at a time, and nothing is trained again.
"""

import argparse
import sys

import common  # noqa: F401  (one thread)
import numpy as np

import netsim
from netsim.control import load_controller
from netsim.report.tables import plus_minus, with_interval
from netsim.running import interval
from netsim_agents.learners.d3qn_sac.tuned.agent import Tuned
from netsim_agents.rules.greedy import Greedy

# Straight on, as fast as it may; equal shares of the surface; equal power, with a null 20 dB deep.
CONSTANTS = {"flight": [1.0, 0.0], "surface": [1.0], "beams": [0.0, 0.0]}
HEADS = ("flight", "surface", "schedule", "beams")


class Ablated(Tuned):
    """The constant schedule gives the users the subchannels in turn."""

    def __init__(self, trained, head, by):
        super().__init__(trained.settings, trained.policy)
        self._swap, self._rule = (head, by), Greedy(fair=by == "fair rule")
        self._ruled = head if by.endswith("rule") else None

    def reset(self, setup):
        super().reset(setup)
        self._rule.setup = setup
        self._rule.reset(setup)

    def act(self, obs):
        self._ruling = self._rule.act(obs) if self._ruled else None
        return super().act(obs)

    def flight(self, obs):
        return self._ruling.acceleration_mps2 if self._ruled == "flight" else super().flight(obs)

    def surface(self, obs):
        return self._ruling.coefficients if self._ruled == "surface" else super().surface(obs)

    def radio(self, obs):
        self._obs = obs
        return super().radio(obs)

    def _schedule(self, radio, links):
        if self._ruled == "schedule":
            return radio.choice(self._rule.radio(self._obs)[0])
        if self._swap == ("schedule", "constant"):
            return np.broadcast_to(1 + np.arange(links.shape[-3]) % links.shape[-2], links.shape[:-2])
        if self._swap == ("schedule", "blind to deadlines"):
            self._due = np.broadcast_to(self._due[..., -1:], self._due.shape)
        return super()._schedule(radio, links)

    def _beams(self, radio, choice, seen):
        return radio.closed_form(choice) if self._ruled == "beams" else super()._beams(radio, choice, seen)

    def _continuous(self, head, seen):
        if self._swap == (head, "constant"):
            return np.tile(np.float32(CONSTANTS[head]), (*seen.shape[:-1], 1))
        return super()._continuous(head, seen)


def main(scenario: str, folder: str | None, episodes: int, seed: int) -> None:
    network = netsim.Network(netsim.load_scenario(scenario))
    trained = load_controller(folder or "d3qn-sac,trained=true").form_for(network)
    if trained.preset != "tuned":
        sys.exit(f"{folder} was trained with preset={trained.preset}; these ablations are of the default")
    swaps = [(head, by) for head in HEADS for by in ("constant", "rule")]
    figure, unit, scale = "energy_efficiency_bit_per_j", "kbit/J", 1e3
    if network.users.queued.any():
        swaps += [("schedule", "fair rule"), ("schedule", "blind to deadlines")]
        figure, unit, scale = "throughput_bps", "Mbit/s", 1e6
    controllers = {"as trained": trained} | {f"{head}: {by}": Ablated(trained, head, by) for head, by in swaps}
    controllers |= {name: name for name in ("greedy", "greedy,fair=true")}
    print(f"| `{scenario}` | {unit} | Paired change, % | Violations, % |\n|---|---|---|---|")
    whole = None
    for name, controller in controllers.items():
        figures = netsim.run(network, controller, episodes=episodes, seed=seed, batch=64, record="none").figures
        whole = figures[figure] if whole is None else whole
        change = plus_minus(interval(figures[figure] - whole), whole.mean() / 100, True)
        violations = with_interval(figures["pu_violation_rate"], 0.01)
        print(f"| {name} | {with_interval(figures[figure], scale)} | {change} | {violations} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("scenario")
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--episodes", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    main(**vars(parser.parse_args()))

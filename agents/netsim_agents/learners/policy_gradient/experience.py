"""The agent as it trains, and what its requests would have done without the guard."""

import numpy as np

from netsim import Action, Observation
from netsim.physics.arrays import to_numpy
from netsim.physics.signal import link_powers_w, violates
from netsim_agents.learners.policy_gradient.agent import Choice, PolicyAgent


class Explorer(PolicyAgent):
    """Draws its actions, and keeps them with their gradients."""

    def __init__(self, rng: np.random.Generator) -> None:
        super().__init__(sample=True)
        self._rng = rng
        self.choices: dict[int, Choice] = {}  # by slot
        self.wronged: dict[int, np.ndarray] = {}

    def uniform(self, *shape: int) -> np.ndarray:
        # An episode's own stream would make the tries in one world all alike.
        return self._rng.uniform(1e-12, 1, self.setup.lead + shape)

    def act(self, obs: Observation) -> Action:
        choice = self.choices[obs.slot] = self.choose(obs)
        if self._guard:
            self.wronged[obs.slot] = wronged(obs, choice.asked)
        return self.guarded(obs, choice.asked)


def wronged(obs: Observation, asked: Action) -> np.ndarray:
    """[B]: the primary users whose limits this request would break, on the reported channel."""
    users, stations, reports = obs.network.users, obs.network.stations, obs.users
    channels, schedule, beams, known = map(to_numpy, (obs.channels(), asked.schedule, asked.beams, reports.known))
    beams = np.where(stations.jammer[:, None, None, None], to_numpy(obs.issued.beams), beams)
    signal_w, others_w = link_powers_w(channels, schedule, beams)
    user, signal_w, others_w = (array[..., stations.primary, :, :] for array in (schedule, signal_w, others_w))
    sinr, secondary_w = signal_w / (others_w.sum(1) + users.noise_w[user]), others_w[:, stations.secondary].sum(1)
    violated = violates(secondary_w, sinr, users.max_interference_w[user], users.min_sinr[user])
    heard = (user >= 0) & known[np.arange(len(user))[:, None, None, None], user]
    return (violated & heard).sum((1, 2, 3))

"""A policy's orders to users, such as to change station. Each is a choice, in which 0 sends no order."""

import numpy as np

from netsim.control import Action, Observation
from netsim.learning.roster import Roster


class OrderChoices:
    """`counts` has the number of choices in each entry, [X, ...], of every field that the roster's users obey."""

    def __init__(self, roster: Roster) -> None:
        self._roster, self._limits, self.counts = roster, roster.network.order_limits(), {}
        for name, limits in self._limits.items():
            if len(counts := roster.order_counts(name)):
                self.counts[name] = np.multiply.outer(1 + counts, np.ones(limits.shape[1:], int))

    def decode(self, obs: Observation, name: str, picks: np.ndarray) -> np.ndarray:
        """[..., X, ...] -> that field of an Action."""
        users, says = self._roster.orders(obs, name)
        flat = picks.reshape(*users.shape, -1)
        told = np.where(flat > 0, np.take_along_axis(says, flat - 1, -1), -1)
        lead, shape, places = users.shape[:-1], self._limits[name].shape, np.nonzero(users >= 0)
        field = np.full((*lead, shape[0], flat.shape[-1]), -1)
        field[(*places[:-1], users[places])] = told[places]
        return field.reshape(lead + shape)

    def encode(self, obs: Observation, name: str, action: Action) -> np.ndarray:
        """The inverse, for one episode."""
        users, says = self._roster.orders(obs, name)
        told = getattr(action, name)[users].reshape(len(users), -1, 1)
        matches = (told == says[:, None]) & (told >= 0)
        return np.where(matches.any(-1), 1 + matches.argmax(-1), 0).reshape(self.counts[name].shape)

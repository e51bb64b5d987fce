"""Which users a policy's choices stand for. One policy for the network picks among all that a station may serve."""

import numpy as np

from netsim.control import Observation
from netsim.network import Network


def padded(rows: list[np.ndarray], dtype: type) -> tuple[np.ndarray, np.ndarray]:
    """Rows of different lengths as one table that is filled up with -1, and those lengths."""
    lengths = np.array([len(row) for row in rows], int)
    table: np.ndarray = np.full((len(rows), lengths.max(initial=0)), -1, dtype)
    for index, row in enumerate(rows):
        table[index, : len(row)] = row
    return table, lengths


def at(values: np.ndarray, lead: tuple[int, ...], *indices: np.ndarray) -> np.ndarray:
    """Each episode's `values[indices]`. The last index has the leading axes, and the others broadcast against it."""
    if not lead:
        return values[indices]
    return values[(np.arange(lead[0]).reshape(-1, *(1,) * (indices[-1].ndim - 1)), *indices)]


def for_each_episode(table: np.ndarray, obs: Observation) -> np.ndarray:
    return np.broadcast_to(table, obs.serving.shape[:-1] + table.shape)


def obeying(network: Network, order: str) -> np.ndarray:
    """[U]: who takes this field of an Action."""
    if order == "sensing":
        assert network.detectors
        return network.detectors.picks > 0
    users, groups = network.users, network.scenario.users.values()
    return users.roams & np.array([group.association == "commanded" for group in groups])[users.group]


class Roster:
    """For the devices in `indices`, which lists them for each part. S and R count only those.

    A choice means the same user throughout. While another station serves that user, it means nobody.
    """

    pads_layers = True  # spaces have as many layers as the network's deepest station

    def __init__(self, network: Network, indices: dict[str, np.ndarray]) -> None:
        self.network, self.stations = network, indices["radio"]
        # A jammer has no users, so it is given one that stands for jamming.
        self.jams = network.stations.jammer[self.stations]
        self.candidates = [
            np.zeros(1, int) if jams else network.stations.candidates[station]
            for station, jams in zip(self.stations, self.jams, strict=True)
        ]
        self._table, self.counts = padded(self.candidates, int)  # [S]: how many users each station chooses from
        self._tables: dict[tuple[int, ...], np.ndarray] = {}
        secondary = np.flatnonzero(network.users.secondary)
        self._targets = secondary if len(secondary) else np.arange(len(network.users))
        self._surfaces, self.target_count = len(indices["surface"]), len(self._targets)

    def users(self, obs: Observation) -> np.ndarray:
        """[..., S, K]: the user behind each of a station's choices, or -1."""
        lead = obs.serving.shape[:-1]
        if self.network.users.any_roam:
            served = (obs.serving[..., self._table] == self.stations[:, None]) | self.jams[:, None]
            return np.ascontiguousarray(np.where(served, self._table, -1))
        if lead not in self._tables:
            self._tables[lead] = for_each_episode(self._table, obs).copy()
        return self._tables[lead]

    def targets(self, obs: Observation) -> np.ndarray:
        """[..., R, K]: the users at whom each surface can aim."""
        return for_each_episode(np.tile(self._targets, (self._surfaces, 1)), obs)

    def order_counts(self, order: str) -> np.ndarray:
        """[X]: for each user who may be sent this order, how many things it can say."""
        users = self._ordered(order)
        if order == "serving":
            return self.network.users.can_join[:, users].sum(0)
        return np.full(len(users), self.network.order_limits()[order].choices)

    def orders(self, obs: Observation, order: str) -> tuple[np.ndarray, np.ndarray]:
        """Those users, [..., X], and what each choice tells them, [..., X, C]. Either may hold -1."""
        users = self._ordered(order)
        if order == "serving":
            says = padded([np.flatnonzero(self.network.users.can_join[:, user]) for user in users], int)[0]
        else:
            says = np.tile(np.arange(self.network.order_limits()[order].choices), (len(users), 1))
        return for_each_episode(users, obs), for_each_episode(says, obs)

    def _ordered(self, order: str) -> np.ndarray:
        return np.flatnonzero(self.network.users.can_join[self.stations].any(0) & obeying(self.network, order))

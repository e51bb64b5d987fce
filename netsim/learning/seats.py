"""A fixed number of seats for each device's users, so that an agent's spaces stay the same as users come and go."""

import numpy as np

from netsim.compiled import kernel
from netsim.control import Observation
from netsim.control.cells import cells
from netsim.learning.discrete import chooses_by_user
from netsim.learning.roster import Roster, at, obeying
from netsim.network import Network
from netsim.scenario import PARTS


def cell_stations(network: Network, part: str) -> np.ndarray:
    """[X, S + 1]: the stations whose users are each device's own. The last column is for users with no station."""
    cell, count = network.shared(cells), len(network.stations)
    own = np.eye(count, dtype=bool) if part == "radio" else cell[part][:, None] == cell["radio"]
    return np.pad(own, ((0, 0), (0, 1)))


def station_kind(network: Network, station: int) -> tuple:
    """Stations of one kind have the same spaces."""
    spec = network.stations.specs[station]
    radio = int(network.stations.antennas[station]), spec.layers, len(network.stations.levels_w[station])
    return spec.role, spec.policy, *radio, chooses_by_user(network, station)


def seat_counts(network: Network, part: str, max_users: int | None) -> np.ndarray:
    """[X]: for every device of a part."""
    return network.shared(_seat_counts, part, max_users)


def _seat_counts(network: Network, part: str, max_users: int | None) -> np.ndarray:
    """One for each fixed user, and for roaming ones their mean number plus two standard deviations of a Poisson law."""
    users, own = network.users, cell_stations(network, part)[:, :-1]
    share = own.astype(int) @ users.can_join / np.maximum(users.can_join.sum(0), 1)
    wanted = np.ceil(share.sum(1) + 2 * np.sqrt((share * (share < 1)).sum(1)) - 1e-9)
    counts = np.minimum(wanted, (share > 0).sum(1)).clip(1).astype(int)
    kinds = [station_kind(network, row) if part == "radio" else () for row in range(len(own))]
    most = {kind: max_users or counts[[other == kind for other in kinds]].max() for kind in set(kinds)}
    return np.array([most[kind] for kind in kinds], int)


class Seats:
    """Of X devices of one part. Each seats its users in the scenario's order."""

    def __init__(self, network: Network, part: str, devices: np.ndarray, max_users: int | None) -> None:
        self._own, self.counts = cell_stations(network, part)[devices], seat_counts(network, part, max_users)[devices]
        self._period = network.scenario.time.every(network.scenario.part(part).period_s)
        self._last: tuple[Observation | None, np.ndarray] = None, np.zeros(0)

    def served(self, obs: Observation) -> np.ndarray:
        """[..., X, U]"""
        return self._own.T[obs.serving].mT

    def __call__(self, obs: Observation) -> np.ndarray:
        """[..., X, K]: a user, or -1. Where there are too many, the active ones take turns."""
        if obs is not self._last[0]:
            self._last = obs, self._seated(obs)
        return self._last[1]

    def _seated(self, obs: Observation) -> np.ndarray:
        waiting, seats = self.served(obs), self.counts[:, None]
        place = waiting.cumsum(-1) - 1
        if (crowded := place[..., -1:] >= seats).any():
            waiting = waiting & (~crowded | obs.users.active[..., None, :])
            place = waiting.cumsum(-1) - 1
            count = place[..., -1:] + 1
            place = (place - (count > seats) * seats * (obs.slot // self._period)) % np.maximum(count, 1)
        seated = np.nonzero(waiting & (place < seats))
        users = np.full((*waiting.shape[:-1], self.counts.max(initial=0)), -1)
        users[(*seated[:-1], place[seated])] = seated[-1]
        return users


def strongest(score: np.ndarray, count: int) -> np.ndarray:
    """[..., X] -> [..., count]: the places of the highest positive scores, falling, and then -1."""
    places = np.empty((*score.shape[:-1], count), int)
    _rank(
        (), np.ascontiguousarray(score, float).reshape(places.size // count, score.shape[-1]), places.reshape(-1, count)
    )
    return places


@kernel
def _rank(scores: np.ndarray, places: np.ndarray, /) -> None:
    """An insertion sort of each row that keeps only its head. Of equal scores, the earlier comes first."""
    places.fill(-1)
    for row, best in enumerate(places):
        for place, score in enumerate(scores[row]):
            rank = len(best)
            while score > 0 and rank and (best[rank - 1] < 0 or score > scores[row, best[rank - 1]]):
                rank -= 1
                if rank + 1 < len(best):
                    best[rank + 1] = best[rank]
                best[rank] = place


class Seating(Roster):
    """An agent's choices stand for seats, and it hands a user over to one of that user's `neighbours`."""

    pads_layers = False

    def __init__(
        self, network: Network, indices: dict[str, np.ndarray], max_users: int | None, neighbours: int
    ) -> None:
        super().__init__(network, indices)
        self.seats = {part: Seats(network, part, indices[part], max_users) for part in PARTS}
        self.counts = np.where(self.jams, 1, self.seats["radio"].counts)
        self.target_count, self.neighbour_count = int(self.seats["surface"].counts.max(initial=0)), neighbours
        others = np.arange(len(network.stations)) != self.stations[:, None, None]
        self._others_w = others * network.stations.subchannel_w
        self._obeying = {order: obeying(network, order) for order in network.order_limits()}

    def users(self, obs: Observation) -> np.ndarray:
        users = self.seats["radio"](obs)
        return np.where(self.jams[:, None], 0, users) if self.jams.any() else users

    def targets(self, obs: Observation) -> np.ndarray:
        return self.seats["surface"](obs)

    def neighbours(self, obs: Observation) -> np.ndarray:
        """[..., S, K, N]: the other stations that each seated user hears best, or -1."""
        users, stations = self.seats["radio"](obs), len(self.network.stations)
        heard_w = at(obs.users.gain, users.shape[:-2], users)[..., :stations] * self._others_w
        return strongest(heard_w * (users >= 0)[..., None], self.neighbour_count)

    def joinable(self, obs: Observation) -> np.ndarray:
        """`neighbours`, with -1 for those that the user cannot join."""
        neighbours = self.neighbours(obs)
        return np.where(self.network.users.can_join[neighbours, self.seats["radio"](obs)[..., None]], neighbours, -1)

    def order_counts(self, order: str) -> np.ndarray:
        choices = self.neighbour_count if order == "serving" else self.network.order_limits()[order].choices
        return np.full(self._takes(order).sum(), choices)

    def orders(self, obs: Observation, order: str) -> tuple[np.ndarray, np.ndarray]:
        takes = self._takes(order)
        users = self.seats["radio"](obs)[..., takes]
        users = np.where(self._obeying[order][users], users, -1)
        if order == "serving":
            return users, self.joinable(obs)[..., takes, :]
        choices = self.network.order_limits()[order].choices
        return users, np.broadcast_to(np.arange(choices), (*users.shape, choices))

    def _takes(self, order: str) -> np.ndarray:
        """[S, K]: the seats whose users may obey it."""
        seats = self.seats["radio"].counts
        some = (self.network.users.can_join[self.stations] & self._obeying[order]).any(-1)
        return np.arange(seats.max(initial=0)) < (seats * some)[:, None]

"""One slot's power control over all of a controller's links, for `fp` and for `wmmse` with single antennas."""

import numpy as np

from netsim import Observation, Setup
from netsim.compiled import formula, kernel
from netsim.physics.arrays import TINY, Array, abs2, like, norm2, to_numpy
from netsim_agents.common.limits import HEADROOM
from netsim_agents.common.link import link_constants
from netsim_agents.optimisers.cell import Problem
from netsim_agents.optimisers.downlink import Downlink
from netsim_agents.optimisers.power_iteration import Interference, Limits, iterate
from netsim_agents.rules.link_scheduler import LinkScheduler


class PowerControl:
    """Beams are matched, and powers start full. `fractional` picks Shen and Yu's step, and not WMMSE's."""

    def __init__(self, setup: Setup, downlink: Downlink, fractional: bool, iterations: int, tolerance: float) -> None:
        network, stations, self._downlink = setup.network, setup.network.stations, downlink
        self._scheduler = network.shared(LinkScheduler, tuple(cell.station for cell in downlink.cells))
        limits = stations.max_power_w, stations.max_link_w, network.users.weight.astype(float)
        self._settings = downlink.guard.victims, *limits, link_constants(network)[0], fractional, iterations, tolerance

    def __call__(self, obs: Observation) -> tuple[Array, Array]:
        """A schedule and beams that protect the primary users."""
        problem = self._downlink.problem(obs)
        channels, floor_w = (to_numpy(x).copy() for x in (problem.forecast.expected, problem.noise_and_interference_w))
        links = self._scheduler.by_rate(obs, channels, floor_w)
        power_w, budget_w = links.full_w.copy(), self._budget_w(problem, channels)
        _control(floor_w.shape[:-2], channels, floor_w, budget_w, links.sender, power_w, *self._settings)
        commands = links.commands(power_w, problem.schedule, problem.beams)
        return self._downlink.protected(obs, problem, *(like(x, problem.beams) for x in commands))

    def _budget_w(self, problem: Problem, channels: np.ndarray) -> np.ndarray:
        """[..., Y, D]. Where the guard will allow for more gain than is expected, `channels` is raised to match."""
        victims, forecast = self._downlink.guard.victims, problem.forecast
        if problem.budget_w is None:
            return np.empty((*channels.shape[:-4], 0, channels.shape[-2]))
        if forecast.uncertainty is not None:
            most, expected = to_numpy(forecast.gain(most=True))[..., victims, :], channels[..., victims, :, :]
            channels[..., victims, :, :] = expected * np.sqrt(most / (norm2(expected) + TINY))[..., None]
        # Past a limit by rounding alone, stations would be cut to equal shares of it.
        return to_numpy(problem.budget_w).astype(float, "C") * HEADROOM


@kernel
def _control(
    channels: np.ndarray,
    floor_w: np.ndarray,
    budget_w: np.ndarray,
    sender: np.ndarray,
    power_w: np.ndarray,
    /,
    victims: np.ndarray,
    total_w: np.ndarray,
    link_w: np.ndarray,
    weight: np.ndarray,
    gap: float,
    fractional: bool,
    iterations: int,
    tolerance: float,
) -> None:
    """`power_w` [U, D] comes as the start, and leaves as the answer."""
    user, first = _listed(sender)
    count, widest = first[-1], (first[1:] - first[:-1]).max()
    gains = Interference(np.empty(count), np.zeros((count, widest)), first)
    station, sent_w, cap_w, worth = np.empty(count, np.int64), np.empty(count), np.empty(count), np.empty(count)
    leak = np.empty((len(victims), count))
    for d in range(len(first) - 1):
        for link in range(first[d], first[d + 1]):
            own = user[link]
            station[link] = source = sender[own, d]
            sent_w[link], cap_w[link], worth[link] = power_w[own, d], min(link_w[source], total_w[source]), weight[own]
            for other in range(first[d], first[d + 1]):
                gain = _matched_gain(channels, source, own, user[other], d) / floor_w[user[other], d]
                if other == link:
                    gains.direct[link] = gain / gap
                else:
                    gains.cross[other, link - first[d]] = gain
            for y, victim in enumerate(victims):
                leak[y, link] = _matched_gain(channels, source, own, victim, d)
                if budget_w[y, d] == 0:
                    sent_w[link] = cap_w[link] = 0.0
    limits = _limits(station, first, cap_w, total_w, leak, budget_w)
    iterate(sent_w, cap_w, worth, gains, limits, fractional, iterations, tolerance)
    for d in range(len(first) - 1):
        for link in range(first[d], first[d + 1]):
            power_w[user[link], d] = sent_w[link]


@formula
def _listed(sender: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The links' users, subchannel by subchannel, and where each subchannel's begin: [U, D] -> [U D], [D + 1]."""
    user, first, count = np.empty(sender.size, np.int64), np.zeros(sender.shape[1] + 1, np.int64), 0
    for d in range(sender.shape[1]):
        for one in range(len(sender)):
            if sender[one, d] >= 0:
                user[count], count = one, count + 1
        first[d + 1] = count
    return user, first


@formula
def _matched_gain(channels: np.ndarray, station: int, user: int, listener: int, d: int) -> float:
    """To `listener`, of a unit beam that is matched to `user`. In double precision, where gains' products fit."""
    along, size = 0j, 0.0
    for antenna in range(channels.shape[3]):
        aim = np.complex128(channels[station, user, d, antenna])
        along, size = along + channels[station, listener, d, antenna] * aim.conjugate(), size + abs2(aim)
    return abs2(along) / (size + TINY**2)


@formula
def _limits(
    station: np.ndarray,
    first: np.ndarray,
    cap_w: np.ndarray,
    total_w: np.ndarray,
    leak: np.ndarray,
    budget_w: np.ndarray,
) -> Limits:
    """The stations' totals that their links' caps could pass, and then the primary users' budgets [Y, D]."""
    size, count, entries = len(station) * (1 + len(leak)), 0, 0
    begins = np.zeros(len(total_w) + budget_w.size + 1, np.int64)
    links, share = np.empty(size, np.int64), np.empty(size)
    for source, limit_w in enumerate(total_w):
        most_w = 0.0
        for link in range(len(station)):
            if station[link] == source:
                links[entries], share[entries], entries, most_w = link, 1 / limit_w, entries + 1, most_w + cap_w[link]
        if most_w > limit_w * (1 + 1e-9):
            count += 1
            begins[count] = entries
        entries = begins[count]
    for y in range(len(budget_w)):
        for d in range(budget_w.shape[1]):
            if 0 < budget_w[y, d] < np.inf:
                for link in range(first[d], first[d + 1]):
                    links[entries], share[entries], entries = link, leak[y, link] / budget_w[y, d], entries + 1
                count += 1
                begins[count] = entries
    return Limits(begins[: count + 1], links, share)

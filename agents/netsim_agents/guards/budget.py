"""How much interference each primary user can take from one controller's secondary stations."""

from collections.abc import Sequence

import numpy as np

from netsim import Network, Observation
from netsim.compiled import kernel
from netsim.physics.arrays import read_only, to_numpy
from netsim_agents.common.commands import Command
from netsim_agents.common.limits import interference_budget_w, share_of_limit
from netsim_agents.guards.channel_forecast import ChannelForecast
from netsim_agents.guards.matched_stations import from_matched_w


class Budget:
    """For the controller of `stations`, when others decide for the `later` ones after it. Y counts the `victims`.

    The `whole` budget is that of the secondary network, before its amplifiers' noise is taken off.
    """

    def __init__(self, network: Network, stations: tuple[int, ...], later: frozenset[int], whole: bool = False) -> None:
        users, layout, everyone = network.users, network.stations, np.arange(len(network.stations))
        users.require_fixed(users.primary, "the protection guard needs each primary user to keep one station")
        mine, undecided = np.isin(everyone, stations), np.isin(everyone, list(later))
        self.victims = victims = read_only(np.flatnonzero(users.primary))
        self._share = 1.0 if whole else share_of_limit(network, np.flatnonzero(mine))
        self._less_noise = network.surfaces.any_active and not whole
        self.primaries = read_only(np.flatnonzero(mine & layout.primary))
        # Another controller's primary station is known if it decides first. If not, its users may listen anywhere.
        self.decided = read_only(np.flatnonzero(layout.primary & layout.commanded & ~mine & ~undecided))
        self._known = np.union1d(self.decided, self.primaries)
        self._always_listening = (layout.fixed_user[:, None, :] == victims[:, None]).any(0)
        self._always_listening |= undecided[users.home[victims], None]
        self._limits = np.array([users.noise_w, users.max_interference_w, users.min_sinr])
        self._needs_sinr, self._real = users.min_sinr[victims].any(), network.propagation.real
        # Whether it stays the same once every user has reported.
        self.steady = users.always_active and not (self._needs_sinr or self._known.size or self._less_noise)

    def __call__(
        self, obs: Observation, forecast: ChannelForecast, current: np.ndarray, commands: Sequence[Command]
    ) -> np.ndarray:
        """[..., Y, D], with inf where nobody listens. Each known primary station may hold any of the `commands`."""
        lead, known, victims = current.shape[:-1], self._known, self.victims
        shape = (*lead, *self._always_listening.shape)
        sent = [(to_numpy(s).copy(), to_numpy(b).copy()) for s, b in commands] if known.size else []
        scheduled = np.zeros((len(sent), *shape), bool)
        for (schedule, _), marks in zip(sent, scheduled, strict=True):
            _mark_scheduled(lead, schedule, marks, known, victims)
        signal_w = others_w = np.zeros(shape, self._real)
        if self._needs_sinr:
            signal_w, others_w = from_matched_w(obs, forecast, current, victims)
        if self._needs_sinr and sent:
            heard_w = np.stack([forecast.heard_w(known, victims, *command) for command in sent], 1)
            least_w = np.where(scheduled, heard_w[0].sum(-3), np.inf).min(0)
            signal_w, others_w = signal_w + np.where(least_w < np.inf, least_w, 0), others_w + heard_w[1].max(0).sum(-3)
        budget_w, reports = np.empty(shape, self._real), obs.users
        state = to_numpy(reports.slot), to_numpy(reports.active), current, scheduled.any(0)
        _budget(lead, *state, signal_w, others_w, budget_w, victims, self._always_listening, self._limits, self._share)
        if self._less_noise:
            noise_w = self._share * forecast.most_noise_w[..., victims, :, :].sum(-1)
            budget_w = (budget_w - noise_w).clip(0).astype(self._real, "C")
        return read_only(budget_w)


@kernel
def _mark_scheduled(schedule: np.ndarray, marks: np.ndarray, /, stations: np.ndarray, victims: np.ndarray) -> None:
    """[S, D, L] -> [Y, D]"""
    for station in stations:
        for y, victim in enumerate(victims):
            for d in range(schedule.shape[1]):
                for layer in range(schedule.shape[2]):
                    marks[y, d] |= schedule[station, d, layer] == victim


@kernel
def _budget(
    measured: np.ndarray,
    active: np.ndarray,
    current: np.ndarray,
    scheduled: np.ndarray,
    signal_w: np.ndarray,
    others_w: np.ndarray,
    budget_w: np.ndarray,
    /,
    victims: np.ndarray,
    always_listening: np.ndarray,
    limits: np.ndarray,
    share: float,
) -> None:
    """`limits` [3, U] holds each user's noise, highest interference and lowest SINR."""
    for y, user in enumerate(victims):
        noise_w, limit_w, min_sinr = limits[0, user], limits[1, user], limits[2, user]
        protected = (limit_w < np.inf or min_sinr > 0) and (active[user] or not current[user])
        for d in range(budget_w.shape[1]):
            if not (protected and (always_listening[y, d] or scheduled[y, d])):
                budget_w[y, d] = np.inf
            elif measured[user] < 0 or share == 0:
                budget_w[y, d] = 0.0
            else:
                whole_w = interference_budget_w(signal_w[y, d], noise_w + others_w[y, d], limit_w, min_sinr)
                budget_w[y, d] = share * whole_w

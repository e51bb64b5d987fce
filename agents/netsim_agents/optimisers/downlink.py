"""What `rzf` and `wmmse` share: the steps before and after the secondary stations precode."""

import numpy as np

from netsim import InputError, Network, Observation, Setup
from netsim.physics.arrays import Array, gather, like, norm2, to_numpy
from netsim_agents.common.commands import silence, total_received_w
from netsim_agents.guards import ChannelForecast, Protection
from netsim_agents.optimisers.cell import Cell, Problem


class Downlink:
    """`cells` holds this controller's secondary stations that have users."""

    def __init__(self, setup: Setup, margin: bool, risk: float) -> None:
        self.guard = Protection(setup, margin, risk, own_users=True)
        self.cells, self._foreign, self._noise_w = setup.network.shared(_layout, tuple(setup.stations.tolist()))
        self._unseen_w = setup.network.shared(_unseen_w, tuple(self._foreign.tolist()))
        self._stations = setup.stations
        self._silent: tuple[Array, Array] | None = None

    def problem(self, obs: Observation) -> Problem:
        """Serve this controller's primary users, and see what that leaves."""
        guard, forecast = self.guard, self.guard.forecaster(obs)
        schedule, beams = self._silent = self._silent or silence(obs)
        noise_and_interference_w = forecast.interference_w(obs) + like(self._noise_w, beams)
        if guard.primaries.size:
            schedule, beams = guard.serve_primaries(obs, forecast, schedule, beams, guard.primaries)
        if guard.primaries.size or self._foreign.size:
            own = np.flatnonzero(np.isin(to_numpy(obs.serving), self._stations).reshape(-1, len(self._noise_w)).any(0))
            own = like(own, beams)
            noise_and_interference_w[..., own, :] += self._from_stations_w(obs, forecast, beams, own)
        if not guard.victims.size:
            return Problem(forecast, schedule, beams, noise_and_interference_w)
        budget_w = guard.budget_w(obs, forecast, schedule, beams)
        plain_w = to_numpy(budget_w)
        order = plain_w.argsort(-2, kind="stable")[..., : np.isfinite(plain_w).sum(-2).max(), :]
        if not order.size:
            return Problem(forecast, schedule, beams, noise_and_interference_w, budget_w)
        victim, limit_w = like(guard.victims[order], beams), gather(budget_w, like(order, beams), -2)
        return Problem(forecast, schedule, beams, noise_and_interference_w, budget_w, victim, limit_w)

    def _from_stations_w(self, obs: Observation, forecast: ChannelForecast, beams: Array, users: Array) -> Array:
        """[..., n, D]: what some users hear of these primary `beams`, and of other controllers' stations."""
        mean, heard_w = forecast.mean[..., users, :, :], []
        for senders, sent in ((self.guard.primaries, beams), (self._foreign, obs.issued.beams)):
            if senders.size:
                heard_w.append(total_received_w(mean[..., senders, :, :, :], sent[..., senders, :, :, :]))
        if self._unseen_w is not None:
            heard_w.append(norm2(forecast.expected[..., users, :, :]) * like(self._unseen_w, beams))
        return sum(one_w.sum(-3) for one_w in heard_w)

    def protected(self, obs: Observation, problem: Problem, schedule: Array, beams: Array) -> tuple[Array, Array]:
        schedule, beams = self.guard.limit(problem.forecast, schedule, beams, problem.budget_w)
        return self.guard.in_any_mix(obs, problem.forecast, schedule, beams)


def _layout(network: Network, mine: tuple[int, ...]) -> tuple[list[Cell], np.ndarray, np.ndarray]:
    """This controller's cells, the stations of other controllers, and the noise [U, D]."""
    stations = network.stations
    cells = [
        Cell(network, station) for station in mine if stations.secondary[station] and len(stations.candidates[station])
    ]
    for cell in cells:
        if stations.levels_w[cell.station].size:
            raise InputError(
                f"it needs continuous power, but {stations.names[cell.station]} has power_levels_dbm; "
                "try greedy, gnn or optimum"
            )
    noise_w = network.users.noise_w[:, None].repeat(network.subchannels, 1).astype(network.propagation.real)
    return cells, np.setdiff1d(np.flatnonzero(stations.commanded), mine), noise_w


def _unseen_w(network: Network, foreign: tuple[int, ...]) -> np.ndarray | None:
    """[S, 1, 1]: the power on each antenna that is assumed of stations of which no news ever comes; None if it does.

    If they counted as silent, a cell would null among as many streams as it can, and drown in their interference.
    """
    if network.scenario.control.view != "local":
        return None
    stations = network.stations
    sending = np.isin(np.arange(len(stations)), foreign) & network.users.can_join.any(1)
    return (sending * stations.subchannel_w / stations.antennas).astype(network.propagation.real)[:, None, None]

"""Keeps primary users within their limits, allowing for the age and error of their reports."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from netsim import Observation, Setup
from netsim.physics.arrays import (
    TINY,
    Array,
    as_slice,
    at_least,
    at_most,
    cast,
    every,
    like,
    namespace,
    norm2,
    put,
    root,
    smallest,
    stack,
    take,
    to_numpy,
    where,
)
from netsim.physics.signal import level_scale
from netsim_agents.common.limits import HEADROOM, share_of_limit
from netsim_agents.guards.channel_forecast import RISK, ChannelForecast
from netsim_agents.guards.command_history import Command, CommandHistory
from netsim_agents.guards.forecaster import Forecaster
from netsim_agents.guards.placement import least_favourable_gain
from netsim_agents.guards.self_run import self_run_w
from netsim_agents.guards.serving import serve


class Protection:
    """Call it with each radio decision. Arrays over Y are over `victims`, the primary users."""

    def __init__(self, setup: Setup, margin: bool = True, risk: float = RISK) -> None:
        self.network = network = setup.network
        stations, users, real = network.stations, network.users, network.propagation.real
        self.forecaster = Forecaster(setup, margin, risk)
        self._history = CommandHistory(network, self.forecaster.hold if margin else 0)
        self.out_of_step = self._history.out_of_step
        mine = np.zeros(len(stations), bool)
        mine[setup.stations] = True
        self.primaries, self.secondaries = (
            np.flatnonzero(mine & stations.primary),
            np.flatnonzero(mine & ~stations.primary),
        )
        self.victims = victims = np.flatnonzero(users.primary)
        # Secondary stations under other controllers are left their part of each limit.
        self.share = share_of_limit(network, setup.stations)
        self._limit_w = users.max_interference_w[victims, None].astype(real)
        self._min_sinr, self._noise_w = (x[victims, None].astype(real) for x in (users.min_sinr, users.noise_w))
        # Another controller's primary station is known if it decides first. If not, its users may listen anywhere.
        undecided = np.zeros(len(stations), bool)
        undecided[list(setup.later["radio"])] = True
        self._decided = stations.primary & stations.commanded & ~mine & ~undecided
        self.decided, self._known = (
            np.flatnonzero(self._decided),
            np.flatnonzero(self._decided | mine & stations.primary),
        )
        self._fixed = (stations.fixed_user[:, None, :] == victims[:, None]).any(0) | undecided[
            users.station[victims], None
        ]
        self._needs_sinr = self._min_sinr.any()
        self._protected = np.isfinite(self._limit_w) | (self._min_sinr > 0)
        self._sending, self._listening = as_slice(self.secondaries), as_slice(victims)
        self._levelled = [s for s in self.secondaries.tolist() if stations.levels_w[s].size]
        self._cut = (mine & ~stations.primary)[:, None]
        self._row = np.maximum(self._cut.cumsum() - 1, 0)  # of `secondaries`, for each station that is one
        # A null is only as deep as rounding allows, which matters once a limit is 140 dB below a station's power.
        deep = stations.max_power_w[self.secondaries].max(initial=0) > 1e14 * self._limit_w.astype(float).min(
            initial=np.inf
        )
        self._deep = 4 * float(np.finfo(real).eps) if deep else 0.0
        self._steady_w = None  # the budget once all have reported, where nothing else that it depends on can change
        if users.always_active and not (self._needs_sinr or self._known.size):
            steady_w = np.where(self._fixed, self._limit_w * (self.share * HEADROOM), np.inf).astype(real)
            self._steady_w = put(np.broadcast_to(steady_w, setup.lead + steady_w.shape), setup.device)

    def __call__(self, obs: Observation, schedule: Array, beams: Array) -> tuple[Array, Array]:
        """Serve every primary user of this controller's stations, then turn secondary beams down as far as needed."""
        schedule, beams = like(schedule, obs.issued.beams), cast(like(beams, obs.issued.beams), obs.issued.beams.dtype)
        forecast = self.forecaster(obs)
        if self.primaries.size:
            schedule, beams = self.serve_primaries(obs, forecast, schedule, beams, self.primaries)
        budget_w = self.budget_w(obs, forecast, schedule, beams)
        return self.in_any_mix(obs, forecast, *self.limit(forecast, schedule, beams, budget_w))

    def serve_primaries(
        self, obs: Observation, forecast: ChannelForecast, schedule: Array, beams: Array, stations: np.ndarray
    ) -> Command:
        """Give each unserved user of these stations the quietest subchannel to be had, and raise powers that are low.

        Where commands can be out of step, it starts from the last one, so that users stay put and no power falls.
        """
        network, plan, sent = self.network, to_numpy(schedule).copy(), to_numpy(beams).copy()
        served = np.zeros(len(network.stations), bool)
        served[stations] = True
        if self.out_of_step:
            last_plan, last_sent = to_numpy(obs.issued.schedule), to_numpy(obs.issued.beams)
            begun = served & (last_plan >= 0).any((-2, -1))
            plan[begun], sent[begun] = last_plan[begun], last_sent[begun]
        floor_w = to_numpy(obs.users.interference_w) + network.users.noise_w[:, None]
        secondary_w = np.zeros(floor_w.shape)
        if self.secondaries.size:
            secondary_w[..., self.victims, :] = to_numpy(self.leak_w(forecast, beams)).sum(-3)
        channels, gain, wanting = (
            np.ascontiguousarray(to_numpy(x))
            for x in (forecast.mean, least_favourable_gain(network, forecast), self.may_be_active(obs))
        )
        serve(network, stations, plan, sent, channels, gain, floor_w, secondary_w, wanting, self.out_of_step)
        return like(plan, beams), where(like(served[:, None, None, None], beams), like(sent, beams), beams)

    def in_any_mix(self, obs: Observation, forecast: ChannelForecast, schedule: Array, beams: Array) -> Command:
        """The last step of every decision: keep the limits whichever of the recent commands each station holds."""
        if not (self.out_of_step and self.secondaries.size and self.victims.size):
            return schedule, beams
        if earlier := self._history.earlier(obs):
            lingering_w = reduce(at_least, (self.leak_w(forecast, sent) for _, sent in earlier))
            budget_w = self.budget_w(obs, forecast, schedule, beams, earlier)
            schedule, beams = self.limit(forecast, schedule, beams, budget_w, lingering_w)
        self._history.add(obs, *self.with_others(obs, schedule, beams))
        return schedule, beams

    def with_others(self, obs: Observation, schedule: Array, beams: Array) -> tuple[Array, Array]:
        """With the rows of the primary stations that other controllers have already decided."""
        if not self.decided.size:
            return schedule, beams
        theirs = like(self._decided[:, None, None], beams)
        return where(theirs, obs.issued.schedule, schedule), where(theirs[..., None], obs.issued.beams, beams)

    def budget_w(
        self,
        obs: Observation,
        forecast: ChannelForecast,
        schedule: Array,
        beams: Array,
        earlier: Sequence[Command] = (),
    ) -> Array:
        """[..., Y, D]: what this controller's secondary stations may leak; inf where nobody listens.

        Each primary station may hold this command or any of the `earlier` ones.
        """
        if self._steady_w is not None and self._steady_w.shape[:-2] == beams.shape[:-4] and every(obs.users.known):
            return self._steady_w
        xp, reports, victims = namespace(beams), obs.users, self.victims
        commands = [self.with_others(obs, schedule, beams), *earlier] if self._known.size else []
        listening, budget_w = like(self._fixed, beams), like(self._limit_w, beams)
        for scheduled, _ in commands:
            listening = listening | self._holds(scheduled).any(-3).any(-3)
        if self._needs_sinr:
            signal_w, others_w = self_run_w(obs, forecast, self.forecaster.current(obs), victims)
            if commands:
                least_w, most_w = self._commanded_w(forecast, commands)
                signal_w, others_w = signal_w + least_w, others_w + most_w
            min_sinr = like(self._min_sinr, beams)
            room_w = signal_w * HEADROOM / at_least(min_sinr, TINY) - like(self._noise_w, beams) - others_w
            budget_w = xp.where(min_sinr > 0, at_most(at_least(room_w, 0.0), budget_w), budget_w)
        known = reports.known[..., victims, None]
        if not self.network.users.always_active:
            listening = listening & self.may_be_active(obs)[..., victims, None]
        budget_w = xp.where(known, budget_w * (self.share * HEADROOM), 0.0)
        return xp.where(listening & like(self._protected, beams), budget_w, np.inf)

    def _holds(self, schedule: Array) -> Array:
        """[..., X, L, Y, D]: which transmissions of the known primary stations are for each victim."""
        return schedule[..., self._known, :, :].swapaxes(-1, -2)[..., None, :] == like(self.victims[:, None], schedule)

    def _commanded_w(self, forecast: ChannelForecast, commands: list[Command]) -> tuple[Array, Array]:
        """The least signal and the most interference from the known primary stations, [..., Y, D]."""
        signals_w, others_w = [], []
        for schedule, beams in commands:
            holds, sent = self._holds(schedule), beams[..., self._known, :, :, :]
            least_w = most_w = forecast.received_w(self._known, self.victims, sent)
            if forecast.uncertainty is not None:
                least_w = forecast.received_w(self._known, self.victims, sent, most=False)
            signals_w.append(where(holds.any(-3).any(-3), (least_w * holds).sum((-4, -3)), np.inf))
            others_w.append((most_w * ~holds).sum(-3))
        signal_w = reduce(at_most, signals_w)
        return where(signal_w < np.inf, signal_w, 0.0), reduce(at_least, others_w).sum(-3)

    def may_be_active(self, obs: Observation) -> Array:
        """[..., U]: all but those whose report says that they are idle, and still holds."""
        return obs.users.active | ~self.forecaster.current(obs)

    def leak_w(self, forecast: ChannelForecast, beams: Array) -> Array:
        """[..., X, Y, D]: an upper bound on what each of this controller's secondary stations leaks."""
        by_layer_w = forecast.received_w(self._sending, self._listening, beams[..., self._sending, :, :, :])
        if self._deep:
            sent_w = norm2(beams[..., self._sending, :, :, :]).swapaxes(-1, -2)[..., None, :]
            unnulled_w = norm2(forecast.mean[..., self._sending, :, :, :][..., None, self._listening, :, :]) * sent_w
            by_layer_w = (root(by_layer_w) + self._deep * root(unnulled_w)) ** 2
        return by_layer_w[..., 0, :, :] if by_layer_w.shape[-3] == 1 else by_layer_w.sum(-3)

    def limit(
        self,
        forecast: ChannelForecast,
        schedule: Array,
        beams: Array,
        budget_w: Array,
        lingering_w: Array | None = None,
    ) -> Command:
        """Scale each secondary station's subchannels into the budget.

        `lingering_w` [..., X, Y, D] is what each may leak anyway, by an earlier command. Only the rest is shared out.
        """
        count = len(self.secondaries)
        if not (count and self.victims.size):
            return schedule, beams
        leak_w = at_least(self.leak_w(forecast, beams), TINY)
        cap_w = at_most(budget_w, 1e6)[..., None, :, :]
        if count > 1 and lingering_w is None:
            cap_w = _shared_w(cap_w, leak_w)
        elif count > 1 and lingering_w is not None:
            total_w = at_least(lingering_w.sum(-3)[..., None, :, :], TINY)
            kept_w = lingering_w * (at_most(total_w, cap_w) / total_w)
            cap_w = kept_w + _shared_w(at_least(cap_w - total_w, 0.0), at_least(leak_w - kept_w, 0.0))
        scale = smallest(cap_w / at_least(leak_w, cap_w), -2)  # [..., X, D]
        scale = where(like(self._cut, scale), scale if count == 1 else take(scale, self._row, -2), 1.0)[..., None]
        if self._levelled:
            power_w, rows = (
                norm2(beams) * scale,
                [scale[..., s, :, :] + 0 * beams[..., s, :, :, 0].real for s in range(len(self._row))],
            )
            for s in self._levelled:
                rows[s] = rows[s] * level_scale(power_w[..., s, :, :], self.network.stations.levels_w[s])
            scale = stack(rows, -3)
        sending = scale > 0
        return schedule if every(sending) else where(sending, schedule, -1), beams * root(scale)[..., None]


def _shared_w(budget_w: Array, asked_w: Array) -> Array:
    """Stations within an equal share keep it, and the others split the rest: [..., 1, Y, D], [..., X, Y, D]."""
    small, within = asked_w * asked_w.shape[-3] < budget_w, asked_w.sum(-3)[..., None, :, :] <= budget_w
    large = cast(at_least((~small).sum(-3), 1), asked_w.dtype)[..., None, :, :]
    return where(small | within, asked_w, (budget_w - (asked_w * small).sum(-3)[..., None, :, :]) / large)

"""`optimum`: the best subchannels and power levels for one slot, exactly.

A group is a choice of one user, or nobody, at each station. Every group is scored on every subchannel at every
combination of levels, and an integer program then picks groups for the subchannels.
"""

import math

import numpy as np

from netsim import Action, Controller, InputError, Network, Observation, RunError, Setup
from netsim.physics.arrays import TINY
from netsim_agents.common.commands import silence
from netsim_agents.common.limits import HEADROOM, share_of_limit, unsafe
from netsim_agents.common.requirements import require_whole_view
from netsim_agents.guards import Protection
from netsim_agents.guards.channel_forecast import RISK, checked_risk
from netsim_agents.rules.link_gains import LinkGains, as_commands, level_table_w, levelled

MAX_CHOICES = 2_000_000  # (group, levels, subchannel) to score in a slot
MAX_VARIABLES = 20_000  # of the integer program
MAX_SOLVE_S = 60.0


class Optimum(Controller):
    """The highest weighted secondary rate that serves and protects every primary user.

    `margin=False` trusts late or inexact reports; `risk` is otherwise the chance of a violation that it accepts.
    """

    controls = ("radio",)
    batched = True

    def __init__(self, margin: bool = True, risk: float = RISK) -> None:
        self._margin, self._risk = margin, checked_risk(risk)

    def reset(self, setup: Setup) -> None:
        network, stations = setup.network, setup.network.stations
        serving = np.array([s for s in np.flatnonzero(stations.commanded) if len(stations.members[s])], int)
        if not serving.size:
            raise InputError("there is nothing to decide: no commanded station has users")
        require_whole_view(setup)
        for station in serving:
            name = stations.names[station]
            if station not in setup.stations:
                raise InputError(f"it must command every station, but {name} has another controller")
            if station not in levelled(network, serving):
                raise InputError(f"it searches power levels, but {name} has no power_levels_dbm; try wmmse")
            if stations.antennas[station] > 1 or stations.layers[station] > 1:
                raise InputError(f"it is exact only with one antenna and one layer, but {name} has more")
        self._search = GroupSearch(network, serving)
        self._guard = Protection(setup, self._margin, self._risk)

    def act(self, obs: Observation) -> Action:
        forecast = self._guard.forecaster(obs)
        gains = LinkGains.of(self._guard, obs, forecast)
        user, power_w = zip(*(self._search(gains.rows(row)) for row in range(len(gains.gain))), strict=True)
        schedule, beams = as_commands(forecast, np.stack(user), np.stack(power_w), *silence(obs))
        schedule, beams = self._guard.in_any_mix(obs, forecast, schedule, beams)
        return Action(schedule=schedule, beams=beams)


class GroupSearch:
    """C choices (a user and a level, or silence, at each of X stations), sorted into G groups."""

    def __init__(self, network: Network, stations: np.ndarray) -> None:
        self._network, self._stations = network, stations
        members = [network.stations.members[station] for station in stations]
        levels = [len(network.stations.levels_w[station]) for station in stations]
        table_w, self._max_w = level_table_w(network, stations)[stations], network.stations.max_power_w[stations]
        # Where a station's total can bind, the best levels of a group depend on the other subchannels, so all are kept.
        most = [min(network.subchannels, network.users.max_subchannels[users].sum()) for users in members]
        self._coupled = bool((table_w[:, -1] * most > self._max_w * (1 + 1e-6)).any())
        options = [1 + len(users) * count for users, count in zip(members, levels, strict=True)]
        groups = math.prod(options if self._coupled else [1 + len(users) for users in members])
        sizes = (
            ("choices of users and levels", math.prod(options), MAX_CHOICES),
            ("integer variables", groups, MAX_VARIABLES),
        )
        for what, size, limit in sizes:
            if size * network.subchannels > limit:
                raise InputError(
                    f"the problem is too large: about 10^{math.log10(size * network.subchannels):.1f} {what} a slot, "
                    f"past the limit of {limit:,}; try greedy or gnn"
                )
        option = np.indices(options).reshape(len(options), -1).T - 1  # [C, X]
        place = option // levels  # among the station's users; -1 is silence
        user = np.stack([np.append(users, -1)[place[:, x]] for x, users in enumerate(members)], 1)
        power_w = table_w[np.arange(len(stations)), option % levels] * (user >= 0)
        order = np.lexsort((power_w.sum(1), *user.T))  # of equal choices, the first has least power
        self._user, self._power_w = user[order], power_w[order]
        changes = np.append(True, (self._user[1:] != self._user[:-1]).any(1)) | self._coupled
        self._starts, self._group = np.flatnonzero(changes), np.cumsum(changes) - 1
        self._primary = network.stations.primary[stations]
        self._share = share_of_limit(network, stations) or 1.0

    def __call__(self, gains: LinkGains) -> tuple[np.ndarray, np.ndarray]:
        """One episode's tables, with no batch axis -> user and power [S, D]."""
        tables = gains.gain, gains.noise_and_interference_w, gains.budget_w
        subchannels = self._network.subchannels
        alike = gains.held_user is None and all((table == table[..., :1]).all() for table in tables)
        kinds = 1 if alike else subchannels  # of distinct subchannels
        gain, noise_and_interference_w, budget_w = (table[..., :kinds].astype(float) for table in tables)
        allowed, ceiling_w = (True, None) if gains.held_user is None else self._held(gains)
        value = self._values(gain[self._stations], noise_and_interference_w, budget_w, gains.wanting, ceiling_w)
        value = np.where(allowed, value, -np.inf)
        best = np.maximum.reduceat(value, self._starts)
        first = np.where(value == best[self._group], np.arange(len(value))[:, None], len(value))
        group, kind = np.nonzero(best > 0)
        choice = np.minimum.reduceat(first, self._starts)[group, kind]
        counts = self._pack(choice, kind, best[group, kind], kinds)
        taken = np.repeat(choice, counts)
        subchannel = np.repeat(kind, counts) if kinds > 1 else np.arange(len(taken))
        shape = len(self._network.stations), subchannels
        user, power_w = np.full(shape, -1), np.zeros(shape)
        where = self._stations, subchannel[:, None]
        user[where], power_w[where] = self._user[taken], self._power_w[taken]
        return user, power_w

    def _held(self, gains: LinkGains) -> tuple[np.ndarray, np.ndarray]:
        """Which choices keep primary users in place and their power from falling [C, D], and ceilings [X, D]."""
        placement, least_w = gains.rows(None).place_primaries(self._network, self._stations[self._primary])
        user, least_w, ceiling_w = (x[0, self._stations] for x in (placement.user, least_w, placement.ceiling_w))
        power_w = self._power_w[..., None]
        keeps = (self._user[..., None] == user) & (least_w <= power_w) & (power_w * HEADROOM <= ceiling_w)
        return keeps[:, self._primary].all(1), ceiling_w

    def _values(
        self,
        gain: np.ndarray,
        noise_and_interference_w: np.ndarray,
        budget_w: np.ndarray,
        wanting: np.ndarray,
        ceiling_w: np.ndarray | None,
    ) -> np.ndarray:
        """[C, D]: each choice's worth on each subchannel; -inf where it is not allowed.

        With `ceiling_w`, a primary user must also bear the other primary stations at their ceilings.
        """
        users, power_w, primary = self._network.users, self._power_w, self._primary
        shape = len(power_w), gain.shape[-1]
        rate, served, safe = np.zeros(shape), np.zeros(shape), np.ones(shape, bool)
        secondary_w = power_w * ~primary
        for x, user in enumerate(self._user.T):
            on, heard = (user >= 0)[:, None], gain[:, user]  # [X, C, D]
            others_w = np.einsum("cx,xcd->cd", power_w * (np.arange(len(primary)) != x), heard)
            top_w = power_w[power_w[:, x] <= self._max_w[x], x].max()
            if primary[x] and ceiling_w is not None:
                worst_w = secondary_w[..., None] + ceiling_w * (np.arange(len(primary)) != x)[:, None]
                others_w, top_w = np.einsum("cxd,xcd->cd", worst_w, heard), ceiling_w[x]
            sinr = power_w[:, x, None] * heard[x] / (noise_and_interference_w[user] + others_w)
            safe &= ~on | wanting[user, None]
            if not primary[x]:
                efficiency = self._network.link.spectral_efficiency(sinr)
                safe &= ~on | (efficiency > 0)  # a link in outage may tie with silence, and only wastes power
                rate += users.weight[user, None] * efficiency
                continue
            # Secondary stations that run themselves are left their part of each limit.
            leak_w = np.einsum("cx,xcd->cd", secondary_w, heard) / self._share
            kept = (sinr > 0) & ~unsafe(leak_w, sinr, users.max_interference_w[user, None], users.min_sinr[user, None])
            # One that cannot be shown to be safe still gets a subchannel free of secondary links, at the top level.
            spared = ~secondary_w.any(1)[:, None] & np.isclose(power_w[:, x, None], top_w, atol=0)
            safe &= ~on | kept | spared
            served += on * np.where(kept, 1.0, 1 / (1 + len(users)))
        for victim in np.flatnonzero(np.isfinite(budget_w).any(1)):
            safe &= (secondary_w @ gain[:, victim] <= budget_w[victim]) & (
                (budget_w[victim] > 0) | ~secondary_w.any(1)[:, None]
            )
        # No rate makes up for a primary user: the least that one is worth passes the most that the band can carry.
        worth = (1 + len(users)) * (1 + self._network.subchannels)
        return np.where(safe, rate / max(rate.max(), TINY) + served * worth, -np.inf)

    def _pack(self, choice: np.ndarray, kind: np.ndarray, value: np.ndarray, kinds: int) -> np.ndarray:
        """How many subchannels each candidate gets, within each subchannel's, user's and station's limit."""
        from scipy.optimize import LinearConstraint, milp

        if not choice.size:
            return choice
        users, subchannels = self._network.users, self._network.subchannels
        rows = [kind == np.arange(kinds)[:, None], (self._user[choice] == np.arange(len(users))[:, None, None]).any(2)]
        limits = [np.full(kinds, subchannels // kinds), np.where(users.primary, 1, users.max_subchannels)]
        if self._coupled:  # scaled up, so that the tolerance of the solver is below that of the station
            rows.append((self._power_w[choice] / self._max_w).T * 1e3)
            limits.append(np.full(len(self._max_w), 1e3 + 1e-3))
        constraint = LinearConstraint(np.concatenate(rows).astype(float), ub=np.concatenate(limits))
        options = {"mip_rel_gap": 0.0, "time_limit": MAX_SOLVE_S}
        for integrality in (0, 1):  # the relaxation is far quicker, and its answer is often whole already
            solution = milp(-value, constraints=constraint, integrality=integrality, options=options)
            if not solution.success:
                raise RunError(f"the solver found no proven best allocation: {solution.message}")
            if abs(solution.x - solution.x.round()).max() < 1e-9:
                break
        return solution.x.round().astype(int)

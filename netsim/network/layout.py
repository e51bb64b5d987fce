"""Stations, users and UAVs as NumPy arrays, in the order of the scenario file."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from netsim.compiled import kernel
from netsim.errors import InputError
from netsim.network.streams import stream_numbers
from netsim.network.tracks import Tracks
from netsim.physics.arrays import Array, abs2, cast, is_numpy, like, read_only
from netsim.physics.energy import station_power_w
from netsim.physics.signal import radiated_w
from netsim.physics.units import dbm_to_w
from netsim.scenario import Scenario
from netsim.scenario.nodes import Station
from netsim.scenario.schema import entry_of
from netsim.scenario.surfaces import Surface


class Named:
    names: list[str]

    def __len__(self) -> int:
        return len(self.names)


def carriers(scenario: Scenario, nodes: Sequence[Station | Surface]) -> np.ndarray:
    uavs = list(scenario.uavs)
    return np.array([-1 if node.mount is None else uavs.index(node.mount) for node in nodes], int)


def _limit_w(limit_dbm: float | None) -> float:
    return math.inf if limit_dbm is None else dbm_to_w(limit_dbm)


def _pairs(scenario: Scenario, name: str, count: int | None) -> int:
    stations = len(scenario.stations_of(scenario.users[name]))
    if count not in (None, stations):
        reason = (
            f"paired needs a user for each of its {stations} stations, not {count}; without count there are as many"
        )
        raise scenario.fault(("users", name, "association"), reason)
    return stations


class Users(Named):
    """Arrays of shape [U]. `groups` maps each group's name to its slice.

    `can_join` [S, U] says which stations may serve each user, and a user `roams` if several may. `home` is the first of
    them, or -1 for a listener.
    """

    def __init__(self, scenario: Scenario, tracks: Tracks) -> None:
        self.names, self.groups = [], {}
        for name, group in scenario.users.items():
            track = tracks.get(("users", name))
            listed = track.ids if track else None if group.positions_m is None else range(len(group.positions_m))
            if listed is not None and group.count not in (None, len(listed)):
                reason = f"is {group.count}, but {len(listed)} users are listed or recorded; null removes the count"
                raise scenario.fault(("users", name, "count"), reason)
            first, count = len(self.names), group.count if listed is None else len(listed)
            if group.paired:
                count = _pairs(scenario, name, count)
            self.names += [f"{name}.{label}" for label in (range(count or 0) if listed is None else listed)]
            self.groups[name] = slice(first, len(self.names))
        groups, spectrum = list(scenario.users.values()), scenario.spectrum
        self.group = np.repeat(np.arange(len(groups)), [span.stop - span.start for span in self.groups.values()])

        def each(values: list) -> np.ndarray:
            return np.array(values)[self.group]

        thermal_dbm = spectrum.noise_dbm_per_hz + 10 * math.log10(spectrum.subchannel_hz)
        limits = [g.protection for g in groups]
        roles = each([scenario.role_of(g) for g in groups])
        self.primary, self.secondary, self.listener = (roles == role for role in ("primary", "secondary", "listener"))
        self.can_join = self._can_join(scenario)
        self.roams, self.home = self.can_join.sum(0) > 1, np.where(self.listener, -1, self.can_join.argmax(0))
        owners = [name if group.role == "listener" else "" for name, group in scenario.users.items()]
        self.owners, self.streams = each(owners).tolist(), dict(zip(self.groups, stream_numbers(owners), strict=True))
        self.noise_w = dbm_to_w(
            each([thermal_dbm + g.noise_figure_db if g.noise_dbm is None else g.noise_dbm for g in groups])
        )
        self.gain_dbi = each([g.gain_dbi for g in groups])
        self.weight = each([g.weight for g in groups])
        self.reports = each([g.reports for g in groups])
        self.queued = each([g.traffic.model != "full-buffer" for g in groups])
        self.max_subchannels = each([g.max_subchannels or 2**30 for g in groups])
        limit_dbm = each([math.inf if p.max_interference_dbm is None else p.max_interference_dbm for p in limits])
        self.max_interference_w = dbm_to_w(limit_dbm)  # inf: no limit
        self.min_sinr = each([0.0 if p.min_sinr_db is None else 10 ** (p.min_sinr_db / 10) for p in limits])
        self.any_roam, self.any_primary = bool(self.roams.any()), bool(self.primary.any())
        self.any_queued = bool(self.queued.any())
        come_and_go = any(g.activity for g in groups) or any(kind != "uavs" for kind, _ in tracks)
        self.always_active = not (self.any_roam or self.any_queued or come_and_go)

    def _can_join(self, scenario: Scenario) -> np.ndarray:
        can_join, indices = np.zeros((len(scenario.each_station()), len(self)), bool), scenario.station_indices()
        for group, span in zip(scenario.users.values(), self.groups.values(), strict=True):
            stations = np.array(scenario.stations_of(group, indices), int)
            can_join[stations if group.paired else stations[:, None], np.arange(span.start, span.stop)] = True
        return can_join

    def require_fixed(self, who: Array = True, needs: str = "it needs each user to keep one station") -> None:
        """Raise an InputError if any of these users, [U], can change station."""
        for user in np.flatnonzero(self.roams & who)[:1]:
            group = list(self.groups)[self.group[user]]
            raise InputError(f"{needs}, but those of {group} are handed over (`obs.serving` says who serves whom)")

    @cached_property
    def station(self) -> np.ndarray:
        """The station that serves each user, or -1 for a listener. Code that reads this cannot follow a handover."""
        self.require_fixed()
        return self.home


class Stations(Named):
    """Arrays of shape [S], unless noted. `indices` maps the name of each station, and each group, to a list."""

    def __init__(self, scenario: Scenario, users: Users) -> None:
        each, self._users = scenario.each_station(), users
        self.names, self.specs, self.indices = list(each), list(each.values()), scenario.station_indices()
        stations = self.specs
        subchannels = scenario.spectrum.subchannels
        roles = np.array([s.role for s in stations])
        self.primary, self.secondary, self.jammer = (roles == role for role in ("primary", "secondary", "jammer"))
        # To the other stations' controllers, a jammer is one that runs itself.
        self.commanded = np.array([s.policy == "commanded" for s in stations]) & ~self.jammer
        self.owners = [name if jams else "" for name, jams in zip(self.names, self.jammer, strict=True)]
        self.antennas = np.array([math.prod(s.grid) for s in stations])
        self.all_layers = np.array([s.layers == "all" for s in stations])
        counts = users.can_join.sum(1).clip(1)
        self.layers = np.array([n if s.layers == "all" else s.layers for s, n in zip(stations, counts, strict=True)])
        self.amplifier_efficiency = np.array([s.amplifier_efficiency for s in stations])
        self.circuit_power_w = np.array([s.circuit_power_w for s in stations])
        self.uav = carriers(scenario, stations)  # -1 on the ground
        self.portable = np.array([s.portable for s in stations])  # placed as users are
        self.any_portable = bool(self.portable.any())
        self.levels_w = [dbm_to_w(np.unique(s.power_levels_dbm)) for s in stations]  # rising; empty: any power
        self.candidates = [np.flatnonzero(row) for row in users.can_join]  # whom each may serve
        self.max_link_w = np.array([_limit_w(s.max_link_power_dbm) for s in stations])  # inf: no cap
        top_w = np.array([levels_w[-1] if levels_w.size else np.inf for levels_w in self.levels_w])
        total_w, top_w = np.array([_limit_w(s.max_power_dbm) for s in stations]), np.minimum(top_w, self.max_link_w)
        self.max_power_w = np.where(total_w < np.inf, total_w, top_w * subchannels * self.layers)
        self.subchannel_w = np.minimum(self.max_power_w / subchannels, self.max_link_w)  # with a link on every one
        self.fixed_user = np.full((len(stations), subchannels), -1)  # [S, D]: whom a matched station serves
        for index in np.flatnonzero(~self.commanded):
            members = self.candidates[index]
            if len(members) > subchannels:
                reason = f"a matched station needs a subchannel for each of its {len(members)} users"
                raise scenario.fault(("stations", entry_of(self.names[index]), "policy"), reason)
            for user, share in zip(members, np.array_split(np.arange(subchannels), len(members) or 1), strict=False):
                self.fixed_user[index, share[: users.max_subchannels[user]]] = user

    @cached_property
    def members(self) -> list[np.ndarray]:
        """The users of each station. Code that reads this cannot follow a handover."""
        self._users.require_fixed()
        return self.candidates

    def consumed_w(self, beams: Array, data_fraction: float) -> Array:
        """Each station's mean power over a slot, if it sends for this share of it: [..., S, D, L, A] -> [..., S]."""
        if not is_numpy(beams):
            hardware = like(self.amplifier_efficiency, beams), like(self.circuit_power_w, beams)
            return station_power_w(cast(radiated_w(beams), float) * data_fraction, *hardware)
        consumed_w = np.empty(beams.shape[:-3])
        hardware = self.amplifier_efficiency, self.circuit_power_w
        _consumed(beams.shape[:-4], beams.reshape(*consumed_w.shape, -1), consumed_w, *hardware, data_fraction)
        return consumed_w

    @cached_property
    def antenna_mask(self) -> np.ndarray:
        """[S, A]: which of the padded antennas exist."""
        return read_only(np.arange(self.antennas.max()) < self.antennas[:, None])


@kernel
def _consumed(
    beams: np.ndarray, consumed_w: np.ndarray, /, efficiency: np.ndarray, circuit_w: np.ndarray, data_fraction: float
) -> None:
    for station in range(len(beams)):
        total_w = 0.0
        for entry in range(beams.shape[1]):
            total_w += abs2(beams[station, entry])
        consumed_w[station] = station_power_w(total_w * data_fraction, efficiency[station], circuit_w[station])


class Uavs(Named):
    """Arrays of shape [V]."""

    def __init__(self, scenario: Scenario) -> None:
        self.names, self.specs = list(scenario.uavs), list(scenario.uavs.values())
        self.commanded = np.array([uav.movement is None for uav in self.specs], bool)

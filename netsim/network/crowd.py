"""Where the users and the portable stations are, slot after slot. No controller has any effect on it."""

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from netsim.errors import RunError
from netsim.network.own_models import stream
from netsim.network.streams import own_stream
from netsim.physics.arrays import read_only
from netsim.scenario.draws import Purpose, Seeds
from netsim.scenario.models.activity import Activity, Sources
from netsim.scenario.models.mobility import Walkers
from netsim.scenario.nodes import UserGroup
from netsim.scenario.placement import HEIGHT_M, Placement

if TYPE_CHECKING:
    from netsim.network.network import Network

_ON_THE_GROUND = np.array([1.0, 1.0, 0.0])


class Crowd(NamedTuple):
    """Of the U users, or of the S stations."""

    position_m: np.ndarray  # [..., U, 3]
    velocity_mps: np.ndarray  # [..., U, 3], which takes them to the next slot's position
    present: np.ndarray  # [..., U]: within the times of their movement file, or of their station's if they go with it
    on: np.ndarray  # [..., U]: present, and not in an off period


class _Group(NamedTuple):
    kind: str  # "users" or "stations"
    name: str
    keys: Placement
    span: slice  # among its kind
    stream: int

    @property
    def size(self) -> int:
        return self.span.stop - self.span.start


def crowds(network: "Network", seeds: Seeds, walk: bool = True) -> Iterator[Crowd]:
    """Yield the users in slots 0, 1, ... Without `walk`, no model of mobility or activity is run."""
    users = network.users
    groups = [
        _Group("users", name, keys, users.groups[name], users.streams[name])
        for name, keys in network.scenario.users.items()
    ]
    groups = [group for group in groups if group.size]
    own = _moving(network, seeds, groups, len(users), walk)
    rings = [(group.span, _ring_stations(network, seeds, group)) for group in groups if group.keys.rings_station]
    return _round_stations(network, own, station_crowds(network, seeds, walk), rings) if rings else own


def station_crowds(network: "Network", seeds: Seeds, walk: bool = True) -> Iterator[Crowd]:
    """Yield the stations in slots 0, 1, ... Those that are not portable stay at 0."""
    at = network.stations.indices
    groups = [
        _Group("stations", name, keys, slice(at[name][0], at[name][-1] + 1), own_stream(name))
        for name, keys in network.scenario.stations.items()
        if keys.portable
    ]
    return _moving(network, seeds, groups, len(network.stations), walk)


def start_m(network: "Network", seeds: Seeds) -> tuple[np.ndarray, np.ndarray]:
    """Where the users, and the portable stations, are in slot 0: [..., U, 3] and [..., S, 3]."""
    return next(crowds(network, seeds, False)).position_m, next(station_crowds(network, seeds, False)).position_m


def _moving(network: "Network", seeds: Seeds, groups: list[_Group], count: int, walk: bool) -> Iterator[Crowd]:
    """Those in a ring round a station move as if it stood at 0."""
    slot_s, position_m = network.scenario.time.slot_s, np.zeros((*seeds.lead, count, 3))
    walks, tracks, switches = [], [], []
    for group in groups:
        kind, name, keys, span, index = group
        position_m[..., span, :] = _start_m(network, seeds, group)
        if not walk:
            continue
        if isinstance(keys, UserGroup) and keys.activity:
            sources = Sources(group.size, slot_s, keys.queue.packet_bits, seeds.draws(Purpose.ACTIVITY, index))
            switches.append((span, _states(network.activity[name], sources)))
        if keys.movement:
            tracks.append((span, network.tracks[kind, name]))
        elif keys.moves:
            ground_m = position_m[..., span, :2].copy()
            walkers = Walkers(ground_m, network.grounds[name], slot_s, seeds.draws(Purpose.MOBILITY, index))
            walks.append((span, stream(network.mobility[name], "positions_m", walkers, ground_m.shape)))

    position_m, everyone = read_only(position_m), read_only(np.ones(position_m.shape[:-1], bool))
    if not (walks or tracks or switches):
        yield from itertools.repeat(Crowd(position_m, read_only(0 * position_m), everyone, everyone))
    for slot in itertools.count():
        next_m, present = position_m.copy(), everyone.copy() if tracks else everyone
        for span, steps in walks:
            next_m[..., span, :2] = next(steps)
        for span, track in tracks:
            next_m[..., span, :], present[..., span] = track.position_m[slot + 1], track.present[slot]
        on = present.copy() if switches else present
        for span, states in switches:
            on[..., span] &= next(states)
        yield Crowd(position_m, read_only((next_m - position_m) / slot_s), read_only(present), read_only(on))
        position_m = read_only(next_m)


def _states(model: Activity, users: Sources) -> Iterator[np.ndarray]:
    for on in stream(model, "states", users, (*users.draws.lead, users.count)):
        if on.dtype != bool and not np.isin(on, (0, 1)).all():
            raise RunError(f"the model {type(model).__name__} must give true or false for each user")
        yield on.astype(bool, copy=False)


def _start_m(network: "Network", seeds: Seeds, group: _Group) -> np.ndarray:
    """[..., n, 3], or [n, 3] if it is the same in every episode."""
    keys = group.keys
    if keys.movement:
        return network.tracks[group.kind, group.name].position_m[0]
    if keys.positions_m is not None:
        start_m = np.array([(*point_m, HEIGHT_M)[:3] for point_m in keys.positions_m], float)
    else:
        draws = _drop_seeds(seeds, keys).draws(Purpose.PLACEMENT, group.stream)
        start_m = np.full((*draws.lead, group.size, 3), HEIGHT_M)
        start_m[..., :2] = network.grounds[group.name].points_m(draws.uniform(group.size, 2))
    if keys.height_m is not None:
        start_m[..., 2] = keys.height_m
    return start_m


def _drop_seeds(seeds: Seeds, keys: Placement) -> Seeds:
    return seeds if keys.placement_seed is None else Seeds(keys.placement_seed)


def _ring_stations(network: "Network", seeds: Seeds, group: _Group) -> np.ndarray:
    """[..., n]: the station that each user is round, which is any of those that it may join."""
    choices = np.nonzero(network.users.can_join[:, group.span].T)[1].reshape(group.size, -1)
    drawn = (
        _drop_seeds(seeds, group.keys).draws(Purpose.PLACEMENT, own_stream(f"{group.name}.ring")).uniform(group.size)
    )
    chosen = choices[np.arange(group.size), (drawn * choices.shape[1]).astype(int)]
    return np.broadcast_to(chosen, (*seeds.lead, group.size))


def _round_stations(
    network: "Network", users: Iterator[Crowd], stations: Iterator[Crowd], rings: list[tuple[slice, np.ndarray]]
) -> Iterator[Crowd]:
    """Each ring goes wherever its station does."""
    fixed_m = network.start_ends_m()[: len(network.stations)]
    for own, theirs in zip(users, stations, strict=True):
        crowd = Crowd(*map(np.copy, own))
        for span, station in rings:
            for vectors, added in zip(crowd, (theirs.position_m + fixed_m, theirs.velocity_mps), strict=False):
                vectors[..., span, :] += np.take_along_axis(added, station[..., None], -2) * _ON_THE_GROUND
            for flags in (crowd.present, crowd.on):
                flags[..., span] &= np.take_along_axis(theirs.present, station, -1)
        yield Crowd(*map(read_only, crowd))

"""Where the users are, slot after slot. No controller has any effect on it."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from netsim.errors import RunError
from netsim.network.network import Network
from netsim.network.own_models import stream
from netsim.physics.arrays import read_only
from netsim.scenario.draws import Purpose, Seeds
from netsim.scenario.models.activity import Activity, Sources
from netsim.scenario.models.mobility import Walkers
from netsim.scenario.nodes import UserGroup
from netsim.scenario.placement import HEIGHT_M


class Crowd(NamedTuple):
    position_m: np.ndarray  # [..., U, 3]
    velocity_mps: np.ndarray  # [..., U, 3], which takes them to the next slot's position
    present: np.ndarray  # [..., U]: within their movement file's times
    on: np.ndarray  # [..., U]: present, and not in an off period


def crowds(network: Network, seeds: Seeds) -> Iterator[Crowd]:
    """Yield slots 0, 1, ..."""
    slot_s, position_m = network.scenario.time.slot_s, np.empty((*seeds.lead, len(network.users), 3))
    walks, tracks, switches = [], [], []
    for index, name, group, span in _groups(network):
        drop = _drop(network, seeds, index, name, group, span.stop - span.start)
        position_m[..., span, :] = drop.start_m + drop.centre_m
        if group.activity:
            draws = seeds.draws(Purpose.ACTIVITY, index)
            sources = Sources(span.stop - span.start, slot_s, group.queue.packet_bits, draws)
            switches.append((span, _states(network.activity[name], sources)))
        if group.movement:
            tracks.append((span, network.tracks["users", name]))
        elif group.moves:
            ground_m = drop.start_m[..., :2].copy()
            walkers = Walkers(ground_m, network.grounds[name], slot_s, seeds.draws(Purpose.MOBILITY, index))
            walk = stream(network.mobility[name], "positions_m", walkers, ground_m.shape)
            walks.append((span, map(drop.centre_m[..., :2].__add__, walk) if group.rings_station else walk))

    position_m, everyone = read_only(position_m), read_only(np.ones(position_m.shape[:-1], bool))
    if not (walks or tracks or switches):
        yield from itertools.repeat(Crowd(position_m, read_only(0 * position_m), everyone, everyone))
    for slot in itertools.count():
        next_m, present = position_m.copy(), everyone.copy() if tracks else everyone
        for span, walk in walks:
            next_m[..., span, :2] = next(walk)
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


def start_m(network: Network, seeds: Seeds) -> np.ndarray:
    """[..., U, 3]: where the users are in slot 0."""
    drops = [_drop(network, seeds, *group[:3], group[3].stop - group[3].start) for group in _groups(network)]
    return np.concatenate([drop.start_m + drop.centre_m for drop in drops], -2)


class _Drop(NamedTuple):
    start_m: np.ndarray  # [..., n, 3], from the centre
    centre_m: np.ndarray  # the ground under the station that each is round, or 0


def _drop(network: Network, seeds: Seeds, index: int, name: str, group: UserGroup, count: int) -> _Drop:
    start_m, centre_m = np.full((*seeds.lead, count, 3), HEIGHT_M), np.zeros(3)
    if group.movement:
        start_m[:] = network.tracks["users", name].position_m[0]
        return _Drop(start_m, centre_m)
    if group.positions_m is not None:
        start_m[:] = [(*point_m, HEIGHT_M)[:3] for point_m in group.positions_m]
    else:
        draws = (seeds if group.placement_seed is None else Seeds(group.placement_seed)).draws(Purpose.PLACEMENT, index)
        start_m[..., :2] = network.grounds[name].points_m(draws.uniform(count, 2))
        if group.rings_station:
            stations = np.flatnonzero(network.users.can_join[:, network.users.groups[name].start])
            sites_m = network.propagation.ends_m(network.start_m())[stations] * [1, 1, 0]
            centre_m = sites_m[(draws.uniform(count) * len(stations)).astype(int)]
    if group.height_m is not None:
        start_m[..., 2] = group.height_m
    return _Drop(start_m, centre_m)


def _groups(network: Network) -> Iterator[tuple[int, str, UserGroup, slice]]:
    """Those that have users, each with the number of its random streams."""
    for name, group in network.scenario.users.items():
        span = network.users.groups[name]
        if span.stop > span.start:
            yield network.users.streams[name], name, group, span

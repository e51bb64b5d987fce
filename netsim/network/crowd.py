"""Where the users are, slot after slot. No controller has any effect on it."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from netsim.network.network import Network
from netsim.network.own_models import stream
from netsim.physics.arrays import read_only
from netsim.scenario.draws import Purpose, Seeds
from netsim.scenario.models.mobility import Walkers
from netsim.scenario.nodes import UserGroup

_HEIGHT_M = 1.5


class Crowd(NamedTuple):
    position_m: np.ndarray  # [..., U, 3]
    velocity_mps: np.ndarray  # [..., U, 3], which takes them to the next slot's position
    present: np.ndarray  # [..., U]: within their movement file's times
    on: np.ndarray  # [..., U]: present, and not in an off period


def crowds(network: Network, seeds: Seeds) -> Iterator[Crowd]:
    """Yield slots 0, 1, ..."""
    slot_s, position_m = network.scenario.time.slot_s, read_only(start_m(network, seeds))
    walks, tracks, switches = [], [], []
    for index, name, group, span in _groups(network):
        if group.activity:
            draws = seeds.draws(Purpose.ACTIVITY, index)
            switches.append((span, group.activity.states(span.stop - span.start, slot_s, draws)))
        if group.movement:
            tracks.append((span, network.tracks["users", name]))
        elif group.mobility.model != "static":
            ground_m = position_m[..., span, :2].copy()
            low_m, high_m = _corners_m(group)
            walkers = Walkers(ground_m, low_m, high_m, slot_s, seeds.draws(Purpose.MOBILITY, index))
            walks.append((span, stream(network.mobility[name], "positions_m", walkers, ground_m.shape)))

    everyone = read_only(np.ones(position_m.shape[:-1], bool))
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


def start_m(network: Network, seeds: Seeds) -> np.ndarray:
    """[..., U, 3]: where the users are in slot 0."""
    position_m = np.full((*seeds.lead, len(network.users), 3), _HEIGHT_M)
    for index, name, group, span in _groups(network):
        if group.movement:
            position_m[..., span, :] = network.tracks["users", name].position_m[0]
            continue
        if group.positions_m is not None:
            position_m[..., span, :] = [(*point_m, _HEIGHT_M)[:3] for point_m in group.positions_m]
        else:
            low_m, high_m = _corners_m(group)
            draws = (seeds if group.placement_seed is None else Seeds(group.placement_seed)).draws(
                Purpose.PLACEMENT, index
            )
            position_m[..., span, :2] = low_m + draws.uniform(span.stop - span.start, 2) * (high_m - low_m)
        if group.height_m is not None:
            position_m[..., span, 2] = group.height_m
    return position_m


def _groups(network: Network) -> Iterator[tuple[int, str, UserGroup, slice]]:
    """Those that have users, each with the number of its random streams."""
    for name, group in network.scenario.users.items():
        span = network.users.groups[name]
        if span.stop > span.start:
            yield network.users.streams[name], name, group, span


def _corners_m(group: UserGroup) -> np.ndarray:
    """[2, 2]: the lowest x and y of a group's area, then the highest."""
    return np.array([group.area_m.x, group.area_m.y] if group.area_m else [(-np.inf, np.inf)] * 2).T

"""Where the users are, slot after slot. No controller has any effect on it."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from netsim.network.network import Network
from netsim.network.own_models import stream
from netsim.physics.arrays import over_slots, read_only
from netsim.scenario.draws import Purpose, Seeds
from netsim.scenario.models.mobility import Walkers
from netsim.scenario.nodes import UserGroup

_BLOCK_SLOTS, _BLOCK_VALUES = 64, 4096  # the most slots, and coordinates, worked out at a time


class Crowd(NamedTuple):
    position_m: np.ndarray  # [..., U, 3]
    velocity_mps: np.ndarray  # [..., U, 3], which takes them to the next slot's position
    present: np.ndarray  # [..., U]: within their movement file's times
    on: np.ndarray  # [..., U]: present, and not in an off period


def crowds(network: Network, seeds: Seeds) -> Iterator[Crowd]:
    """Yield slots 0, 1, ..."""
    scenario, shape = network.scenario, (*seeds.lead, len(network.users))
    slot_s, position_m = scenario.time.slot_s, np.zeros((*shape, 3))
    walks, tracks, switches = [], [], []
    for index, (name, group) in enumerate(scenario.users.items()):
        span = network.users.groups[name]
        count = span.stop - span.start
        if not count:
            continue
        if group.activity:
            switches.append((span, group.activity.states(count, slot_s, seeds.draws(Purpose.ACTIVITY, index))))
        if group.movement:
            tracks.append((span, network.tracks["users", name]))
            position_m[..., span, :] = tracks[-1][1].position_m[0]
            continue
        low_m, high_m = np.transpose([group.area_m.x, group.area_m.y] if group.area_m else [(-np.inf, np.inf)] * 2)
        position_m[..., span, :] = _placed(group, index, seeds, low_m, high_m)
        if group.mobility.model != "static":
            walkers = Walkers(
                position_m[..., span, :2].copy(), low_m, high_m, slot_s, seeds.draws(Purpose.MOBILITY, index)
            )
            walks.append((span, stream(network.mobility[name], "positions_m", walkers, walkers.start_m.shape)))

    first = 0
    while True:
        slots = max(1, min(_BLOCK_SLOTS, _BLOCK_VALUES // position_m.size, network.slots - first))
        path_m, present = position_m[None].repeat(slots + 1, 0), np.ones((slots, *shape), bool)
        for span, walk in walks:
            walked_m = over_slots(list(itertools.islice(walk, slots)))
            path_m[1:, ..., span, 0], path_m[1:, ..., span, 1] = walked_m[..., 0], walked_m[..., 1]
        for span, track in tracks:
            for slot in range(slots):
                path_m[slot + 1, ..., span, :] = track.position_m[first + slot + 1]
                present[slot, ..., span] = track.present[first + slot]
        on = present.copy()
        for span, states in switches:
            for row in on:
                row[..., span] &= next(states)
        yield from map(Crowd, *map(read_only, (path_m[:-1], (path_m[1:] - path_m[:-1]) / slot_s, present, on)))
        position_m, first = path_m[-1], first + slots


def _placed(group: UserGroup, index: int, seeds: Seeds, low_m: np.ndarray, high_m: np.ndarray) -> np.ndarray:
    if group.positions_m is not None:
        points_m = np.array([(*point, 1.5)[:3] for point in group.positions_m])
    else:
        source = seeds if group.placement_seed is None else Seeds(group.placement_seed)
        ground_m = low_m + source.draws(Purpose.PLACEMENT, index).uniform(group.count or 0, 2) * (high_m - low_m)
        points_m = np.concatenate([ground_m, np.full_like(ground_m[..., :1], 1.5)], -1)
    if group.height_m is not None:
        points_m[..., 2] = group.height_m
    return points_m

"""Where the users are, slot after slot. No controller has any effect on it."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from netsim.network.network import Network
from netsim.network.own_models import stream
from netsim.physics.arrays import read_only
from netsim.scenario.draws import Purpose, Seeds
from netsim.scenario.models.mobility import Walkers
from netsim.scenario.nodes import UserGroup


@dataclass(frozen=True)
class Crowd:
    position_m: np.ndarray  # [..., U, 3]
    velocity_mps: np.ndarray  # [..., U, 3], which takes them to the next slot's position
    present: np.ndarray  # [..., U]: within their movement file's times
    on: np.ndarray  # [..., U]: present, and not in an off period


def crowds(network: Network, seeds: Seeds) -> Iterator[Crowd]:
    """Yield slots 0, 1, ..."""
    scenario, shape = network.scenario, (*seeds.lead, len(network.users))
    slot_s, everyone = scenario.time.slot_s, read_only(np.ones(shape, bool))
    position_m = np.zeros((*shape, 3))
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

    for slot in itertools.count():
        next_m, present = position_m.copy(), everyone.copy() if tracks else everyone
        for span, walk in walks:
            walked_m = next(walk)
            next_m[..., span, 0], next_m[..., span, 1] = walked_m[..., 0], walked_m[..., 1]
        for span, track in tracks:
            next_m[..., span, :], present[..., span] = track.position_m[slot + 1], track.present[slot]
        on = present.copy() if switches else present
        for span, states in switches:
            on[..., span] &= next(states)
        yield Crowd(read_only(position_m), read_only((next_m - position_m) / slot_s), read_only(present), read_only(on))
        position_m = next_m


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

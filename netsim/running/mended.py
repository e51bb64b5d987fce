"""Faults of release 0.1.0 that no setting can bring back, and whether a trace depends on one."""

from collections.abc import Iterator

import numpy as np

from netsim.network import Network
from netsim.physics.geometry import distances_m
from netsim.physics.pathloss import AERIAL_M
from netsim.scenario.models.pathloss import Tr38901
from netsim.trace import Trace
from netsim.trace.selection import select

_UPPER_FLOORS_M = 13.0


def mended_faults(trace: Trace, network: Network) -> list[str]:
    """One sentence for each. `network` is that of the trace's scenario."""
    return list(dict.fromkeys(_faults(trace, network))) if trace.attrs["format_version"] == 1 else []


def _faults(trace: Trace, network: Network) -> Iterator[str]:
    propagation, scenario = network.propagation, network.scenario
    flies = (network.surfaces.uav[:, None] >= 0) | (network.stations.uav >= 0)
    for block in select(trace).blocks():
        grids = [(propagation.links, block.read("users/position_m"))]
        if propagation.hops is not None:
            grids.append((propagation.hops, block.read("surfaces/position_m")))
            near = distances_m(grids[1][1], block.read("stations/position_m")) < propagation.near_field_m
            if (near & flies & ~propagation.one_airframe).any():
                yield "it replaced the path loss from a station to a surface by free space while they were close"
        for grid, receivers_m in grids:
            models = [link.path_loss for link in grid.classes]
            above_m = [
                np.inf if not isinstance(one, Tr38901) else _UPPER_FLOORS_M if one.model == "uma" else AERIAL_M
                for one in models
            ]
            if (receivers_m[..., 2, None] > np.array(above_m)[grid.kind]).any():
                yield "it applied the street-level form of uma or umi to a receiver high above the street"
    late = network.timing.command_lag("radio")[1] or scenario.delivery("radio").loss
    commanded = network.stations.primary & network.stations.commanded
    if late and commanded.any() and (trace.read("radio/schedule", slice(None), 0)[:, commanded] < 0).all((2, 3)).any():
        yield "it counted violations before a primary station could have had its first command"

"""Where each station, surface and user of a scenario can be, as far as that is known before a run."""

from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from netsim.compiled import interpreted
from netsim.network.crowd import start_m
from netsim.scenario.draws import Seeds
from netsim.scenario.placement import HEIGHT_M
from netsim.scenario.schema import entry_of

if TYPE_CHECKING:
    from netsim.network.network import Network


class Whereabouts(NamedTuple):
    """`points_m` [X, 3] are its one place, two corners of its area, its recorded places, or its flight's two ends."""

    name: str
    block: str  # of the scenario
    kind: Literal["point", "area", "track", "flight"]
    points_m: np.ndarray
    uav: str | None = None  # that carries it

    @property
    def key(self) -> tuple[str, str]:
        return self.block, entry_of(self.name)

    @property
    def site_name(self) -> str:
        """The members of a group that moves share one grid."""
        return self.name if self.kind == "point" else entry_of(self.name)


def whereabouts(network: "Network") -> list[Whereabouts]:
    """Of the E ends, and then the U users."""
    scenario, ends_m = network.scenario, network.start_ends_m()
    with interpreted():
        users_m, portable_m = start_m(network, Seeds(0))
    groups: dict[str, Whereabouts | None] = {}

    def placed(block: str, name: str, first_m: np.ndarray) -> Whereabouts:
        if entry_of(name) not in groups:
            groups[entry_of(name)] = _roaming(network, block, entry_of(name), ends)
        group = groups[entry_of(name)]
        return group._replace(name=name) if group else Whereabouts(name, block, "point", first_m[None])

    ends: list[Whereabouts] = []
    for index, (name, node) in enumerate((scenario.each_station() | scenario.surfaces).items()):
        block = "surfaces" if name in scenario.surfaces else "stations"
        if node.mount:
            kind, points_m = _flight(network, node.mount)
            ends.append(Whereabouts(name, block, kind, points_m + node.offset_m, node.mount))
        elif getattr(node, "portable", False):
            ends.append(placed(block, name, portable_m[index]))
        else:
            ends.append(Whereabouts(name, block, "point", ends_m[index, None]))
    return ends + [placed("users", name, first_m) for name, first_m in zip(network.users.names, users_m, strict=True)]


def _flight(network: "Network", name: str) -> tuple[Literal["track", "flight"], np.ndarray]:
    uav = network.scenario.uavs[name]
    if uav.movement:
        return "track", network.tracks["uavs", name].position_m[: network.slots, 0]
    return "flight", np.array([uav.start_m, uav.destination_m or uav.start_m], float)


def _roaming(network: "Network", block: str, name: str, ends: list[Whereabouts]) -> Whereabouts | None:
    """None if the group's members have the same places in every slot of every episode."""
    group = getattr(network.scenario, block)[name]
    if group.movement:
        points_m = network.tracks[block, name].position_m[: network.slots]
        return Whereabouts(name, block, "track", points_m.reshape(-1, 3))
    joins = network.users.can_join[:, network.users.groups[name]].any(1) if group.rings_station else ()
    centres = [ends[station] for station in np.flatnonzero(joins)]
    drawn = group.is_dropped and group.placement_seed is None
    if not (drawn or group.moves) and all(centre.kind == "point" for centre in centres):
        return None
    ground, centres_m = network.grounds[name], np.concatenate([c.points_m for c in centres] or [np.zeros((1, 3))])
    heights_m = [(*point_m, HEIGHT_M)[2] for point_m in group.positions_m or ()] or [HEIGHT_M]
    heights_m = heights_m if group.height_m is None else [group.height_m]
    low_m, high_m = ground.low_m + centres_m[:, :2].min(0), ground.high_m + centres_m[:, :2].max(0)
    return Whereabouts(name, block, "area", np.array([[*low_m, min(heights_m)], [*high_m, max(heights_m)]]))

"""The points that a scenario must be traced at, and the links between them."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from netsim.errors import InputError
from netsim.network import Network
from netsim.network.path_match import require_traceable
from netsim.network.path_sums import TOLERANCE_M
from netsim.network.whereabouts import Whereabouts, whereabouts

MAX_CELLS = 20_000_000
Area = tuple[float, float, float, float]  # the lowest x, the highest x, the lowest y and the highest y


class Site(NamedTuple):
    origin_m: tuple[float, ...]
    step_m: tuple[float, ...]
    points: tuple[int, ...]
    visited: tuple[int, ...] | None = None  # the only points that a movement file comes to

    @property
    def moves(self) -> bool:
        return any(self.step_m)

    @property
    def wanted(self) -> np.ndarray:
        return np.arange(math.prod(self.points)) if self.visited is None else np.array(self.visited)

    @property
    def wanted_m(self) -> np.ndarray:
        return self.origin_m + np.stack(np.unravel_index(self.wanted, self.points), -1) * self.step_m


class Batch(NamedTuple):
    """Every one of some senders to every one of some receivers."""

    senders_m: np.ndarray
    receivers_m: np.ndarray
    cells: np.ndarray  # [receiver, sender]


class Plan:
    def __init__(self, network: Network, spacing_m: float, flight_spacing_m: float, flight_area_m: Area | None) -> None:
        self._network, self.nodes = network, whereabouts(network)
        require_traceable(network.scenario)
        self.site_of: dict[str, int] = {}
        numbers: dict[Site, int] = {}  # the sectors of a mast, or groups on one ground, are traced once
        for node in self.nodes:
            if node.site_name not in self.site_of:
                site = self._site(node, flight_spacing_m if node.uav else spacing_m, flight_area_m)
                self.site_of[node.site_name] = numbers.setdefault(site, len(numbers))
        self.sites = list(numbers)
        self.links: dict[tuple[int, int], int] = {}  # each one's first cell
        self.cells = 0
        distinct = {node.site_name: node for node in self.nodes}.values()
        for sender in (node for node in distinct if node.block != "users"):
            for receiver in distinct:
                if receiver.block == "users" or (sender.block, receiver.block) == ("stations", "surfaces"):
                    self._link(sender, receiver)

    def _site(self, node: Whereabouts, spacing_m: float, flight_area_m: Area | None) -> Site:
        low_m, high_m = node.points_m.min(0), node.points_m.max(0)
        if node.kind == "flight":
            low_m, high_m = self._airspace(node, flight_area_m)
        if not np.isfinite([low_m, high_m]).all():
            raise self._network.scenario.fault(node.key, "they can walk anywhere, so no grid holds them; give area_m")
        if node.kind == "point" or (node.kind == "track" and (high_m - low_m).max() <= TOLERANCE_M):
            return Site(tuple(low_m), (0.0, 0.0, 0.0), (1, 1, 1))
        step_m = (spacing_m, spacing_m, spacing_m * bool(high_m[2] - low_m[2] > TOLERANCE_M))
        spans = np.rint((high_m - low_m) / spacing_m) * np.sign(step_m)
        _limit((spans + 1).prod())
        points = tuple(int(span) + 1 for span in spans)
        if node.kind != "track":
            return Site(tuple(low_m), step_m, points)
        # A place halfway between two points may be rounded either way.
        nearest = [np.rint((node.points_m - low_m) / spacing_m + nudge) for nudge in _NUDGES]
        visited = np.ravel_multi_index(tuple(np.concatenate(nearest).astype(int).T), points, "clip")
        return Site(tuple(low_m), step_m, points, tuple(np.unique(visited).tolist()))

    def _airspace(self, node: Whereabouts, area_m: Area | None) -> tuple[np.ndarray, np.ndarray]:
        """By default: round its start, its destination and the users, with room to turn, as far as it can reach."""
        scenario = self._network.scenario
        uav = scenario.uavs[str(node.uav)]
        start_m, offset_m = node.points_m[0, :2], node.points_m[0] - uav.start_m
        if area_m:
            low_m, high_m = area_m[::2] + offset_m[:2], area_m[1::2] + offset_m[:2]
            if (node.points_m[:, :2] < low_m).any() or (node.points_m[:, :2] > high_m).any():
                raise InputError(f"the flight area must hold the start and the destination of {node.uav}")
        else:
            places_m = np.concatenate([x.points_m[:, :2] for x in self.nodes if x is node or x.block == "users"])
            room_m = uav.max_speed_mps**2 / uav.max_acceleration_mps2
            reach_m = uav.max_speed_mps * scenario.time.duration_s
            low_m = np.maximum(places_m.min(0) - room_m, np.minimum(start_m - reach_m, node.points_m[1, :2]))
            high_m = np.minimum(places_m.max(0) + room_m, np.maximum(start_m + reach_m, node.points_m[1, :2]))
        heights_m = np.add(uav.altitude_m, offset_m[2]) if uav.altitude_m else node.points_m[[0, 0], 2]
        return np.append(low_m, heights_m[0]), np.append(high_m, heights_m[1])

    def _link(self, sender: Whereabouts, receiver: Whereabouts) -> None:
        pair = self.site_of[sender.site_name], self.site_of[receiver.site_name]
        sites = [self.sites[site] for site in pair]
        if all(site.moves for site in sites):
            reason = f"a traced link needs one fixed end, but {sender.site_name} and {receiver.site_name} both move"
            remedy = "; users are fixed only if they have positions_m or a placement_seed, and no mobility"
            raise self._network.scenario.fault(receiver.key, reason + remedy * (receiver.block == "users"))
        if pair not in self.links:
            self.links[pair] = self.cells
            self.cells += max(math.prod(site.points) for site in sites)
            _limit(self.cells)

    def batches(self, most_pairs: int, most_senders: int) -> Iterator[Batch]:
        """Each is traced in the direction in which it is used."""
        for number, site in enumerate(self.sites):
            reached = [(self.sites[to], first) for (sender, to), first in self.links.items() if sender == number]
            if not reached:
                continue
            senders_m, points = site.wanted_m, site.wanted
            receivers_m = np.concatenate([other.wanted_m for other, _ in reached])
            cells = np.concatenate([first + other.wanted for other, first in reached])
            for rows in _pieces(len(cells), most_pairs):
                for columns in _pieces(len(points), min(most_senders, most_pairs // len(rows))):
                    yield Batch(senders_m[columns], receivers_m[rows], cells[rows, None] + points[columns])


_NUDGES = (np.indices((2, 2, 2)).reshape(3, -1).T - 0.5) * 1e-9


def _pieces(count: int, most: int) -> list[np.ndarray]:
    """Of nearly one size."""
    return np.array_split(np.arange(count), -(-count // most))


def _limit(cells: float) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"{cells:,.0f} grid points is past the limit of {MAX_CELLS:,}; use a wider spacing")

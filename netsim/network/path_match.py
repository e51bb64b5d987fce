"""Finds a scenario's stations, surfaces and users in a file of paths, or says what differs."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from netsim.errors import InputError
from netsim.network.path_files import Paths
from netsim.network.path_sums import ELEMENT, ISOTROPIC, SECTOR, TOLERANCE_M, Radios, nearest_point
from netsim.network.whereabouts import Whereabouts, whereabouts
from netsim.physics.arrays import read_only
from netsim.physics.geometry import axes_of
from netsim.physics.units import from_db
from netsim.scenario import Scenario
from netsim.scenario.nodes import Station
from netsim.scenario.schema import entry_of
from netsim.scenario.surfaces import Surface

if TYPE_CHECKING:
    from netsim.network.network import Network

_AGAIN = "run `netsim raytrace` again"


def require_traceable(scenario: Scenario) -> None:
    for name, station in scenario.stations.items():
        if station.layout and station.layout.wraparound:
            raise scenario.fault(("stations", name, "layout", "wraparound"), "a ray-traced scene does not repeat")


class Match:
    """`to_users` and `hops` list links as `sum_paths` takes them."""

    def __init__(self, network: "Network", paths: Paths) -> None:
        scenario = self._scenario = network.scenario
        assert scenario.channels.file is not None
        self._paths, self._file = paths, Path(scenario.channels.file.path).name
        require_traceable(scenario)
        if not math.isclose(scenario.spectrum.carrier_hz, paths.carrier_hz, rel_tol=1e-9):
            traced = f"{self._file} was traced at {paths.carrier_hz / 1e9:.10g} GHz"
            reason = f"is {scenario.spectrum.carrier_hz / 1e9:.10g} GHz, but {traced}; {_AGAIN}"
            raise scenario.fault(("spectrum", "carrier_hz"), reason)
        self._nodes = whereabouts(network)
        names = (name.decode(errors="replace") for name in paths.name.tolist())
        known = dict(zip(names, paths.site_of_name.tolist(), strict=True))
        self._sites = [self._site(node, known) for node in self._nodes]
        self.radios = Radios(*map(read_only, _radios(network, paths, self._sites)))
        for radio, node in enumerate(self._nodes):
            for corner_m in (node.points_m.min(0), node.points_m.max(0)) if node.kind != "flight" else node.points_m:
                if nearest_point(self.radios, radio, corner_m)[0] < 0:
                    raise self._off_grid(radio, corner_m, "is" if node.kind == "point" else "can go as far as")
        starts = (np.cumsum(paths.cells) - paths.cells).tolist()
        self._first_cell = dict(zip(map(tuple, paths.link_sites.tolist()), starts, strict=True))
        stations, ends = len(network.stations), len(network.stations) + len(network.surfaces)
        self.to_users = self._links(range(ends), range(ends, len(self._nodes)))
        self.hops = self._links(range(stations), range(stations, ends))
        self.ends_m = np.array([node.points_m[0] for node in self._nodes[:ends]])  # of those that do not move
        self.moves = np.array([node.kind != "point" for node in self._nodes])

    def _site(self, node: Whereabouts, known: dict[str, int]) -> int:
        site = known.get(node.name, known.get(entry_of(node.name)))
        if site is not None:
            return site
        if members := [name for name in known if entry_of(name) == entry_of(node.name)]:
            reason = f"{self._file} holds only {len(members)} of this group, who stand still, and not {node.name}"
        else:
            entries = list(dict.fromkeys(map(entry_of, known)))
            reason = f"{self._file} has nothing of this name; it has {', '.join(entries[:20])}"
        raise self._scenario.fault(node.key, f"{reason}; {_AGAIN}")

    def _links(self, ends: range, receivers: range) -> np.ndarray:
        links = []
        for row, receiver in enumerate(receivers):
            for end in ends:
                if (cell := self._first_cell.get((self._sites[end], self._sites[receiver]))) is None:
                    sender, node = self._nodes[end].name, self._nodes[receiver]
                    raise self._scenario.fault(node.key, f"{self._file} has no link to it from {sender}; {_AGAIN}")
                links.append((end, row, cell))
        return read_only(np.array(links, int).reshape(-1, 3))

    def astray(self, end: int, end_m: np.ndarray, receiver: int, receiver_m: np.ndarray) -> InputError:
        """For a link that has no paths where its ends now are."""
        moves = self.radios.step_m[end].any() and nearest_point(self.radios, receiver, receiver_m)[0] >= 0
        if moves or nearest_point(self.radios, end, end_m)[0] < 0:
            return self._off_grid(end, end_m, "has come to")
        return self._off_grid(receiver, receiver_m, "has come to")

    def _off_grid(self, radio: int, place_m: np.ndarray, verb: str) -> InputError:
        node, low_m, step_m = self._nodes[radio], self.radios.origin_m[radio], self.radios.step_m[radio]
        high_m = low_m + step_m * (self.radios.points[radio] - 1)
        if nearest_point(self.radios, radio, place_m)[0] >= 0:
            traced = f"that is off the grid of {self._file}, which follows the movement file as it was then"
        elif step_m.any():
            spans = (f"{a:g}" if b - a < TOLERANCE_M else f"{a:g} to {b:g}" for a, b in zip(low_m, high_m, strict=True))
            covered = ", ".join(f"{axis} {span}" for axis, span in zip("xyz", spans, strict=True))
            traced = f"that is off the grid of {self._file}, which covers {covered} m"
        else:
            traced = f"{self._file} has it at {_text(low_m)}"
        remedy = _AGAIN + ", with a wider --flight-area" * bool(node.kind == "flight" and step_m.any())
        return self._scenario.fault(node.key, f"{node.name} {verb} {_text(place_m)}, but {traced}; {remedy}")


def _text(place_m: np.ndarray) -> str:
    return f"[{', '.join(f'{x:.7g}' for x in place_m.round(3) + 0)}]"


def _radios(network: "Network", paths: Paths, sites: list[int]) -> Radios:
    propagation, count = network.propagation, len(sites)
    specs: list[Station | Surface] = [*network.stations.specs, *network.scenario.surfaces.values()]
    ends = len(specs)
    grid, first_port, pattern = np.ones((count, 2), int), np.zeros(count, int), np.full(count, ISOTROPIC)
    spans_m, axes, isotropic = np.zeros((count, 3, 3)), np.zeros((count, 3, 3)), np.ones(count, bool)
    for end, spec in enumerate(specs):
        grid[end], first_port[end] = spec.grid, np.searchsorted(propagation.end_of_port, end)
        offset_m = propagation.offset_m[first_port[end] :][: grid[end].prod()].reshape(*spec.grid, 3)
        corner_m = offset_m[0, 0]
        spans_m[end] = corner_m, offset_m[1 % grid[end, 0], 0] - corner_m, offset_m[0, 1 % grid[end, 1]] - corner_m
        axes[end] = axes_of(propagation.normal[end])
        pattern[end] = ELEMENT if end >= propagation.stations else SECTOR if propagation.sector[end] else ISOTROPIC
    isotropic[:ends] = propagation.isotropic
    stations = from_db(np.array([spec.gain_dbi for spec in network.stations.specs], float))
    peak_gain = np.concatenate([stations, propagation.peak_gain[len(stations) :], from_db(network.users.gain_dbi)])
    site = paths.origin_m[sites], paths.step_m[sites], paths.points[sites]
    spans_rad = spans_m * (2 * math.pi / propagation.wavelength_m)
    return Radios(*site, grid, first_port, spans_rad, axes, pattern, peak_gain, isotropic)

"""Channels rebuilt from ray-traced paths."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from netsim.errors import note
from netsim.network.path_files import PREFIX, Paths
from netsim.network.path_match import Match
from netsim.network.path_sums import Radios, Rays, sum_paths
from netsim.network.source import Recording, TrueChannel
from netsim.network.spectral import true_channel
from netsim.physics.arrays import Array, read_only, to_numpy
from netsim.scenario.channel_file import ChannelFile
from netsim.scenario.draws import Seeds

if TYPE_CHECKING:
    from netsim.network.network import Network


class Traced:
    """A ChannelFile. A trace keeps all of its paths."""

    def __init__(self, network: "Network", paths: Paths) -> None:
        self.propagation, self._paths, self._match = network.propagation, paths, Match(network, paths)
        self.constants = {PREFIX + name: array for name, array in paths._asdict().items() if array.size}
        self.row_shapes: dict[str, tuple[int, ...]] = {}
        if (keys := network.scenario.channels.file) and keys != ChannelFile(path=keys.path):
            note("channels.file holds ray-traced paths, so its keys other than `path` change nothing")
        counts = paths.in_cell.clip(0).astype(int)
        stored = (getattr(paths, name) for name in Rays._fields[1:])
        self._rays = Rays(read_only(np.cumsum(counts) - counts), *stored)
        hops, moves = self._match.hops, self._match.moves
        moving = moves[hops[:, 0]] | moves[self.propagation.stations + hops[:, 1]]
        self._fixed_hops, self._moving_hops = read_only(hops[~moving]), read_only(hops[moving])
        self.still = network.still

    def require(self, episodes: int) -> None:
        """It serves any number."""

    def check(self) -> str:
        return self._paths.summary

    def for_training(self) -> "Traced":
        return self

    def source(self, seeds: Seeds) -> "TracedChannels":
        return TracedChannels(self)

    def to_users(self, ends_m: np.ndarray, users_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Taps [..., U, D, M], and [..., 2, U, E]: the sum of each link's paths' powers, and its line of sight's."""
        sizes = self.propagation
        taps = np.zeros((*users_m.shape[:-1], len(sizes.offset_hz), 1, len(sizes.port_mask)), sizes.complex)
        power = self._fill(taps, self._match.to_users, ends_m, users_m, ends_m.shape[-2])
        if sizes.any_two_sided:
            power += self._fill(taps, self._through, ends_m, users_m, ends_m.shape[-2], self._backs)
        return taps[..., 0, :], power

    @cached_property
    def _through(self) -> np.ndarray:
        """The links to users from the surfaces that have two sides."""
        return read_only(self._match.to_users[self.propagation.two_sided[self._match.to_users[:, 0]]])

    @cached_property
    def _backs(self) -> Radios:
        """With each such surface's second set of ports, which faces the other way."""
        radios, ends = self._match.radios, np.flatnonzero(self.propagation.two_sided)
        first_port, axes = radios.first_port.copy(), radios.axes.copy()
        first_port[ends] += radios.grid[ends].prod(-1)
        axes[ends, 0] *= -1
        return radios._replace(first_port=read_only(first_port), axes=read_only(axes))

    def incident(self, ends_m: np.ndarray) -> np.ndarray | None:
        """[..., D, R N, S A]"""
        if not self.propagation.surfaces:
            return None
        fixed = self._fixed_incident
        incident = np.broadcast_to(fixed, (*ends_m.shape[:-2], *fixed.shape))
        return self._with_hops(incident, self._moving_hops, ends_m) if len(self._moving_hops) else incident

    @cached_property
    def _fixed_incident(self) -> np.ndarray:
        sizes = self.propagation
        none = np.zeros((len(sizes.offset_hz), sizes.surfaces * sizes.elements, sizes.station_ports), sizes.complex)
        incident = self._with_hops(none, self._fixed_hops, self._match.ends_m)
        sizes.require_passive(incident[len(incident) // 2])
        return incident

    def _with_hops(self, incident: np.ndarray, hops: np.ndarray, ends_m: np.ndarray) -> np.ndarray:
        sizes = self.propagation
        by_surface = incident.reshape(*incident.shape[:-2], sizes.surfaces, sizes.elements, -1).swapaxes(-3, -4).copy()
        self._fill(by_surface, hops, ends_m, ends_m[..., sizes.stations :, :], sizes.stations)
        incident = by_surface.swapaxes(-3, -4).reshape(incident.shape)
        return incident.take(sizes.front_port, -2) if sizes.any_two_sided else incident

    def _fill(
        self,
        channels: np.ndarray,
        links: np.ndarray,
        ends_m: np.ndarray,
        receivers_m: np.ndarray,
        first_receiver: int,
        radios: Radios | None = None,
    ) -> np.ndarray:
        sizes, (*lead, receivers, _) = self.propagation, receivers_m.shape
        power = np.zeros((*lead, 2, receivers, ends_m.shape[-2]))
        own = np.array(ends_m, order="C"), np.array(receivers_m, order="C"), channels.view(sizes.real), power
        shared = links, first_receiver, radios or self._match.radios, self._rays, sizes.wavelength_m, sizes.offset_hz
        lost = sum_paths(tuple(lead), *own, *shared)
        if (lost.max() if lead else lost) >= 0:
            episode = np.unravel_index(np.argmax(lost), lead)
            end, row, _ = links[int(np.max(lost))]
            raise self._match.astray(end, ends_m[episode][end], first_receiver + row, receivers_m[episode][row])
        return power


class TracedChannels:
    """A ChannelSource. It draws nothing: the channel follows from where everything is."""

    def __init__(self, file: Traced) -> None:
        self._file = file
        self._last: TrueChannel | None = None
        self._ends_m: Array = None
        self._incident: np.ndarray | None = None
        self.rows: Recording = {}

    def next(self, ends_m: Array, users_m: Array) -> TrueChannel:
        if self._last and self._file.still:
            return self._last
        if ends_m is not self._ends_m:
            self._ends_m, self._incident = ends_m, self._file.incident(to_numpy(ends_m))
        taps, power = self._file.to_users(to_numpy(ends_m), to_numpy(users_m))
        gain = power[..., 0, :, :].copy()
        los_share = power[..., 1, :, :] / np.maximum(gain, 1e-300)
        self._last = true_channel(self._file.propagation, ends_m, taps, self._incident, gain, los_share)
        return self._last

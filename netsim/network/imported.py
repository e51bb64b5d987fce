"""Channels from the user's own arrays."""

import copy
import itertools
import math
from collections.abc import Iterator
from typing import Protocol

import numpy as np

from netsim.errors import note
from netsim.network.array_files import Arrays
from netsim.network.propagation import Propagation
from netsim.network.source import Recording, TrueChannel
from netsim.network.spectral import true_channel
from netsim.network.variables import Variable
from netsim.physics.arrays import Array, read_only
from netsim.scenario import Scenario
from netsim.scenario.channel_file import AXES
from netsim.scenario.draws import Seeds

_PIECE_BYTES = 2**23  # read at once, of each variable


class Samples(Protocol):
    """One of the three arrays, from a file or a trace. Episode e starts at sample e times the slots."""

    samples: int  # 1 if it never changes
    shape: list[int]  # of one sample, in netsim's order

    def read(self, first: int, count: int) -> np.ndarray: ...

    def require_samples(self, count: int, why: str) -> None: ...


class Imported:
    """A ChannelFile. A trace keeps the samples that its run used."""

    def __init__(self, scenario: Scenario, propagation: Propagation, variables: dict[str, Samples]) -> None:
        assert scenario.channels.file is not None
        self.propagation, self.variables, self.slots = propagation, variables, scenario.time.slots
        self.sizes = _sizes(propagation)
        self._held_out, self._training = scenario.channels.file.held_out_samples, False
        self.require(1)
        if scenario.uavs:
            note("the channels are a file's samples, so no flight changes them")
        self.constants = {role: self.read(role, 0, 1)[0] for role, one in variables.items() if one.samples == 1}
        self.row_shapes = {role: tuple(one.shape) for role, one in variables.items() if one.samples > 1}

    @classmethod
    def from_file(cls, scenario: Scenario, propagation: Propagation, arrays: Arrays) -> "Imported":
        roles, sizes = list(AXES) if propagation.surfaces else ["direct"], _sizes(propagation)
        by_element = ("incident",) if propagation.stated_ports is None else ("incident", "reflected")
        each = {role: sizes | {"N": _elements(propagation)} if role in by_element else sizes for role in roles}
        file = cls(scenario, propagation, {role: Variable(scenario, arrays, role, each[role]) for role in roles})
        file._require_held_out(0)
        return file

    def require(self, episodes: int) -> None:
        episodes = 1 if self._training else episodes
        slots = f"of {self.slots:,} slot{'s' * (self.slots > 1)}"
        why = f"{episodes:,} episodes {slots} need" if episodes > 1 else f"an episode {slots} needs"
        for variable in self.variables.values():
            variable.require_samples(episodes * self.slots, why)

    def _require_held_out(self, more: int) -> None:
        why = "held_out_samples and one episode to train on need" if more else "held_out_samples is"
        for variable in self.variables.values():
            variable.require_samples(self._held_out + more, why)

    def check(self) -> str:
        """It reads every sample."""
        for role, variable in self.variables.items():
            step = self.piece(role, 1)
            for first in range(0, variable.samples, step):
                variable.read(first, min(step, variable.samples - first))
        if not self.row_shapes:
            return "one sample, which every slot repeats"
        episodes = self._episodes(0)
        return f"arrays with enough samples for {episodes:,} episode{'s' * (episodes > 1)}"

    def for_training(self) -> "Imported":
        other = copy.copy(self)
        other._training = True
        return other

    def source(self, seeds: Seeds) -> "ImportedChannels":
        numbers = np.array(seeds.numbers)
        if (seeds.training or self._training) and self.row_shapes:
            return ImportedChannels(self, seeds.lead, self._training_starts(numbers).tolist())
        episodes = int(numbers.max()) + 1
        self.require(episodes)
        if self.row_shapes and 0 < self._held_out < episodes * self.slots:
            note(f"only the first {self._held_out:,} samples are held out; training draws on the channels of the rest")
        return ImportedChannels(self, seeds.lead, (numbers * self.slots).tolist())

    def _episodes(self, first: int) -> int:
        """How many fit in the file from this sample on."""
        return (min(self.variables[role].samples for role in self.row_shapes) - first) // self.slots

    def _training_starts(self, numbers: np.ndarray) -> np.ndarray:
        """Training goes round and round the samples that are not held out."""
        self._require_held_out(self.slots)
        if not self._held_out:
            note("training draws on every sample of the file; set channels.file.held_out_samples to keep some unseen")
        return self._held_out + numbers % self._episodes(self._held_out) * self.slots

    def piece(self, role: str, episodes: int) -> int:
        """How many samples to read at once for each of so many episodes."""
        return max(1, _PIECE_BYTES // (16 * episodes * math.prod(self.variables[role].shape)))

    def read(self, role: str, first: int, count: int) -> np.ndarray:
        return read_only(self.variables[role].read(first, count).astype(self.propagation.complex, "C"))


def _sizes(propagation: Propagation) -> dict[str, int]:
    users, subchannels = len(propagation.links.kind), len(propagation.offset_hz)
    ends = {"S": propagation.stations, "A": propagation.antennas, "R": propagation.surfaces, "N": propagation.elements}
    return ends | {"U": users, "D": subchannels}


def _elements(propagation: Propagation) -> int:
    """The most that a surface has. One with two sides has twice as many ports."""
    fronts = (propagation.port_mask & ~propagation.backward)[propagation.station_ports :]
    return int(fronts.reshape(propagation.surfaces, -1).sum(1).max())


def _at_ports(propagation: Propagation, by_element: np.ndarray, axis: int) -> np.ndarray:
    """Each element's value at all its ports, along the axis of R N."""
    return by_element.take(propagation.front_port, axis) if propagation.any_two_sided else by_element


def _padded(by_element: np.ndarray, ports: int, axis: int) -> np.ndarray:
    """With an entry for each port along the axis N, unless it has one for all."""
    if by_element.shape[axis] in (1, ports):
        return by_element
    return by_element.take(np.arange(ports), axis, mode="clip")


class ImportedChannels:
    """A ChannelSource, for episodes that begin at these samples."""

    def __init__(self, file: Imported, lead: tuple[int, ...], firsts: list[int]) -> None:
        self._file, self._lead, self._firsts = file, lead, firsts
        self._samples = {role: self._each_slot(role) for role in file.row_shapes}
        self._last: TrueChannel | None = None
        self.rows: Recording = {}

    def _each_slot(self, role: str) -> Iterator[np.ndarray]:
        file, step = self._file, self._file.piece(role, len(self._firsts))
        for slot in itertools.count(0, step):
            pieces = [file.read(role, first + slot, min(step, file.slots - slot)) for first in self._firsts]
            yield from read_only(np.stack(pieces, 1)) if self._lead else pieces[0]

    def next(self, ends_m: Array, users_m: Array) -> TrueChannel:
        if self._last and not self._samples:
            return self._last._replace(ends_m=ends_m)
        varying = {role: next(samples) for role, samples in self._samples.items()}
        given, self.rows = self._file.constants | varying, {f"channels/{role}": x for role, x in varying.items()}
        for role, axis in (("incident", -2), ("reflected", -1)) if self._file.propagation.any_two_sided else ():
            given[role] = _padded(given[role], self._file.sizes["N"], axis)
        incident = self._incident(given["incident"]) if "incident" in given else None
        self._last = true_channel(self._file.propagation, ends_m, self._taps(given), incident)
        return self._last

    def _taps(self, given: dict[str, np.ndarray]) -> np.ndarray:
        """[..., U, D, M]"""
        propagation, sizes = self._file.propagation, self._file.sizes
        taps = np.empty((*self._lead, sizes["U"], sizes["D"], len(propagation.port_mask)), propagation.complex)
        by_role = np.split(taps, [propagation.station_ports], -1)
        for role, ports, ends in zip(("direct", "reflected"), by_role, "SR", strict=True):
            if role in given:
                ports.reshape(*ports.shape[:-1], sizes[ends], -1, copy=False)[...] = np.moveaxis(given[role], -4, -2)
        if propagation.stated_ports is not None:
            by_role[1][...] = _at_ports(propagation, by_role[1], -1) * propagation.stated_ports[:, None]
        return taps if propagation.port_mask.all() else taps * propagation.port_mask

    def _incident(self, given: np.ndarray) -> np.ndarray:
        """[..., S, R, D, N, A] -> [..., 1 or D, R N, S A]"""
        propagation, split = self._file.propagation, self._file.propagation.station_ports
        shape = (*self._lead, given.shape[-3], *(self._file.sizes[axis] for axis in "RNSA"))
        incident = np.broadcast_to(np.moveaxis(given, (-5, -4), (-2, -4)), shape).reshape(*shape[:-4], -1, split)
        incident = _at_ports(propagation, incident, -2)
        exists = propagation.port_mask[split:, None] & propagation.port_mask[:split]
        return incident if exists.all() else incident * exists

"""A whole scenario, frozen."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import PrivateAttr

from netsim.errors import InputError
from netsim.physics.units import to_ns
from netsim.scenario.airspace import Airspace
from netsim.scenario.base import Decibels, Name, OwnModel, Seconds, Section, Word, key, one_of
from netsim.scenario.channels import Channels
from netsim.scenario.models.link import Shannon
from netsim.scenario.nodes import Station, Uav, UserGroup
from netsim.scenario.surfaces import Surface

LinkChoice: Any = one_of(Shannon)
PARTS = ("flight", "surface", "radio")  # in the order in which they decide
Key = tuple[str | int, ...]


def entry_of(name: str) -> str:
    """The key in a scenario that a device comes from: `cell` for the station `cell.3`."""
    return name.partition(".")[0]


class Time(Section):
    """The slot clock."""

    slot_s: float = key("the length of a slot", ge=1e-6, le=1e5)
    duration_s: float = key("of an episode: a whole number of slots, at most 10 million", gt=0, le=1e9)
    sensing_s: Seconds = key("each slot starts with this time for sensing, in which secondary stations are silent", 0.0)
    control_s: Seconds | None = key(
        "how far into a slot stations start to transmit; if absent, once messages are in, up to a tenth of a slot", None
    )
    report_wait_s: Seconds | None = key(
        "how far into a slot controllers decide; if absent, once reports are in, where commands leave time", None
    )

    @property
    def slots(self) -> int:
        return round(self.duration_s / self.slot_s)

    @property
    def slot_ns(self) -> int:
        return to_ns(self.slot_s)

    def every(self, period_s: float | None) -> int:
        """A period in slots; one slot if absent."""
        return round(period_s / self.slot_s) if period_s else 1


class Spectrum(Section):
    """The shared band."""

    carrier_hz: float = key("the centre frequency", ge=1e6, le=1e13)
    bandwidth_hz: float = key("of all subchannels together", ge=1, le=1e12)
    subchannels: int = key("subcarriers or resource blocks of equal width", ge=1, le=4096)
    noise_dbm_per_hz: float = key("thermal noise density", -174.0, ge=-200, le=0)

    @property
    def subchannel_hz(self) -> float:
        return self.bandwidth_hz / self.subchannels


class Delivery(Section):
    """How messages travel."""

    delay_s: Seconds = key("the least time that a message takes", 0.0)
    jitter_s: Seconds = key("a further delay, uniform from 0 to this; episodes then run one at a time", 0.0)
    loss: float = key("the chance that a message is lost", 0.0, ge=0, le=1)


class Csi(Delivery):
    """Users' reports to the controllers."""

    period_s: float | None = key("a whole number of slots; one slot if absent", None, gt=0, le=1e8)
    error_db: Decibels | None = key("estimation error relative to the link's mean gain, e.g. -25; none if absent", None)
    interference: bool = key("whether reports hold the interference from each station in the slot before", False)


class Part(Section):
    """When one part is decided, and by whom."""

    controller: str | None = key("a controller for this part alone", None)
    period_s: float | None = key("a whole number of slots; one slot if absent", None, gt=0, le=1e8)
    latency_s: Seconds = key("from a decision's start until its commands leave", 0.0)
    commands: Delivery | None = key("replaces the scenario's `commands` for this part", None)


class Control(Section):
    """Who decides what `-c` leaves open."""

    controller: str = key("the scenario's own controller, with any options", "greedy")
    flight: Part = key("accelerations of UAVs", Part())
    surface: Part = key("coefficients of surfaces", Part())
    radio: Part = key("schedules and beams of stations", Part())
    view: Literal["shared", "delayed", "local"] = key(
        "local: each cell's controller hears only that cell; delayed: the rest comes over the backhaul",
        "shared",
    )
    backhaul: Delivery = key("carries other cells' news, and the messages of nodes and controllers", Delivery())


@dataclass(frozen=True)
class Places:
    """Where each key was written, for error messages."""

    source: str = field(default="scenario", compare=False)
    lines: dict[Key, str] = field(default_factory=dict, compare=False)
    idle_nulls: list[Key] = field(default_factory=list, compare=False)  # those that removed nothing
    files: list[Path] = field(default_factory=list, compare=False)  # the scenario's, and those that it extends

    def fault(self, path: Key, reason: str) -> InputError:
        known = next((path[:size] for size in range(len(path), 0, -1) if path[:size] in self.lines), ())
        parts = [self.lines.get(known, self.source), ".".join(map(str, path)), reason]
        return InputError(": ".join(filter(None, parts)))


class Scenario(Section):
    """A network, its channels, and the timing of its control.

    `load_scenario` makes one. It is frozen, and each key of the file is an attribute, as in `scenario.time.slot_s`.
    """

    name: str = key("by default the file's name", "scenario", max_length=200)
    description: str = key("one line about it", "", max_length=2000)
    time: Time = key("the slot clock")
    spectrum: Spectrum = key("the shared band")
    stations: dict[Name, Station] = key("base stations by name", min_length=1, max_length=512)
    users: dict[Name, UserGroup] = key("groups of users by name", min_length=1, max_length=1024)
    uavs: dict[Name, Uav] = key("UAVs by name", {}, max_length=64)
    airspace: Airspace | None = key("no-fly zones, and the least separation between UAVs", None)
    surfaces: dict[Name, Surface] = key("reflecting surfaces by name", {}, max_length=64)
    channels: Channels = key("path loss, shadowing and fading", Channels())
    link: LinkChoice = key("from SINR to rate", Shannon())
    csi: Csi = key("users' reports", Csi())
    commands: Delivery = key("controllers' commands", Delivery())
    control: Control = key("controllers and their timing", Control())
    metrics: dict[Word, OwnModel] = key("your own figures by name, each a netsim.Metric", {}, max_length=64)
    nodes: dict[Name, OwnModel] = key("your own processes by name, each a netsim.Node", {}, max_length=1024)
    precision: Literal["single", "double"] = key("of channels and beams; positions are always double", "single")
    _places: Places = PrivateAttr(default_factory=Places)

    @property
    def files(self) -> list[Path]:
        """The scenario files that it was read from, and its files of movement and channels."""
        movers: list[Station | UserGroup | Uav] = [*self.stations.values(), *self.users.values(), *self.uavs.values()]
        named = [mover.movement for mover in movers] + [self.channels.file]
        return [*self._places.files, *(Path(one.path) for one in named if one)]

    def as_data(self) -> dict[str, Any]:
        """Every key that has a value, as a file would give it."""
        return self.model_dump(mode="json", exclude_none=True)

    @property
    def places(self) -> Places:
        return self._places

    def fault(self, path: Key, reason: str) -> InputError:
        """An error that names the file, line and key."""
        return self._places.fault(path, reason)

    @property
    def ends(self) -> dict[str, Station | Surface]:
        """The entries of stations, then of surfaces."""
        return {**self.stations, **self.surfaces}

    def each_station(self) -> dict[str, Station]:
        """Every single station by name, with groups spelt out."""
        return {name: one for entry, station in self.stations.items() for name, one in station.members(entry).items()}

    def station_indices(self) -> dict[str, list[int]]:
        """The places in `each_station` that every name stands for, be it a station's or a group's."""
        indices: dict[str, list[int]] = {}
        for index, name in enumerate(self.each_station()):
            indices[name] = [index]
            if name not in self.stations:
                indices.setdefault(entry_of(name), []).append(index)
        return indices

    def stations_of(self, group: UserGroup, indices: dict[str, list[int]] | None = None) -> list[int]:
        """The places in `each_station` of those that may serve a group, in the order that it names them.

        For many groups, pass `station_indices()`.
        """
        indices = indices or self.station_indices()
        return list(dict.fromkeys(index for name in group.stations for index in indices[name]))

    @property
    def wrap_period_m(self) -> complex:
        """x + jy from any point to one of its six nearest copies; 0 without wraparound."""
        return next((one.layout.period_m for one in self.stations.values() if one.layout and one.layout.wraparound), 0j)

    def moving(self) -> set[str]:
        """The groups that walk or follow a file, and those that go along with such stations."""
        names = {name for name, group in (self.stations | self.users).items() if group.moves}
        riders = {name: {*map(entry_of, group.stations)} for name, group in self.users.items() if group.rings_station}
        return names | {name for name, stations in riders.items() if stations & names}

    def role_of(self, group: UserGroup) -> str:
        """ "primary", "secondary" or "listener"."""
        return self.stations[entry_of(group.stations[0])].role if group.stations else group.role

    @property
    def sensing_samples(self) -> int:
        """The complex samples that a detector takes of one subchannel in a slot."""
        return int(self.time.sensing_s * self.spectrum.subchannel_hz + 1e-6)

    def part(self, name: str) -> Part:
        return getattr(self.control, name)

    def delivery(self, part: str) -> Delivery:
        return self.part(part).commands or self.commands

    @property
    def in_step(self) -> bool:
        """Whether episodes can share a batch, which random delays rule out."""
        return not any(link.jitter_s for link in (self.csi, self.control.backhaul, *map(self.delivery, PARTS)))

"""Everything about a scenario that does not change during a run."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from netsim.network.channel_files import Kept, open_channels
from netsim.network.detectors import Detectors
from netsim.network.layout import Stations, Uavs, Users
from netsim.network.links import FADINGS
from netsim.network.own_models import OwnModels, checked
from netsim.network.propagation import Propagation
from netsim.network.scatter import SINUSOIDS
from netsim.network.source import ChannelSource
from netsim.network.statistical import StatisticalChannels
from netsim.network.surfaces import Surfaces
from netsim.network.tracks import Tracks, read_tracks
from netsim.physics.arrays import Array, read_only
from netsim.scenario import Scenario
from netsim.scenario.draws import Seeds
from netsim.scenario.grounds import ground_of
from netsim.scenario.placement import Placement
from netsim.scenario.timing import Timing

T = TypeVar("T")
MAX_USERS = 10_000
MAX_PORTS = 65_536
MAX_ARRAY = 50_000_000  # values in the largest array of one slot


class OrderLimits(NamedTuple):
    shape: tuple[int, ...]  # for one episode
    choices: int  # each entry is an index below this, or -1 for no order


class Network:
    """A scenario as arrays, which never change. A plug-in is given it as `network`.

    `users` has `names`, and for each user `primary`, `secondary`, `listener`, `weight`, `noise_w`, `min_sinr` and
    `max_interference_w`. `stations` has `names`, and for each station `primary`, `secondary`, `jammer`, `antennas`,
    `layers`, `max_power_w`, `max_link_w` and `levels_w`. `scenario` is the Scenario, and `link` its LinkModel.
    `slots`, `subchannels`, `layers`, `antennas` and `elements` are the lengths of those axes.

    For a replay, `tracks` and `kept` stand in for files, and only `supplied` code runs.
    """

    def __init__(
        self,
        scenario: Scenario,
        tracks: Tracks | None = None,
        supplied: Sequence[str] | None = None,
        kept: Kept | None = None,
    ) -> None:
        self.scenario, self.timing = scenario, Timing(scenario)
        self._shared: dict[tuple, Any] = {}
        self.tracks = read_tracks(scenario) if tracks is None else tracks
        self._limit("users", "users", sum(group.count or 0 for group in scenario.users.values()), MAX_USERS)
        self.users = Users(scenario, self.tracks)
        self._limit("users", "users", len(self.users), MAX_USERS)
        if not self.users:
            raise scenario.fault(("users",), "the network needs at least one user")
        self.stations = Stations(scenario, self.users)
        self.antennas, self.layers = int(self.stations.antennas.max()), int(self.stations.layers.max())
        self.subchannels, self.slots = scenario.spectrum.subchannels, scenario.time.slots
        self._limit("stations", "antennas, padded to the largest array,", len(self.stations) * self.antennas, MAX_PORTS)
        elements = max((int(np.prod(surface.elements)) for surface in scenario.surfaces.values()), default=0)
        self._limit("surfaces", "elements, padded to the largest,", len(scenario.surfaces) * elements, MAX_PORTS)
        own = OwnModels(scenario, supplied)
        self.surfaces, self.uavs = Surfaces(scenario, own), Uavs(scenario)
        self.elements = self.surfaces.element_mask.shape[1]  # coefficients: two sides have two for each element

        self.propagation = Propagation(scenario, self.stations, self.surfaces, self.users, own)
        layouts = self.users, self.stations, self.surfaces, self.uavs, self.propagation, *self.tracks.values()
        for layout in (*layouts, self.propagation.links, self.propagation.hops or self.propagation.links):
            for value in vars(layout).values():  # controllers see these, in every episode
                for array in value if isinstance(value, list) else [value]:
                    read_only(array)
        self.largest_array, self.largest_unlayered_array = self._largest_array(self.layers), self._largest_array(1)
        groups = scenario.users.items()
        placed: dict[tuple[str, str], Placement] = {("users", name): group for name, group in groups}
        placed |= {("stations", name): group for name, group in scenario.stations.items() if group.portable}
        self.mobility = {at[1]: own.build(g.mobility, (*at, "mobility"), "positions_m") for at, g in placed.items()}
        self.grounds = {name: ground_of(scenario, group) for (_, name), group in placed.items()}
        self.traffic = {name: own.build(g.traffic, ("users", name, "traffic"), "packets") for name, g in groups}
        self.activity = {name: own.build(g.activity, ("users", name, "activity"), "states") for name, g in groups}
        self.detectors = Detectors(scenario, self.users) if any(g.sensing for _, g in groups) else None
        self.airframes = [
            own.build(u.airframe, ("uavs", name, "airframe"), "power_w") for name, u in scenario.uavs.items()
        ]
        self.metrics, self.nodes = own.plug_ins("metrics", "episode"), own.plug_ins("nodes", "run")
        self.link = own.build(scenario.link, ("link",), "spectral_efficiency")
        self._require_silent_link()
        self.model_files, self.own_code = sorted(own.files), own.any_built
        self.still = not (self.uavs or scenario.moving())
        self.channel_file = open_channels(self, kept)
        if self.surfaces and not self.channel_file:
            known = np.repeat(~self.stations.portable, self.antennas)
            self.propagation.require_passive(self.propagation.incident(self.start_ends_m()) * known)

    def shared(self, make: Callable[..., T], *arguments: Hashable) -> T:
        """`make(network, *arguments)`, made once and shared by every episode, so it must never change."""
        key = make, arguments
        if key not in self._shared:
            self._shared[key] = make(self, *arguments)
        return self._shared[key]

    def __copy__(self) -> Self:
        """A copy may be given another scenario, so it starts with nothing shared."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), _shared={})
        return other

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # it never changes, so copies of a controller share it

    def _limit(self, block: str, what: str, size: int, limit: int) -> None:
        if size > limit:
            raise self.scenario.fault((block,), f"{size:,} {what} is past the limit of {limit:,}")

    def _require_silent_link(self) -> None:
        silence = np.zeros(self.command_shapes()["schedule"], self.propagation.real)
        if checked(self.link, lambda: self.link.spectral_efficiency(silence), silence.shape).any():
            reason = f"{type(self.link).__name__} must give 0 bit/s/Hz at a SINR of 0, or jammed users keep a rate"
            raise self.scenario.fault(("link", "model"), reason)

    def _largest_array(self, layers: int) -> int:
        users, stations, propagation = len(self.users), len(self.stations), self.propagation
        ports, jakes = len(propagation.port_mask), (propagation.links.fading == FADINGS.index("jakes")).any()
        streams, elements = stations * layers, ports - propagation.station_ports
        hearing = max(min(streams, users), layers)
        channels, taps = stations * users * self.subchannels, users * len(propagation.response) * ports
        sizes = {
            "stations x users x subchannels x antennas or layers": channels * max(self.antennas, layers),
            "stations x layers x links x subchannels": streams * hearing * self.subchannels,
            "users x taps x antennas and elements": taps * (SINUSOIDS if jakes else 1),
            "users x elements x antennas": users * elements * propagation.station_ports,
        }
        if self.scenario.channels.file:
            sizes["subchannels x elements x antennas"] = self.subchannels * elements * propagation.station_ports
        for what, size in sizes.items():
            self._limit("users", f"({what})", size, MAX_ARRAY)
        return max(sizes.values())

    def channel_source(self, seeds: Seeds) -> ChannelSource:
        """The true channels of these episodes."""
        if self.channel_file:
            return self.channel_file.source(seeds)
        return StatisticalChannels(self.propagation, seeds, self.still)

    def start_m(self) -> np.ndarray:
        """[V, 3]: where the UAVs start."""
        starts_m = [
            self.tracks["uavs", name].position_m[0, 0] if uav.movement else uav.start_m
            for name, uav in self.scenario.uavs.items()
        ]
        return np.array(starts_m, float).reshape(-1, 3)

    def start_ends_m(self) -> np.ndarray:
        """[E, 3]: where the stations and surfaces start, with 0 for portable stations, whose place is an episode's."""
        return self.propagation.ends_m(self.start_m(), np.zeros((len(self.stations), 3)))

    def propulsion_w(self, uav: int, velocity_mps: Array, acceleration_mps2: Array) -> Array:
        """One UAV's propulsion power: [..., 3], [..., 3] -> [...]."""
        model = self.airframes[uav]
        return checked(model, lambda: model.power_w(velocity_mps, acceleration_mps2), velocity_mps.shape[:-1])

    def names(self, part: str) -> list[str]:
        """Of all the UAVs, surfaces or stations, commanded or not."""
        return {"flight": self.uavs, "surface": self.surfaces, "radio": self.stations}[part].names

    def devices(self, part: str) -> dict[str, int]:
        """The names and indices of the devices that take this part's commands."""
        if part == "surface":
            return {name: index for index, name in enumerate(self.surfaces.names)}
        kind = self.uavs if part == "flight" else self.stations
        return {name: index for index, name in enumerate(kind.names) if kind.commanded[index]}

    def jammers(self) -> dict[str, int]:
        """These take radio commands too, but only from a controller that names them."""
        return {name: index for index, name in enumerate(self.stations.names) if self.stations.jammer[index]}

    def command_shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each field of an Action, for one episode."""
        radio = len(self.stations), self.subchannels, self.layers
        return {
            "acceleration_mps2": (len(self.uavs), 3),
            "coefficients": (len(self.surfaces), self.elements),
            "schedule": radio,
            "beams": (*radio, self.antennas),
        }

    def order_limits(self) -> dict[str, OrderLimits]:
        """Of the fields of an Action that go to users, those that some user here obeys."""
        limits = {}
        if self.users.any_roam and any(group.association == "commanded" for group in self.scenario.users.values()):
            limits["serving"] = OrderLimits((len(self.users),), len(self.stations))
        if self.detectors and (picks := int(self.detectors.picks.max())):
            limits["sensing"] = OrderLimits((len(self.users), picks), self.subchannels)
        return limits

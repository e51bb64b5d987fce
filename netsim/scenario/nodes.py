"""The `stations`, `users` and `uavs` blocks of a scenario."""

import math
from functools import lru_cache
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field

from netsim.movement import MovementFile
from netsim.physics.geometry import axes_of
from netsim.physics.kinematics import FlightLimits
from netsim.scenario.base import Decibels, Name, NotNegative, Point, Positive, Section, key, one_of
from netsim.scenario.cells import Handover, Layout
from netsim.scenario.models.activity import Exponential, Markov
from netsim.scenario.models.airframe import FixedWing, RotaryWing
from netsim.scenario.models.scattering import ExponentialCorrelation, LocalScattering, Sinc
from netsim.scenario.models.traffic import ConstantRate, FullBuffer, OnOff, Poisson
from netsim.scenario.placement import Placement, Span
from netsim.scenario.sensing import Sensing

TrafficModel: Any = one_of(FullBuffer, Poisson, ConstantRate, OnOff)
ActivityModel: Any = one_of(Exponential, Markov)
AirframeModel: Any = one_of(FixedWing, RotaryWing)
CorrelationModel: Any = one_of(ExponentialCorrelation, LocalScattering, Sinc)


def _number_or_all(value: Any) -> Any:
    if isinstance(value, str) and value != "all" and not value.isdigit():
        raise ValueError("give a whole number, or all")
    return value


def _directed(vector: Point) -> Point:
    if math.hypot(*vector) < 1e-9:
        raise ValueError("a direction cannot be zero")
    return vector


Direction = Annotated[Point, AfterValidator(_directed)]
Side = Annotated[int, Field(ge=1, le=4096)]
Dbm = Annotated[float, Field(ge=-200, le=120)]
StationName = Annotated[str, Field(min_length=1, max_length=90)]  # a member of a group has a full stop in it
CONTROLLER = "a controller for this device alone"


class Station(Placement):
    """A station or a group. Give `position_m`, `mount` or `layout`, or the users' keys from `count` to `movement`."""

    role: Literal["primary", "secondary", "jammer"] = key(
        "whose spectrum it is; a jammer has no users, and radiates evenly unless a controller names it",
        "secondary",
    )
    position_m: Point | None = key("x, y, z of a fixed station", None)
    mount: Name | None = key("the UAV that carries it", None)
    layout: Layout | None = key("makes it a group, on a hexagonal grid", None)
    offset_m: Point = key("from the UAV's position", (0.0, 0.0, 0.0))
    antennas: Side | tuple[Side, Side] = key("a line, or [rows, columns], half a wavelength apart", 1)
    normal: Direction = key("where the array faces; the default puts a line along x", (0.0, 1.0, 0.0))
    tilt_deg: float = key("how far the array is tipped down from `normal`", 0.0, ge=-90, le=90)
    pattern: Literal["isotropic", "sector"] = key(
        "of each antenna; sector is TR 38.901's, with 8 dBi ahead", "isotropic"
    )
    gain_dbi: Decibels = key("of each antenna, in all directions, on top of its pattern", 0.0)
    correlation: CorrelationModel | None = key("of the scattering at its antennas; none if absent", None)
    max_power_dbm: Dbm | None = key("the total over subchannels and layers", None)
    max_link_power_dbm: Dbm | None = key("the most for one link: a transmission to one user on one subchannel", None)
    power_levels_dbm: tuple[Dbm, ...] = key(
        "if given, the only powers that one transmission can have", (), max_length=64
    )
    layers: Annotated[Annotated[int, Field(ge=1, le=64)] | Literal["all"], BeforeValidator(_number_or_all)] = key(
        "users that it can serve on one subchannel; `all` gives a layer for each user that may join it", 1
    )
    policy: Literal["commanded", "matched"] = key(
        "matched: it runs itself, with equal shares of subchannels and power, and matched beams", "commanded"
    )
    amplifier_efficiency: float = key("radiated over consumed power, for total energy", 1.0, ge=1e-6, le=1)
    circuit_power_w: NotNegative = key("drawn all the time, for total energy", 0.0)
    controller: str | None = key(CONTROLLER, None)

    @property
    def grid(self) -> tuple[int, int]:
        return (1, self.antennas) if isinstance(self.antennas, int) else self.antennas

    @property
    def portable(self) -> bool:
        """Whether it is a group that is placed as users are, so that where each one is belongs to the episode."""
        return self.count is not None or not self.is_dropped

    @property
    def facing(self) -> Point:
        """`normal`, once it is tilted."""
        if not self.tilt_deg:
            return self.normal
        (ahead, _, up), tilt_rad = axes_of(np.array(self.normal)), math.radians(self.tilt_deg)
        return tuple(ahead * math.cos(tilt_rad) - up * math.sin(tilt_rad))

    def members(self, name: str) -> dict[str, "Station"]:
        """The single stations that this entry stands for, by name."""
        if self.portable:
            return {f"{name}.{index}": self for index in range(self.count or len(self.positions_m or ()))}
        if self.layout is None:
            return {name: self}
        return {f"{name}.{index}": one for index, one in enumerate(_on_grid(self, self.layout))}


@lru_cache(16)  # laying out one scenario asks for them a dozen times
def _on_grid(station: Station, layout: Layout) -> list[Station]:
    return [station.model_copy(update={"layout": None} | place) for place in layout.places()]


class Protection(Section):
    """What a primary user is owed on each subchannel that it is served on."""

    max_interference_dbm: Dbm | None = key("the limit on power received from secondary stations", None)
    min_sinr_db: Decibels | None = key("the lowest SINR", None)


class Queue(Section):
    """Each user's queue, where traffic is not a full buffer."""

    packet_bits: int = key("the size of a packet", 12_000, ge=1, le=10**12)
    capacity_packets: int | None = key(
        "arrivals beyond it are dropped; if absent, 10,000 or ten slots of traffic", None, ge=1, le=10**9
    )
    deadline_s: Positive | None = key("a packet not delivered within it is dropped", None)

    def patience_slots(self, slot_s: float) -> int:
        """In how many slots a packet can be served, counting the one in which it joins."""
        return int((self.deadline_s or 1e15) / slot_s + 1e-9)


class UserGroup(Placement):
    """Single-antenna users. Give `count` and where to drop them, or `positions_m`, or `movement`."""

    role: Literal["served", "listener"] = key("a listener has a channel, and is never served", "served")
    station: StationName | Annotated[tuple[StationName, ...], Field(min_length=1, max_length=512)] | None = key(
        "the station that serves them, or a group or list to choose from; a listener has none", None
    )
    association: Literal["nearest", "strongest", "commanded", "paired"] = key(
        "which of several stations serves each user; commanded starts from the nearest, and paired gives each its own",
        "nearest",
    )
    handover: Handover = key("when they change station", Handover())
    gain_dbi: Decibels = key("of the antenna", 0.0)
    noise_figure_db: Decibels = key("added to the thermal noise", 0.0)
    noise_dbm: Dbm | None = key("the whole noise on one subchannel, in place of density and figure", None)
    max_subchannels: int | None = key("how many one user may hold; any number if absent", None, ge=1)
    weight: Positive = key("the user's weight, for controllers that maximise a weighted rate", 1.0)
    protection: Protection = key("for users of a primary station", Protection())
    traffic: TrafficModel = key("the data that arrives for each user", FullBuffer())
    queue: Queue = key("packet size and queue limits", Queue())
    activity: ActivityModel | None = key("users switch on and off; one that is off frees its subchannels", None)
    reports: bool = key("false: they never report, so no controller hears from them", True)
    sensing: Sensing | None = key("secondary users listen for primary stations during `time.sensing_s`", None)

    @property
    def paired(self) -> bool:
        return self.association == "paired" and self.station is not None

    @property
    def stations(self) -> tuple[str, ...]:
        """`station`, as a list of the names of stations and groups."""
        return (self.station,) if isinstance(self.station, str) else self.station or ()


class Uav(Section):
    """An aircraft. It flies as commanded from `start_m`, or follows `movement`."""

    start_m: Point | None = key("q[0]; with a movement file that has no heights, only its z is used", None)
    start_velocity_mps: Point = key("v[0]", (0.0, 0.0, 0.0))
    destination_m: Point | None = key("where the mission must end", None)
    arrival_tolerance_m: Positive = key("how near counts as arrived", 5.0)
    min_speed_mps: float = key("above 0 for a fixed wing", 0.0, ge=0, le=1e4)
    max_speed_mps: float = key("the highest speed", 20.0, ge=1e-3, le=1e4)
    max_acceleration_mps2: float = key("the highest acceleration", 5.0, ge=1e-3, le=1e4)
    altitude_m: Span | None = key("[lowest, highest]; level flight if absent", None)
    max_climb_mps: Positive = key("the highest rate of climb or descent", 5.0)
    airframe: AirframeModel = key("the energy model", FixedWing())
    battery_j: Positive | None = key("the mission ends at the first slot that it cannot pay for", None)
    movement: MovementFile | None = key("a recorded flight of one node, in place of commands", None)
    controller: str | None = key(CONTROLLER, None)

    @property
    def limits(self) -> FlightLimits:
        # A climb no steeper than this leaves enough acceleration to level off within the speed limits.
        steepest_mps = (self.min_speed_mps or self.max_speed_mps) / math.sqrt(2)
        vertical = (min(self.max_climb_mps, steepest_mps), *self.altitude_m) if self.altitude_m else ()
        return FlightLimits(self.min_speed_mps, self.max_speed_mps, self.max_acceleration_mps2, *vertical)

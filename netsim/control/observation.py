"""What has reached a controller."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from netsim.control.action import Action
from netsim.control.message import Message
from netsim.control.slot import Slot
from netsim.network import Channel, Network
from netsim.physics.arrays import Array, cast, like, namespace, read_only


@dataclass(frozen=True)
class UavState:
    """Telemetry, which is exact and immediate."""

    position_m: Array  #: [..., V, 3]
    velocity_mps: Array  #: [..., V, 3]
    acceleration_mps2: Array  #: [..., V, 3], applied in the last slot
    energy_j: Array  #: [..., V], drawn from the battery so far


@dataclass(frozen=True)
class PortableState:
    """Telemetry of the portable stations. The rows of other stations, and of those not heard of, are 0."""

    slot: Array  #: [..., S]: of which it is; -1 for a station that a local or delayed view has no news of
    position_m: Array  #: [..., S, 3]
    velocity_mps: Array  #: [..., S, 3]


@dataclass(frozen=True)
class Reports:
    """Each user's newest report. Before the first, `slot` is -1 and the rest is zero."""

    slot: Array  #: [..., U], when it was measured
    position_m: Array  #: [..., U, 3]
    velocity_mps: Array  #: [..., U, 3]
    active: Array  #: [..., U]: present, switched on, and with data
    queue_bits: Array  #: [..., U], inf for a full buffer
    gain: Array  #: [..., U, E]: mean power gain from one antenna of each station, then one element of each surface
    los_share: Array  #: [..., U, E]: the line of sight's share of that gain
    ends_m: Array  #: [..., 1 or U, E, 3]: where the stations and surfaces were
    channel: Channel  #: the reported taps and hops; `Observation.channels` sums them
    rate_bps: Array  #: [..., U], in the slot before
    signal_w: Array  #: [..., U, D], received from the user's own station, if that runs itself
    interference_w: Array  #: [..., U, D], received from other stations that run themselves
    #: [..., U, S, D], received in the slot before and not meant for the user; None without `csi.interference`
    interference_by_station_w: Array = None
    sensed: Array = None  #: [..., U, D]: which subchannels it sensed; None unless some users have `sensing`
    busy: Array = None  #: [..., U, D]: sensed, and above the detector's threshold
    energy_w: Array = None  #: [..., U, D]: the mean power that the detector measured, noise included
    amplifier_noise_w: Array = None  #: [..., U, D], from active surfaces as they were set then; None without any

    @property
    def known(self) -> Array:
        """[..., U]: whether any report has arrived."""
        return self.slot >= 0


@dataclass(frozen=True)
class Observation:
    """What a controller knows when it decides.

    Arrays are read-only. `...` is empty, or the batch axis for a controller that takes batches.
    """

    network: Network  #: what never changes in an episode
    slot: int  #: this slot's number, from 0
    uavs: UavState  #: a UavState: exact and immediate
    users: Reports  #: Reports: what each user last reported
    issued: Action  #: the newest command to each device, including those of earlier turns in this slot
    messages: tuple[Message, ...] = ()  #: from nodes and controllers, since this one last acted
    stations_on: Array = None  #: [..., S]: False while a node has a station switched off
    serving: Array = None  #: [..., U]: each user's station in this slot; -1 for a listener, or where it is not known
    portable: PortableState | None = None  #: a PortableState, or None if no station is portable

    @property
    def time_s(self) -> float:
        """When this slot starts."""
        return self.slot * self.network.scenario.time.slot_s

    @property
    def slots_left(self) -> int:
        """The slots until the episode's end, counting this one."""
        return self.network.slots - self.slot

    @cached_property
    def report_age_s(self) -> Array:
        """[..., U]: time from each report's measurement to this slot's start; inf before the first."""
        age_s = cast(self.slot - self.users.slot, float) * self.network.scenario.time.slot_s
        return namespace(age_s).where(self.users.known, age_s, np.inf)

    @property
    def portable_m(self) -> Array:
        return None if self.portable is None else self.portable.position_m

    @property
    def ends_m(self) -> Array:
        """[..., E, 3]: where the stations, and then the surfaces, are."""
        return self.network.propagation.ends_m(self.uavs.position_m, self.portable_m)

    @property
    def station_positions_m(self) -> Array:
        """[..., S, 3]: where the stations are now."""
        return self.ends_m[..., : len(self.network.stations), :]

    def channels(self, coefficients: Array = None) -> Array:
        """The reported channel, [..., S, U, D, A], if the surfaces are sent `coefficients`, or the issued ones.

        A user receives the sum over A of channel times beam. Phase steps and amplitude losses are allowed for.
        """
        setting = self.issued.coefficients if coefficients is None else coefficients
        self.network.propagation.require_setting(setting)
        return self.users.channel.effective(self.network.surfaces.realise(setting))

    def due(self, part: str) -> bool:
        """Whether this part's commands are sent in this slot. In other slots they are dropped."""
        return self.network.timing.due(part, self.slot)

    def after(self, *, coefficients: Array) -> "Observation":
        """This observation as the radio's turn would see it, once these coefficients are issued, if they are due."""
        if not self.due("surface"):
            return self
        issued = Action(self.issued.acceleration_mps2, coefficients, self.issued.schedule, self.issued.beams)
        rest = self.messages, self.stations_on, self.serving, self.portable
        return Observation(self.network, self.slot, self.uavs, self.users, issued, *rest)

    def episode(self, index: int | np.ndarray) -> "Observation":
        """One episode of a batch, or several."""
        own = each_array(lambda values: read_only(values[index]), self)
        messages = tuple(filter(None, (message.in_episode(index) for message in self.messages)))
        return dataclasses.replace(own, messages=messages) if self.messages else own


def observation(
    network: Network, slot: Slot, reports: Reports, issued: Action, messages: tuple[Message, ...] = ()
) -> Observation:
    """With every device as it is in this slot."""
    now, before = slot.blank | slot.rows, slot.blank | slot.before
    motion = now["uavs/position_m"], now["uavs/velocity_mps"], before["uavs/acceleration_mps2"]
    uavs, serving = UavState(*map(read_only, (*motion, before["uavs/energy_j"]))), now["users/serving"]
    on, portable = like(now["stations/on"], serving), None
    if "portable/position_m" in now:
        measured = like(read_only(np.full(on.shape, slot.index)), serving)
        portable = PortableState(measured, now["portable/position_m"], now["portable/velocity_mps"])
    return Observation(network, slot.index, uavs, reports, issued, messages, on, serving, portable)


def each_array(function: Callable[..., Array], record: Any, *others: Any) -> Any:
    """A record like this one, with a function applied to each of its arrays and to those of like records beside it."""
    if hasattr(record, "ndim"):
        return function(record, *others)
    if not dataclasses.is_dataclass(record):
        return record
    records = [vars(one) for one in (record, *others)]
    return type(record)(*[each_array(function, *[one[name] for one in records]) for name in record.__match_args__])  # type: ignore

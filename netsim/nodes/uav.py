"""The UAV: it flies as commanded, or along a recorded path, and pays for that from its battery."""

import math
from typing import Any, ClassVar

import numpy as np

from netsim.compiled import kernel
from netsim.control.clock import Process, Step
from netsim.control.dataset import Dataset
from netsim.control.node import World
from netsim.control.slot import Slot
from netsim.nodes.device import Device
from netsim.physics.arrays import ROUNDING, Array, dot, inner, is_numpy, like, put, to_numpy
from netsim.physics.energy import kinetic_power_w, propulsion_w, turning_share
from netsim.physics.kinematics import feasible_acceleration
from netsim.scenario.models.airframe import BuiltInAirframe


class Uav(Device):
    """Its `command` is an acceleration [..., 3], which is cut afresh for each slot's velocity."""

    part = "flight"
    datasets: ClassVar = Device.datasets | {
        "uavs/position_m": Dataset("ETV3", "f8", "m"),
        "uavs/velocity_mps": Dataset("ETV3", "f8", "m/s"),
        "uavs/acceleration_mps2": Dataset("ETV3", "f8", "m/s^2"),
        "uavs/power_w": Dataset("ETV", "f8", "W"),
        "uavs/mechanical_power_w": Dataset("ETV", "f8", "W"),
        "uavs/energy_j": Dataset("ETV", "f8", "J", recorded=False),
    }

    def __init__(self, world: World, index: int) -> None:
        super().__init__(world, index)
        network, (zero,) = self.network, self.command
        spec, airframe = network.uavs.specs[index], network.airframes[index]
        self._limits, self._slot_s, self._battery_j = spec.limits, network.scenario.time.slot_s, spec.battery_j
        self._airframe = airframe.constants() if isinstance(airframe, BuiltInAirframe) else None
        self._stations = put((network.stations.uav == index) * 1.0, world.device)
        self._surfaces = put((network.surfaces.uav == index) * 1.0, world.device)
        self._surfaces_w = float(network.surfaces.power_w @ (network.surfaces.uav == index))
        track = network.tracks.get(("uavs", network.uavs.names[index]))
        self._path_m = None if track is None else track.position_m[:, 0]
        start_mps = np.array(spec.start_velocity_mps) if track is None else self._recorded_mps(0)
        self.position_m = zero + like(network.start_m()[index], zero)
        self.velocity_mps = zero + like(start_mps, zero)
        self.energy_j = zero.sum(-1)  # drawn from the battery so far

    def run(self) -> Process:
        while True:
            slot = yield self.clock.until(Step.MOVE)
            slot.write("uavs/position_m", self.place, self.position_m)
            slot.write("uavs/velocity_mps", self.place, self.velocity_mps)

            slot = yield self.clock.until(Step.STEER)
            self.read_commands(slot)
            acceleration_mps2 = self._steer(slot)
            self._pay(slot, acceleration_mps2)
            self.position_m = self.position_m + self.velocity_mps * self._slot_s
            self.velocity_mps = self.velocity_mps + acceleration_mps2 * self._slot_s

    def _steer(self, slot: Slot) -> Array:
        if self._path_m is None:
            (asked,) = self.command
            applied = feasible_acceleration(asked, self.position_m, self.velocity_mps, self._limits, self._slot_s)
            slot.add("control/cuts", _was_cut(self.lead, to_numpy(applied - asked)))
        else:
            applied = (like(self._recorded_mps(slot.index + 1), self.velocity_mps) - self.velocity_mps) / self._slot_s
        slot.write("uavs/acceleration_mps2", self.place, applied)
        return applied

    def _recorded_mps(self, slot: int) -> np.ndarray:
        assert self._path_m is not None
        return (self._path_m[slot + 1] - self._path_m[slot]) / self._slot_s

    def _pay(self, slot: Slot, acceleration_mps2: Array) -> None:
        """For propulsion, and for what it carries. A slot that it cannot pay for never runs."""
        power_w, mechanical_w = self._propulsion_w(acceleration_mps2)
        surfaces_w = (
            slot.rows["surfaces/consumed_w"] @ self._surfaces if self.network.surfaces.metered else self._surfaces_w
        )
        payload_w = slot.rows["stations/consumed_w"] @ self._stations + surfaces_w
        self.energy_j = self.energy_j + (power_w + payload_w) * self._slot_s
        slot.write("uavs/power_w", self.place, power_w)
        slot.write("uavs/mechanical_power_w", self.place, mechanical_w)
        slot.write("uavs/energy_j", self.place, self.energy_j)
        if self._battery_j is not None:
            slot.running = slot.running & (to_numpy(self.energy_j) <= self._battery_j)

    def _propulsion_w(self, acceleration_mps2: Array) -> Any:
        """The airframe's power; and the mechanical form, in which turning costs drag and speeding up kinetic energy."""
        network, velocity_mps = self.network, self.velocity_mps
        if self._airframe and is_numpy(velocity_mps):
            both_w = np.empty((*self.lead, 2))
            _both_powers_w(self.lead, velocity_mps, acceleration_mps2, both_w, self._airframe, self._slot_s)
            return both_w.T
        along, mass_kg = dot(acceleration_mps2, velocity_mps), getattr(network.airframes[self.index], "mass_kg", 0.0)
        turning_mps2 = (
            acceleration_mps2 - turning_share(along, dot(velocity_mps, velocity_mps))[..., None] * velocity_mps
        )
        kinetic_w = kinetic_power_w(mass_kg, along, dot(acceleration_mps2, acceleration_mps2), self._slot_s)
        power_w, drag_w = (network.propulsion_w(self.index, velocity_mps, x) for x in (acceleration_mps2, turning_mps2))
        return power_w, drag_w + kinetic_w


@kernel
def _was_cut(change_mps2: np.ndarray, /) -> bool:
    return max(abs(change_mps2[0]), abs(change_mps2[1]), abs(change_mps2[2])) > ROUNDING


@kernel
def _both_powers_w(
    velocity_mps: np.ndarray, acceleration_mps2: np.ndarray, both_w: np.ndarray, /, airframe: tuple, slot_s: float
) -> None:
    speed2, acceleration2 = inner(velocity_mps, velocity_mps), inner(acceleration_mps2, acceleration_mps2)
    along = inner(acceleration_mps2, velocity_mps)
    turning2 = acceleration2 - turning_share(along, speed2) * along
    both_w[0] = propulsion_w(math.sqrt(speed2), acceleration2, velocity_mps[2], airframe)
    both_w[1] = propulsion_w(math.sqrt(speed2), turning2, velocity_mps[2], airframe)
    both_w[1] += kinetic_power_w(airframe[0], along, acceleration2, slot_s)

"""Power drawn by transmitters, and the batteries that end a mission."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from netsim.network import Network
from netsim.physics.arrays import Array, cast, like, put, read_only, running_sums, to_numpy
from netsim.physics.signal import radiated_w


class Batteries:
    """A UAV's battery pays for its propulsion and for the stations and surfaces that it carries."""

    def __init__(self, network: Network, lead: tuple[int, ...], device: Any) -> None:
        scenario, uavs = network.scenario, np.arange(len(network.uavs))
        self._slot_s = scenario.time.slot_s
        stations = scenario.stations.values()
        self._per_radiated = np.array([network.timing.data_fraction / s.amplifier_efficiency for s in stations])
        self._circuit_w = np.array([s.circuit_power_w for s in stations])
        self._carried = (network.stations.uav[:, None] == uavs).astype(float)  # [S, V]
        surfaces_w = network.surfaces.elements * np.array([s.element_power_w for s in scenario.surfaces.values()])
        self._surfaces_w = surfaces_w @ (network.surfaces.uav[:, None] == uavs)
        self._capacity_j = np.array([uav.battery_j or math.inf for uav in network.uavs.specs])
        self.limited = np.isfinite(self._capacity_j).any()
        self.used_j = put(np.zeros((*lead, len(uavs))), device)

    def consumed_w(self, beams: Array) -> Array:
        """Each station's mean power over a slot: [..., S, D, L, A] -> [..., S]."""
        return cast(radiated_w(beams), float) * like(self._per_radiated, beams) + like(self._circuit_w, beams)

    def pay(self, rows: dict[str, Array], slots: int) -> tuple[Sequence[Array], Array]:
        """Charge some slots. Give the energy used after each, and the episodes [n, ...] that could still afford it."""
        used_j: Array = [self.used_j] * slots
        if self._capacity_j.size:
            stations_w = rows["stations/consumed_w"]
            power_w = (
                rows["uavs/power_w"] + stations_w @ like(self._carried, stations_w) + like(self._surfaces_w, stations_w)
            )
            used_j = read_only(running_sums(self.used_j, power_w * self._slot_s))
        self.used_j = used_j[-1]
        if not self.limited:
            return used_j, np.ones((slots, *self.used_j.shape[:-1]), bool)
        return used_j, (to_numpy(used_j) <= self._capacity_j).all(-1)

"""The process that runs the secondary users' energy detectors, and counts how they and the stations fare."""

from typing import ClassVar

import numpy as np

from netsim.control.clock import Process, Step
from netsim.control.dataset import Dataset
from netsim.control.node import Node, World
from netsim.control.slot import Rows, Slot
from netsim.nodes.orders import NO_ORDER
from netsim.physics.arrays import Array, like, read_only, to_numpy, where
from netsim.physics.detection import drawn_energy
from netsim.physics.signal import received_w
from netsim.scenario.draws import Purpose

NOT_SENSED, IDLE, BUSY = -1, 0, 1


class Sensors(Node):
    """It acts as a slot starts, so an order that arrives during sensing is for the next slot."""

    datasets: ClassVar = {
        "sensing/energy_w": Dataset("ETUD", "real", "W"),
        "sensing/result": Dataset("ETUD", "i1", fill=NOT_SENSED),
        "sensing/occupied": Dataset("ETD", "u1"),
        # Each is how often it happened, and how often it could have.
        "sensing/detections": Dataset("ET", "i4", shape=(2,)),
        "sensing/false_alarms": Dataset("ET", "i4", shape=(2,)),
        "sensing/collisions": Dataset("ET", "i4", shape=(2,)),
    }

    def __init__(self, world: World) -> None:
        self.join(world)
        network, users = self.network, self.network.users
        assert network.detectors
        self._detectors, self._orders = network.detectors, world.orders.get("sensing")
        self._draws = [
            (users.groups[name], world.seeds.draws(Purpose.SENSING, users.streams[name]))
            for name in self._detectors.groups
        ]
        turn = self._detectors.in_turn(self._detectors.senses)
        self._obeys, self._tuned = turn >= 0, turn % network.subchannels  # [U, K] each, until an order arrives

    def run(self) -> Process:
        while True:
            slot = yield self.clock.until(Step.SENSE)
            self._sense(slot)

            slot = yield self.clock.until(Step.RECEIVE)
            stations, beams = self.network.stations, slot.rows["radio/beams"]
            held, taken = (_in_use(beams, role) for role in (stations.primary, stations.secondary))
            slot.rows["sensing/collisions"] = _counted(taken, held, -1)

    def _sense(self, slot: Slot) -> None:
        network, detectors, sensed = self.network, self._detectors, self._sensed(slot)
        channels, beams = (to_numpy(slot.quiet[name]) for name in ("channels/effective", "radio/beams"))
        noise_w = network.users.noise_w[:, None]
        snr, luck = received_w(channels, beams).sum((-4, -3)) / noise_w, np.empty((*sensed.shape, 2))
        if network.surfaces.any_active:  # a detector cannot tell an amplifier's noise from a signal
            snr += to_numpy(slot.quiet["users/amplifier_noise_w"]) / noise_w
        for span, draws in self._draws:  # for every subchannel, so that what is picked changes no draw
            luck[..., span, :, :] = draws.uniform(span.stop - span.start, network.subchannels, 2)
        energy_w = np.zeros(sensed.shape)
        energy_w[sensed] = drawn_energy(detectors.samples, snr[sensed], luck[sensed])
        energy_w *= noise_w
        busy, occupied = energy_w > detectors.threshold_w[:, None], _in_use(beams, network.stations.primary)
        slot.rows |= {
            "sensing/energy_w": read_only(energy_w.astype(network.propagation.real)),
            "sensing/result": np.where(sensed, busy, NOT_SENSED),
            "sensing/occupied": occupied,
            "sensing/detections": _counted(busy, sensed & occupied[..., None, :], (-2, -1)),
            "sensing/false_alarms": _counted(busy, sensed & ~occupied[..., None, :], (-2, -1)),
        }

    def _sensed(self, slot: Slot) -> np.ndarray:
        """[..., U, D]. A detector stays where it is until it is ordered elsewhere."""
        if self._orders:
            ordered = self._orders.receive(slot)
            self._tuned = np.where(ordered == NO_ORDER, self._tuned, ordered)
        picked = ((self._tuned[..., None] == np.arange(self.network.subchannels)) & self._obeys[..., None]).any(-2)
        working = self._detectors.senses & slot.rows["users/present"] & slot.rows.get("users/on", True)
        return working[..., None] & (picked | (self._detectors.picks == 0)[:, None])


def sensing_reports(rows: Rows, interference_w: Array, primary: np.ndarray, noise_w: np.ndarray) -> dict[str, Array]:
    """Fields of Reports. The true interference would give the answer away, so only primary users still report it."""
    energy_w, result = rows["sensing/energy_w"], rows["sensing/result"]
    above_noise_w = np.maximum(energy_w - noise_w[:, None], 0).astype(energy_w.dtype)
    found = {"energy_w": energy_w, "sensed": result != NOT_SENSED, "busy": result == BUSY}
    found["interference_w"] = where(
        like(primary[:, None], interference_w), interference_w, like(above_noise_w, interference_w)
    )
    return {name: read_only(like(values, interference_w)) for name, values in found.items()}


def _in_use(beams: Array, stations: np.ndarray) -> np.ndarray:
    """[..., D]: whether any of these stations, [S], radiates."""
    return (to_numpy(beams)[..., stations, :, :, :] != 0).any((-4, -2, -1))


def _counted(happened: np.ndarray, could: np.ndarray, axes: int | tuple[int, ...]) -> np.ndarray:
    return np.stack([(happened & could).sum(axes), could.sum(axes)], -1)

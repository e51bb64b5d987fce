"""Format version 2: the axes, and the datasets that a trace adds to those that the nodes and metrics declare."""

import zlib
from typing import NamedTuple

import numpy as np

from netsim.control.dataset import Dataset
from netsim.scenario.draws import Purpose, Seeds

FORMAT_VERSION = 2
AXES = {  # each one's dimension scale
    "E": "episode",
    "T": "slot",
    "S": "station",
    "U": "user",
    "V": "uav",
    "R": "surface",
    "N": "element",
    "D": "subchannel",
    "L": "layer",
    "A": "antenna",
    "3": "xyz",
    "M": "events/message",
    "K": "movement/sample",
    "X": "movement/node",
    "C": "messages/kind",
    "F": "channels/file",
}
DIMENSIONS = {axis: scale.rpartition("/")[2] for axis, scale in AXES.items()}
NOT_SENT, AS_APPLIED, AS_STORED = range(3)  # the values of commands/flight, commands/surface and commands/radio
APPLIED = {
    "acceleration_mps2": "uavs/acceleration_mps2",
    "coefficients": "surfaces/coefficients",
    "schedule": "radio/schedule",
    "beams": "radio/beams",
}
PROGRESS = {
    "slots_done": Dataset("E", "i8"),
    "episodes/finished": Dataset("E", "u1"),
    "episodes/draws_checksum": Dataset("E", "u4"),
    "events/count": Dataset("", "i8"),
}
MAX_KINDS = 200  # of the messages that plug-ins send
OWN_KINDS = {"messages/name": Dataset("C", "S60")}
COMMANDS = {
    "commands/flight": Dataset("ETV", "u1"),
    "commands/surface": Dataset("ETR", "u1"),
    "commands/radio": Dataset("ETS", "u1"),
    "commands/acceleration_mps2": Dataset("ETV3", "f8", "m/s^2"),
    "commands/coefficients": Dataset("ETRN", "complex"),
    "commands/schedule": Dataset("ETSDL", "i2"),
    "commands/beams": Dataset("ETSDLA", "complex", "W^0.5"),
}
EVENTS = {
    "events/episode": Dataset("M", "i4"),
    "events/slot": Dataset("M", "i4"),
    "events/kind": Dataset("M", "u1"),
    "events/sender": Dataset("M", "i2"),
    "events/receiver": Dataset("M", "i2"),
    "events/sent_ns": Dataset("M", "i8", "ns"),
    "events/arrived_ns": Dataset("M", "i8", "ns"),
}


class Stored(NamedTuple):
    """A dataset as a file holds it. `axes` may leave out the last ones, which then have no names."""

    axes: str
    shape: tuple[int, ...]  # when the file was opened
    dtype: np.dtype
    units: str
    fill: float

    @property
    def dimensions(self) -> list[str]:
        """A name for each axis."""
        unnamed = enumerate(self.shape[len(self.axes) :])
        return [*map(DIMENSIONS.__getitem__, self.axes), *(f"axis{place}_of_{size}" for place, size in unnamed)]


def draws_checksum(seed: int, episode: int) -> int:
    """A fingerprint of an episode's first random numbers."""
    return zlib.crc32(Seeds(seed, episode).draws(Purpose.FADING).words(16).astype("<u4").tobytes())

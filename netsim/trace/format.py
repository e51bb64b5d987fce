"""Format version 1: every dataset's axes, type and unit."""

import math
import zlib
from typing import NamedTuple

from netsim.engine.totals import FIGURES
from netsim.scenario.draws import Purpose, Seeds

FORMAT_VERSION = 1
AXES = {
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
}
NOT_SENT, AS_APPLIED, AS_STORED = range(3)  # the values of commands/flight, commands/surface and commands/radio
APPLIED = {
    "acceleration_mps2": "uavs/acceleration_mps2",
    "coefficients": "surfaces/coefficients",
    "schedule": "radio/schedule",
    "beams": "radio/beams",
}


class Field(NamedTuple):
    axes: str
    dtype: str  # "real" and "complex" follow the scenario's precision
    units: str = "1"
    fill: float = 0


def unit_of(figure: str) -> str:
    units = {"_bit_per_j": "bit/J", "_bps": "bit/s", "_j": "J", "_m": "m", "_s": "s"}
    return next((unit for suffix, unit in units.items() if figure.endswith(suffix)), "1")


FIELDS = {
    "slots_done": Field("E", "i8"),
    "episodes/finished": Field("E", "u1"),
    "episodes/draws_checksum": Field("E", "u4"),
    "stations/name": Field("S", "text"),
    "stations/primary": Field("S", "u1"),
    "stations/max_power_w": Field("S", "f8", "W"),
    "stations/position_m": Field("ETS3", "f8", "m"),
    "stations/consumed_w": Field("ETS", "f8", "W"),
    "users/name": Field("U", "text"),
    "users/station": Field("U", "i4"),
    "users/noise_w": Field("U", "f8", "W"),
    "users/max_interference_w": Field("U", "f8", "W"),
    "users/min_sinr": Field("U", "f8"),
    "users/position_m": Field("ETU3", "f8", "m"),
    "users/present": Field("ETU", "u1"),
    "users/active": Field("ETU", "u1"),
    "uavs/name": Field("V", "text"),
    "uavs/position_m": Field("ETV3", "f8", "m"),
    "uavs/velocity_mps": Field("ETV3", "f8", "m/s"),
    "uavs/acceleration_mps2": Field("ETV3", "f8", "m/s^2"),
    "uavs/power_w": Field("ETV", "f8", "W"),
    "uavs/mechanical_power_w": Field("ETV", "f8", "W"),
    "surfaces/name": Field("R", "text"),
    "surfaces/position_m": Field("ETR3", "f8", "m"),
    "surfaces/coefficients": Field("ETRN", "complex"),
    "channels/effective": Field("ETSUDA", "complex"),
    "radio/schedule": Field("ETSDL", "i2", fill=-1),
    "radio/beams": Field("ETSDLA", "complex", "W^0.5"),
    "users/rate_bps": Field("ETU", "f8", "bit/s"),
    "radio/sinr": Field("ETSDL", "real"),
    "radio/secondary_interference_w": Field("ETSDL", "real", "W"),
    "primary/transmissions": Field("ET", "i4"),
    "primary/violations": Field("ET", "i4"),
    "traffic/queue_bits": Field("ETU", "f8", "bit"),
    "traffic/delivered_bits": Field("ETU", "f8", "bit"),
    "traffic/dropped_packets": Field("ETU", "i8"),
    "traffic/delay_s": Field("ETU", "f8", "s"),
    "control/cuts": Field("ET", "i4"),
    "control/decision_time_s": Field("ET", "f8", "s"),
    "commands/flight": Field("ETV", "u1"),
    "commands/surface": Field("ETR", "u1"),
    "commands/radio": Field("ETS", "u1"),
    "commands/acceleration_mps2": Field("ETV3", "f8", "m/s^2"),
    "commands/coefficients": Field("ETRN", "complex"),
    "commands/schedule": Field("ETSDL", "i2"),
    "commands/beams": Field("ETSDLA", "complex", "W^0.5"),
    "events/count": Field("", "i8"),
    "events/episode": Field("M", "i4"),
    "events/slot": Field("M", "i4"),
    "events/kind": Field("M", "u1"),
    "events/sender": Field("M", "i2"),
    "events/receiver": Field("M", "i2"),
    "events/sent_ns": Field("M", "i8", "ns"),
    "events/arrived_ns": Field("M", "i8", "ns"),
    "movement/owner": Field("X", "text"),
    "movement/id": Field("X", "text"),
    "movement/position_m": Field("KX3", "f8", "m"),
    "movement/present": Field("KX", "u1"),
} | {f"summary/{figure}": Field("E", "f8", unit_of(figure), math.nan) for figure in FIGURES}
EVENTS = [name for name, field in FIELDS.items() if field.axes == "M"]


def draws_checksum(seed: int, episode: int) -> int:
    """A fingerprint of an episode's first random numbers."""
    return zlib.crc32(Seeds(seed, episode).draws(Purpose.FADING).words(16).astype("<u4").tobytes())

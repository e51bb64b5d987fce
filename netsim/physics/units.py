"""Decibels, which appear only at the edges."""

import math

from netsim.compiled import formula
from netsim.physics.arrays import Array, exp, log10

LIGHT_MPS = 299_792_458.0


@formula
def from_db(value_db: Array) -> Array:
    return exp(value_db * (math.log(10) / 10))


def to_db(ratio: Array) -> Array:
    return 10 * log10(ratio)


def dbm_to_w(power_dbm: Array) -> Array:
    return 10 ** ((power_dbm - 30) / 10)


def w_to_dbm(power_w: Array) -> Array:
    return to_db(power_w) + 30


def to_ns(time_s: float) -> int:
    """The engine's clock is an integer, so that events of one instant keep their order."""
    return round(time_s * 1e9)

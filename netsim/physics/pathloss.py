"""Large-scale loss and the chance of a line of sight."""

import math
from typing import NamedTuple

from netsim.compiled import formula
from netsim.physics.arrays import Array, asin, at_least, at_most, exp, log10, root, where
from netsim.physics.units import LIGHT_MPS

# a, b, and the excess loss in dB with and without a line of sight
AL_HOURANI = {
    "suburban": (4.88, 0.43, 0.1, 21.0),
    "urban": (9.61, 0.16, 1.0, 20.0),
    "dense-urban": (12.08, 0.11, 1.6, 23.0),
    "high-rise": (27.23, 0.08, 2.3, 34.0),
}
AERIAL_M = 22.5  # above this height, TR 36.777 takes over from TR 38.901
STATES = ("random", "mean", "los", "nlos")
_RANDOM, _MEAN, _LOS, _NLOS = range(len(STATES))


class TwoStates(NamedTuple):
    """A link with a line of sight, and without."""

    los_probability: Array
    los_db: Array
    nlos_db: Array
    los_shadowing_db: Array
    nlos_shadowing_db: Array


@formula
def in_state(link: TwoStates, state: float, los_draw: Array) -> tuple[Array, Array, Array]:
    """The loss, the spread of shadowing, and whether the line of sight is blocked. `state` indexes STATES."""
    chance = link.los_probability
    clear = 0 * chance + (los_draw < chance) * (state == _RANDOM) + chance * (state == _MEAN) + (state == _LOS)
    loss_db = link.nlos_db + clear * (link.los_db - link.nlos_db)
    shadowing_db = link.nlos_shadowing_db + clear * (link.los_shadowing_db - link.nlos_shadowing_db)
    return loss_db, shadowing_db, (clear == 0) & (state != _MEAN)


@formula
def free_space_db(distance_m: Array, carrier_hz: float) -> Array:
    """Friis loss between isotropic antennas, 20 log10(4 pi d / wavelength)."""
    return 20 * log10(distance_m * (4 * math.pi * carrier_hz / LIGHT_MPS))


@formula
def log_distance_db(distance_m: Array, at_metre_db: float, exponent: float) -> Array:
    return at_metre_db + 10 * exponent * log10(distance_m)


@formula
def ground_distance_m(distance_m: Array, rise_m: Array) -> Array:
    return root(distance_m * distance_m - rise_m * rise_m)


@formula
def elevation_deg(distance_m: Array, rise_m: Array) -> Array:
    return asin(at_most(abs(rise_m) / distance_m, 1 - 1e-12)) * (180 / math.pi)


@formula
def al_hourani(distance_m: Array, rise_m: Array, carrier_hz: float, environment: tuple[float, ...]) -> TwoStates:
    """From "Optimal LAP Altitude for Maximum Coverage" (2014), for one of AL_HOURANI."""
    a, b, los_excess_db, nlos_excess_db = environment
    free_db = free_space_db(distance_m, carrier_hz)
    chance = 1 / (1 + a * exp(-b * (elevation_deg(distance_m, rise_m) - a)))
    return TwoStates(chance, free_db + los_excess_db, free_db + nlos_excess_db, 0.0, 0.0)


@formula
def urban_3gpp(distance_m: Array, mast_m: Array, height_m: Array, carrier_hz: float, macro: bool) -> TwoStates:
    """UMa if `macro`, otherwise UMi street canyon, from a mast to a receiver at any height."""
    low = _tr38901(distance_m, mast_m, height_m, carrier_hz, macro)
    high, flying = _tr36777(distance_m, mast_m, height_m, carrier_hz, macro), height_m > AERIAL_M
    return TwoStates(
        where(flying, high.los_probability, low.los_probability),
        where(flying, high.los_db, low.los_db),
        where(flying, high.nlos_db, low.nlos_db),
        where(flying, high.los_shadowing_db, low.los_shadowing_db),
        where(flying, high.nlos_shadowing_db, low.nlos_shadowing_db),
    )


@formula
def _los_probability(ground_m: Array, sure_m: Array, decay_m: Array) -> Array:
    near = sure_m / at_least(ground_m, sure_m)
    return near + exp(-ground_m / decay_m) * (1 - near)


@formula
def _tr38901(distance_m: Array, mast_m: Array, height_m: Array, carrier_hz: float, macro: bool) -> TwoStates:
    """Tables 7.4.1-1 and 7.4.2-1."""
    ground_m = ground_distance_m(distance_m, mast_m - height_m)
    log_d, log_f = log10(distance_m), math.log10(carrier_hz / 1e9)
    # The model counts heights from 1 m; an end lower than 1.5 m is taken as 1.5 m high.
    mast_m, height_m = at_least(mast_m, 1.5), at_least(height_m, 1.5)
    break_m = 4 * (mast_m - 1) * (height_m - 1) * carrier_hz / LIGHT_MPS
    base_db, slope, bend = (28.0, 22.0, 9.0) if macro else (32.4, 21.0, 9.5)
    far_db = 40 * log_d - bend * log10(break_m**2 + (mast_m - height_m) ** 2)
    los_db = base_db + 20 * log_f + where(ground_m <= break_m, slope * log_d, far_db)
    if macro:
        upper_floors = root((height_m - 13) / 10) ** 3 * 1.25 * (ground_m / 100) ** 3 * exp(-ground_m / 150)
        chance = at_most(_los_probability(ground_m, 18.0, 63.0) * (1 + upper_floors), 1.0)
        nlos_db = 13.54 + 39.08 * log_d + 20 * log_f - 0.6 * (height_m - 1.5)
        return TwoStates(chance, los_db, at_least(nlos_db, los_db), 4.0, 6.0)
    nlos_db = 22.4 + 35.3 * log_d + 21.3 * log_f - 0.3 * (height_m - 1.5)
    return TwoStates(_los_probability(ground_m, 18.0, 36.0), los_db, at_least(nlos_db, los_db), 4.0, 7.82)


@formula
def _tr36777(distance_m: Array, mast_m: Array, height_m: Array, carrier_hz: float, macro: bool) -> TwoStates:
    """Annex B: UMa-AV and UMi-AV."""
    ground_m = ground_distance_m(distance_m, mast_m - height_m)
    log_d, log_f, log_h = log10(distance_m), math.log10(carrier_hz / 1e9), log10(at_least(height_m, AERIAL_M))
    if macro:
        chance = _los_probability(ground_m, at_least(460 * log_h - 700, 18.0), 4300 * log_h - 3800)
        los_db = 28 + 22 * log_d + 20 * log_f
        nlos_db = -17.5 + (46 - 7 * log_h) * log_d + 20 * (log_f + math.log10(40 * math.pi / 3))
        return TwoStates(where(height_m > 100, 1.0, chance), los_db, nlos_db, 4.64 * exp(-0.0066 * height_m), 6.0)
    chance = _los_probability(ground_m, at_least(294.05 * log_h - 432.94, 18.0), 233.98 * log_h - 0.95)
    los_db = at_least(30.9 + (22.25 - 0.5 * log_h) * log_d + 20 * log_f, free_space_db(distance_m, carrier_hz))
    nlos_db = at_least(32.4 + (43.2 - 7.6 * log_h) * log_d + 20 * log_f, los_db)
    return TwoStates(chance, los_db, nlos_db, at_least(5 * exp(-0.01 * height_m), 2.0), 8.0)

"""Large-scale loss and the chance of a line of sight."""

import math

from netsim.physics.arrays import Array, at_least, namespace
from netsim.physics.units import LIGHT_MPS

# a, b, and the excess loss in dB with and without a line of sight
AL_HOURANI = {
    "suburban": (4.88, 0.43, 0.1, 21.0),
    "urban": (9.61, 0.16, 1.0, 20.0),
    "dense-urban": (12.08, 0.11, 1.6, 23.0),
    "high-rise": (27.23, 0.08, 2.3, 34.0),
}


def free_space_db(distance_m: Array, carrier_hz: float) -> Array:
    """Friis loss between isotropic antennas, 20 log10(4 pi d / wavelength)."""
    return 20 * namespace(distance_m).log10(distance_m * (4 * math.pi * carrier_hz / LIGHT_MPS))


def al_hourani_los_probability(elevation_deg: Array, environment: str) -> Array:
    """1 / (1 + a exp(-b (elevation - a))), from "Optimal LAP Altitude for Maximum Coverage" (2014)."""
    a, b = AL_HOURANI[environment][:2]
    return 1 / (1 + a * namespace(elevation_deg).exp(-b * (elevation_deg - a)))


def tr38901_los_probability(ground_m: Array, macro: bool) -> Array:
    """TR 38.901 Table 7.4.2-1 for users below 13 m: UMa if `macro`, otherwise UMi street canyon."""
    near = 18 / at_least(ground_m, 18.0)
    return near + namespace(ground_m).exp(-ground_m / (63 if macro else 36)) * (1 - near)


def tr38901_db(
    distance_m: Array, ground_m: Array, station_height_m: Array, user_height_m: Array, carrier_hz: float, macro: bool
) -> tuple[Array, Array]:
    """Loss with and without a line of sight, from TR 38.901 Table 7.4.1-1."""
    xp = namespace(distance_m)
    log_d, log_f = xp.log10(distance_m), math.log10(carrier_hz / 1e9)
    # The model counts heights from 1 m; an end lower than 1.5 m is taken as 1.5 m high.
    station_m, user_m = at_least(station_height_m, 1.5), at_least(user_height_m, 1.5)
    break_m = 4 * (station_m - 1) * (user_m - 1) * carrier_hz / LIGHT_MPS
    base_db, slope, bend = (28.0, 22.0, 9.0) if macro else (32.4, 21.0, 9.5)
    far_db = 40 * log_d - bend * xp.log10(break_m**2 + (station_m - user_m) ** 2)
    los_db = base_db + 20 * log_f + xp.where(ground_m <= break_m, slope * log_d, far_db)
    if macro:
        nlos_db = 13.54 + 39.08 * log_d + 20 * log_f - 0.6 * (user_m - 1.5)
    else:
        nlos_db = 22.4 + 35.3 * log_d + 21.3 * log_f - 0.3 * (user_m - 1.5)
    return los_db, at_least(nlos_db, los_db)

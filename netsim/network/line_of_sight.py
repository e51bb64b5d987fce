"""Mean gains and the line of sight, in every slot: by compiled loops on NumPy, and by `Propagation` on torch."""

import numpy as np

from netsim.compiled import formula, kernel
from netsim.network.links import Gains
from netsim.network.propagation import Propagation
from netsim.physics.arrays import Array, cis, is_numpy
from netsim.physics.geometry import distance_m, element_gain, excess_delay_s, illumination, path_angle_rad


def to_users(
    propagation: Propagation, ends_m: Array, users_m: Array, shadow: Array = None, los_draw: Array = 0.5
) -> tuple[Gains, Array, Array]:
    """`mean_gain` [..., U, E], `phasors` [..., U, M] and `delay_s` [..., U, R, S], from [..., E, 3] and [..., U, 3]."""
    ends_m = ends_m[..., None, :, :]
    if not is_numpy(users_m):
        gains = propagation.mean_gain(ends_m, users_m, shadow, los_draw)
        return gains, propagation.phasors(ends_m, users_m), propagation.delay_s(ends_m, users_m)
    return to_each_user(propagation, ends_m, users_m, shadow, los_draw)


def to_each_user(
    propagation: Propagation, ends_m: np.ndarray, users_m: np.ndarray, shadow: Array = None, los_draw: Array = 0.5
) -> tuple[Gains, np.ndarray, np.ndarray]:
    """`to_users` on NumPy, with the ends where each user found them: [..., 1 or U, E, 3]."""
    each, ends_m = users_m.shape[:-1], propagation.seen_from(users_m, ends_m)
    apart_m, pattern = np.empty((*each, ends_m.shape[-2])), np.empty((*each, ends_m.shape[-2]))
    angle_rad = np.empty((*each, len(propagation.end_of_port)), propagation.real)
    delay_s = np.empty((*each, propagation.surfaces, propagation.stations))
    layout = _layout(propagation)
    _to_users(each[:-1], ends_m, users_m, apart_m, pattern, angle_rad, delay_s, *layout, propagation.path_delay)
    phasors = cis(angle_rad)
    if propagation.any_two_sided:
        way_m = users_m[..., None, :] - ends_m
        pattern, phasors = propagation.onward_pattern(way_m), phasors * propagation.facing_ports(way_m)
    if propagation.any_sector:
        pattern *= propagation.pattern_gain(users_m[..., None, :] - ends_m)
    if propagation.wraps and propagation.surfaces:  # a surface may see another copy of a station than the user does
        delay_s[...] = propagation.delay_s(ends_m, users_m)
    gain, los_share, blocked = propagation.links.gain(users_m, ends_m, apart_m, shadow, los_draw, True)
    return Gains(gain * pattern, los_share, blocked), phasors, delay_s


def between_ends(propagation: Propagation, ends_m: Array, shadow: Array = None) -> tuple[Array, Gains]:
    """`Propagation.hop_gain`: [..., E, 3] -> [..., R, S]."""
    if propagation.wraps or propagation.any_sector or not is_numpy(ends_m):
        return propagation.hop_gain(ends_m, shadow)
    assert propagation.hops is not None
    lead, stations = ends_m.shape[:-2], propagation.stations
    centres_m = np.empty((*lead, propagation.surfaces, stations))
    _between_ends(lead, ends_m, centres_m)
    stations_m, surfaces_m = ends_m[..., None, :stations, :], ends_m[..., stations:, :]
    return centres_m, propagation.hops.gain(surfaces_m, stations_m, centres_m, shadow, 0.0, True)


def to_surfaces(propagation: Propagation, ends_m: Array, centres_m: Array, gain: Array) -> Array:
    """`Propagation.incident`, given what `between_ends` gives: [..., E, 3], [..., R, S] twice -> [..., R N, S A]."""
    if propagation.wraps or not is_numpy(ends_m):
        return propagation.illuminated(ends_m, centres_m, gain)
    lead = ends_m.shape[:-2]
    shape = (*lead, propagation.surfaces * propagation.elements, propagation.station_ports)
    amplitude, angle_rad = np.empty(shape, propagation.real), np.empty(shape, propagation.real)
    layout = _layout(propagation)
    _to_surfaces(
        lead, ends_m, centres_m, gain, amplitude, angle_rad, *layout, propagation.port_mask, propagation.near_field_m
    )
    return amplitude * cis(angle_rad)


def _layout(ends: Propagation) -> tuple:
    return ends.offset_m, ends.end_of_port, ends.normal, ends.peak_gain, ends.isotropic, ends.wavelength_m


@formula
def _ports_m(ends_m: np.ndarray, offset_m: np.ndarray, end_of_port: np.ndarray) -> np.ndarray:
    """[3, M]"""
    ports_m = np.empty((3, len(end_of_port)))
    for port, end in enumerate(end_of_port):
        for axis in range(3):
            ports_m[axis, port] = ends_m[end, axis] + offset_m[port, axis]
    return ports_m


@formula
def _point(points_m: np.ndarray, row: int) -> tuple[float, float, float]:
    return points_m[row, 0], points_m[row, 1], points_m[row, 2]


@formula
def _port(ports_m: np.ndarray, port: int) -> tuple[float, float, float]:
    return ports_m[0, port], ports_m[1, port], ports_m[2, port]


@formula
def _ahead_m(point_m: tuple, centre_m: tuple, normal: tuple) -> float:
    """How far a point lies in front of a plane."""
    return (
        (point_m[0] - centre_m[0]) * normal[0]
        + (point_m[1] - centre_m[1]) * normal[1]
        + (point_m[2] - centre_m[2]) * normal[2]
    )


@kernel
def _to_users(
    all_ends_m: np.ndarray,
    users_m: np.ndarray,
    apart_m: np.ndarray,
    pattern: np.ndarray,
    angle_rad: np.ndarray,
    delay_s: np.ndarray,
    /,
    offset_m: np.ndarray,
    end_of_port: np.ndarray,
    normal: np.ndarray,
    peak: np.ndarray,
    isotropic: np.ndarray,
    wavelength_m: float,
    path_delay: bool,
) -> None:
    users, surfaces, stations = delay_s.shape
    for user in range(users):
        if user < len(all_ends_m):
            ends_m = all_ends_m[user]
            ports_m = _ports_m(ends_m, offset_m, end_of_port)
        user_m = _point(users_m, user)
        for port in range(len(end_of_port)):
            angle_rad[user, port] = path_angle_rad(distance_m(user_m, _port(ports_m, port)), wavelength_m)
        for station in range(stations):
            apart_m[user, station], pattern[user, station] = distance_m(user_m, _point(ends_m, station)), 1.0
        for end in range(stations, stations + surfaces):
            surface_m = _point(ends_m, end)
            apart_m[user, end] = onward_m = distance_m(user_m, surface_m)
            cosine = _ahead_m(user_m, surface_m, _point(normal, end)) / max(onward_m, 1e-9)
            pattern[user, end] = element_gain(cosine, peak[end], isotropic[end])
            for station in range(stations):
                late_s = excess_delay_s(
                    distance_m(_point(ends_m, station), surface_m), onward_m, apart_m[user, station]
                )
                delay_s[user, end - stations, station] = late_s * path_delay


@kernel
def _between_ends(ends_m: np.ndarray, centres_m: np.ndarray, /) -> None:
    surfaces, stations = centres_m.shape
    for surface in range(surfaces):
        for station in range(stations):
            centres_m[surface, station] = distance_m(_point(ends_m, stations + surface), _point(ends_m, station))


@kernel
def _to_surfaces(
    ends_m: np.ndarray,
    centres_m: np.ndarray,
    gain: np.ndarray,
    amplitude: np.ndarray,
    angle_rad: np.ndarray,
    /,
    offset_m: np.ndarray,
    end_of_port: np.ndarray,
    normal: np.ndarray,
    peak: np.ndarray,
    isotropic: np.ndarray,
    wavelength_m: float,
    port_mask: np.ndarray,
    near_field_m: np.ndarray,
) -> None:
    (surfaces, stations), (all_elements, all_antennas) = gain.shape, amplitude.shape
    ports_m, elements = _ports_m(ends_m, offset_m, end_of_port), all_elements // surfaces
    for antenna in range(all_antennas):
        antenna_m, station = _port(ports_m, antenna), end_of_port[antenna]
        for surface in range(surfaces):
            end = stations + surface
            source_m = _point(ends_m, station) if isotropic[end] else antenna_m
            ahead_m, pattern = _ahead_m(source_m, _point(ends_m, end), _point(normal, end)), (peak[end], isotropic[end])
            hop_m, near_m = centres_m[surface, station], near_field_m[surface, station]
            hop_gain = gain[surface, station] * port_mask[antenna]
            for element in range(surface * elements, (surface + 1) * elements):
                apart_m = distance_m(antenna_m, _port(ports_m, all_antennas + element))
                caught = hop_gain * illumination(apart_m, ahead_m, hop_m, near_m, pattern[0], pattern[1])
                amplitude[element, antenna] = np.sqrt(caught * port_mask[all_antennas + element])
                angle_rad[element, antenna] = path_angle_rad(apart_m, wavelength_m)

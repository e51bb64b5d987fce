"""The compiled loops that take a channel from taps to subchannels."""

import math
from typing import Any

import numpy as np

from netsim.compiled import formula, kernel
from netsim.physics.arrays import cis

_LINE_PORTS = 8  # whose taps share a line of the processor's cache


def as_real_matrix(response: np.ndarray) -> np.ndarray:
    """[K, D] complex -> [2K, 2D] real, which acts on pairs of real and imaginary parts. BLAS is faster on these."""
    return np.stack([response, 1j * response], 1).reshape(-1, response.shape[1]).view(response.real.dtype)


@kernel
def direct(taps: np.ndarray, effective: np.ndarray, /, stations: np.ndarray, response: np.ndarray) -> None:
    """[U, K, M] -> [X, U, D, A]"""
    _, users, subchannels, antennas = effective.shape
    together = min(max(_LINE_PORTS // antennas, 1), len(stations))
    by_path = np.empty((together, users * antennas, taps.shape[1]), taps.dtype)
    spectrum = np.empty((users * antennas, subchannels), taps.dtype)
    for x in range(len(stations)):
        if x % together == 0:
            _gather(by_path, taps, stations[x : x + together])
        if antennas == 1:  # there is nothing to reorder
            _fill_spectrum(effective[x].reshape(users, subchannels), by_path[x % together], response)
        else:
            _fill_spectrum(spectrum, by_path[x % together], response)
            _store(effective[x], spectrum)


@kernel
def with_surfaces(
    taps: np.ndarray,
    incident: np.ndarray,
    delay_s: np.ndarray,
    coefficients: np.ndarray,
    effective: np.ndarray,
    /,
    stations: np.ndarray,
    response: np.ndarray,
    offset_hz: np.ndarray,
) -> None:
    """[U, K, M], [1 or U, R N, S A], [U, R, S], [R, N] -> [X, U, D, A]"""
    _, users, subchannels, antennas = effective.shape
    cascades = _cascades(taps, incident, coefficients, stations, antennas)
    by_path, turn = np.empty((1, users * antennas, taps.shape[1]), taps.dtype), np.empty(subchannels, taps.dtype)
    total = np.empty((users * antennas, subchannels), taps.dtype)
    reflected = np.empty((users * antennas, subchannels), taps.dtype)
    for x, station in enumerate(stations):
        _gather(by_path, taps, (station,))
        _fill_spectrum(total, by_path[0], response)
        for surface in range(len(coefficients)):
            _gather(by_path, cascades[surface], (x,))
            _fill_spectrum(reflected, by_path[0], response)
            for user in range(users):
                fill_turn(turn, delay_s[user, surface, station], offset_hz)
                for path in range(user * antennas, (user + 1) * antennas):
                    for subchannel in range(subchannels):
                        total[path, subchannel] += turn[subchannel] * reflected[path, subchannel]
        _store(effective[x], total)


@kernel
def add_slope(
    taps: np.ndarray,
    incident: np.ndarray,
    delay_s: np.ndarray,
    by_path: np.ndarray,
    slope: np.ndarray,
    /,
    stations: np.ndarray,
    response: np.ndarray,
    offset_hz: np.ndarray,
) -> None:
    """`with_surfaces` backwards: from the slope in each path, [X, U, D, A], to that in each coefficient, [R, N]."""
    (_, users, subchannels, antennas), (surfaces, elements) = by_path.shape, slope.shape
    turn, by_tap = np.empty(subchannels, slope.dtype), np.empty((antennas, len(response)), slope.dtype)
    by_element = np.empty(elements, slope.dtype)
    for x, user, surface in np.ndindex(len(stations), users, surfaces):
        fill_turn(turn, delay_s[user, surface, stations[x]], offset_hz)
        by_tap.fill(0)
        for d in range(subchannels):
            for antenna in range(antennas):
                path = by_path[x, user, d, antenna] * turn[d]
                for tap in range(len(response) if path else 0):  # most users are on few subchannels
                    by_tap[antenna, tap] += response[tap, d] * path
        first = taps.shape[2] - (surfaces - surface) * elements
        for antenna in range(antennas if by_tap.any() else 0):
            by_element.fill(0)
            for tap in range(len(response)):
                onward, weight = taps[user, tap, first : first + elements], by_tap[antenna, tap]
                for element in range(elements):
                    by_element[element] += onward[element] * weight
            lit = incident[user % len(incident), surface * elements :, stations[x] * antennas + antenna]
            for element in range(elements):
                slope[surface, element] += by_element[element] * lit[element]


@formula
def _cascades(
    taps: np.ndarray, incident: np.ndarray, coefficients: np.ndarray, stations: np.ndarray, antennas: int
) -> np.ndarray:
    """[R, U, K, X A]: the taps from these stations' antennas by way of each surface, summed over its elements."""
    (users, tap_count, ports), (surfaces, elements) = taps.shape, coefficients.shape
    rows, paths, real = users * tap_count, len(stations) * antennas, taps.real.dtype
    cascades, onward = np.empty((surfaces, rows, paths), taps.dtype), np.empty((rows, elements), taps.dtype)
    lit = np.empty((2 * elements, paths), taps.dtype)  # laid out as by `as_real_matrix`
    step = rows // len(incident)
    for surface in range(surfaces):
        for row, from_ports in enumerate(taps.reshape(rows, ports)):
            from_elements = from_ports[ports - (surfaces - surface) * elements :]
            for element in range(elements):
                onward[row, element] = from_elements[element]
        for measured in range(len(incident)):
            _fill_lit(lit, incident[measured, surface * elements :], coefficients[surface], stations)
            own = slice(measured * step, (measured + 1) * step)
            np.dot(onward[own].view(real), lit.view(real), cascades[surface, own].view(real))
    return cascades.reshape(surfaces, users, tap_count, paths)


@formula
def _fill_lit(lit: np.ndarray, incident: np.ndarray, coefficients: np.ndarray, stations: np.ndarray) -> None:
    """[2 N, X A]: what leaves each element of what these stations' antennas send, and that times j."""
    antennas = lit.shape[1] // len(stations)
    for x, station in enumerate(stations):
        for antenna in range(antennas):
            for element, coefficient in enumerate(coefficients):
                leaving = coefficient * incident[element, station * antennas + antenna]
                lit[2 * element, x * antennas + antenna] = leaving
                lit[2 * element + 1, x * antennas + antenna] = complex(-leaving.imag, leaving.real)


@formula
def _gather(by_path: np.ndarray, taps: np.ndarray, stations: Any) -> None:
    """[X, U A, K], from the ports of these stations in [U, K, ...]."""
    users, tap_count, _ = taps.shape
    antennas = by_path.shape[1] // users
    for user in range(users):
        for x, station in enumerate(stations):
            for antenna in range(antennas):
                for tap in range(tap_count):
                    by_path[x, user * antennas + antenna, tap] = taps[user, tap, station * antennas + antenna]


@formula
def _fill_spectrum(spectrum: np.ndarray, by_path: np.ndarray, response: np.ndarray) -> None:
    """[U A, K] -> [U A, D]"""
    np.dot(by_path.view(response.dtype), response, spectrum.view(response.dtype))


@formula
def _store(effective: np.ndarray, spectrum: np.ndarray) -> None:
    """[U A, D] -> [U, D, A]"""
    users, subchannels, antennas = effective.shape
    for user in range(users):
        for antenna in range(antennas):
            for subchannel in range(subchannels):
                effective[user, subchannel, antenna] = spectrum[user * antennas + antenna, subchannel]


@formula
def fill_turn(turn: np.ndarray, delay_s: float, offset_hz: np.ndarray) -> None:
    """`Channel.turn` for one path. Subchannels are evenly spaced, so each run of them is the one before, turned on."""
    turn[0], filled = cis(-2 * math.pi * delay_s * offset_hz[0]), 1
    step = cis(-2 * math.pi * delay_s * (offset_hz[-1] - offset_hz[0]) / max(len(turn) - 1, 1))
    while filled < len(turn):
        following = turn[filled : 2 * filled]
        for subchannel in range(len(following)):
            following[subchannel] = turn[subchannel] * step
        filled, step = 2 * filled, step * step

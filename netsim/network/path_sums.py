"""From stored paths to the channel between every pair of ports, on every subchannel."""

import math
from typing import NamedTuple

import numpy as np

from netsim.compiled import formula, kernel
from netsim.network.path_files import MIRROR_ONE
from netsim.physics.arrays import abs2, cis, scaled
from netsim.physics.geometry import element_gain, path_angle_rad, sector_gain
from netsim.physics.units import LIGHT_MPS

ISOTROPIC, SECTOR, ELEMENT = range(3)
TOLERANCE_M = 1e-3  # how far anything may be from where it was traced, along an axis that has no grid
Vector = tuple[float, float, float]


class Radios(NamedTuple):
    """Of the E ends and then the U users, each of which is an array of one."""

    origin_m: np.ndarray  # [X, 3], and the next two, of its site
    step_m: np.ndarray
    points: np.ndarray
    grid: np.ndarray  # [X, 2]: rows and columns
    first_port: np.ndarray  # [X]
    spans_rad: np.ndarray  # [X, 3, 3]: the wavenumber times the way to its first port, the next row and the next column
    axes: np.ndarray  # [X, 3, 3]: ahead, across and up
    pattern: np.ndarray  # [X]
    peak_gain: np.ndarray  # [X]
    isotropic: np.ndarray  # [X], of a surface's elements


class Rays(NamedTuple):
    """As in the file, with where each cell's paths begin."""

    first: np.ndarray
    in_cell: np.ndarray
    gain: np.ndarray
    delay_s: np.ndarray
    departure_rad: np.ndarray
    arrival_rad: np.ndarray
    interactions: np.ndarray
    mirror: np.ndarray


@formula
def nearest_point(radios: Radios, radio: int, place_m: np.ndarray) -> tuple[int, Vector]:
    """Its number in the radio's site, or -1 off the grid; and the way from it to this place."""
    x, x_m = _nearest_along(radios, radio, place_m, 0)
    y, y_m = _nearest_along(radios, radio, place_m, 1)
    z, z_m = _nearest_along(radios, radio, place_m, 2)
    point = (x * radios.points[radio, 1] + y) * radios.points[radio, 2] + z
    return point if min(x, y, z) >= 0 else -1, (x_m, y_m, z_m)


@formula
def _nearest_along(radios: Radios, radio: int, place_m: np.ndarray, axis: int) -> tuple[int, float]:
    step_m, past_m = radios.step_m[radio, axis], place_m[axis] - radios.origin_m[radio, axis]
    index = min(max(np.rint(past_m / step_m), 0.0), radios.points[radio, axis] - 1.0) if step_m else 0.0
    past_m -= index * step_m
    return int(index) if abs(past_m) <= step_m / 2 + TOLERANCE_M else -1, past_m


@formula
def _dot(rows: np.ndarray, row: int, way: Vector) -> float:
    return rows[row, 0] * way[0] + rows[row, 1] * way[1] + rows[row, 2] * way[2]


@formula
def _direction(angles_rad: np.ndarray, path: int) -> Vector:
    zenith, azimuth = cis(np.float64(angles_rad[path, 0])), cis(np.float64(angles_rad[path, 1]))
    return zenith.imag * azimuth.real, zenith.imag * azimuth.imag, zenith.real


@formula
def _carried(length_m: float, own: Vector, other: Vector, moved_m: Vector, mirror: np.ndarray) -> tuple:
    """A path's length and its two directions, once the end whose direction is `own` has moved.

    From that end, a path off flat walls is a straight line to an image of the other, and the image stays put.
    """
    x, y, z = length_m * own[0] - moved_m[0], length_m * own[1] - moved_m[1], length_m * own[2] - moved_m[2]
    now_m = max(math.sqrt(x * x + y * y + z * z), TOLERANCE_M)
    now = x / now_m, y / now_m, z / now_m
    turn = (own[0] - now[0]) / MIRROR_ONE, (own[1] - now[1]) / MIRROR_ONE, (own[2] - now[2]) / MIRROR_ONE
    x, y, z = other[0] + _dot(mirror, 0, turn), other[1] + _dot(mirror, 1, turn), other[2] + _dot(mirror, 2, turn)
    size = max(math.sqrt(x * x + y * y + z * z), 1e-9)
    return now_m, now, (x / size, y / size, z / size)


@formula
def _pattern_gain(radios: Radios, radio: int, way: Vector) -> float:
    axes, peak = radios.axes[radio], radios.peak_gain[radio]
    if radios.pattern[radio] == ELEMENT:
        return element_gain(_dot(axes, 0, way), peak, radios.isotropic[radio])
    if radios.pattern[radio] == SECTOR:
        return peak * sector_gain(_dot(axes, 0, way), _dot(axes, 1, way), _dot(axes, 2, way))
    return peak


@formula
def _fill_steering(phasors: np.ndarray, radios: Radios, radio: int, way: Vector) -> None:
    """A plane wave's phase at each port, row by row."""
    rows, columns, spans_rad = radios.grid[radio, 0], radios.grid[radio, 1], radios.spans_rad[radio]
    phasors[0] = 1
    if rows * columns > 1:
        phasors[0], across, up = (
            cis(_dot(spans_rad, 0, way)),
            cis(_dot(spans_rad, 2, way)),
            cis(_dot(spans_rad, 1, way)),
        )
        for column in range(1, columns):
            phasors[column] = phasors[column - 1] * across
        for port in range(columns, rows * columns):
            phasors[port] = phasors[port - columns] * up


@formula
def _add_path(block: np.ndarray, wave: np.ndarray, size: int, first: complex, turn: complex, pair: np.ndarray) -> None:
    """`wave` holds a path's phasors, and j times them, as real numbers. Each subchannel turns it once more."""
    for subchannel in range(len(block)):
        pair[0], pair[1] = first.real, first.imag  # in the block's precision
        real, imaginary = pair[0], pair[1]
        for entry in range(size):
            block[subchannel, entry] += real * wave[0, entry] + imaginary * wave[1, entry]
        first *= turn


@kernel
def sum_paths(
    ends_m: np.ndarray,
    receivers_m: np.ndarray,
    channels: np.ndarray,
    power: np.ndarray,
    /,
    links: np.ndarray,
    first_receiver: int,
    radios: Radios,
    rays: Rays,
    wavelength_m: float,
    offset_hz: np.ndarray,
) -> int:
    """Fill these links of `channels` [X, D, the receiver's ports, 2 M], which is real and imaginary parts in turn.

    Each of `links` is an end, a row of X and a first cell. `power` [2, X, E] gains the sum of the paths' powers, and
    the line of sight's. It returns the first link that has an end off its grid, or -1.
    """
    subchannels, ports = channels.shape[1], radios.grid[:, 0] * radios.grid[:, 1]
    widest = 0
    for link in range(len(links)):
        widest = max(widest, ports[links[link, 0]] * ports[first_receiver + links[link, 1]])
    block, wave = np.empty((subchannels, 2 * widest), channels.dtype), np.empty((2, 2 * widest), channels.dtype)
    sent, caught, pair = np.empty(widest, np.complex128), np.empty(widest, np.complex128), np.empty(2, channels.dtype)
    spacing_hz = offset_hz[1] - offset_hz[0] if subchannels > 1 else 0.0
    for link in range(len(links)):
        end, row, cell = links[link, 0], links[link, 1], links[link, 2]
        receiver, size = first_receiver + row, 2 * ports[end] * ports[first_receiver + row]
        sent_from, end_moved_m = nearest_point(radios, end, ends_m[end])
        caught_at, receiver_moved_m = nearest_point(radios, receiver, receivers_m[row])
        cell += sent_from + caught_at
        if min(sent_from, caught_at) < 0 or rays.in_cell[cell] < 0:
            return link
        end_moves = radios.step_m[end, 0] + radios.step_m[end, 1] + radios.step_m[end, 2] > 0
        for subchannel in range(subchannels):
            for entry in range(size):
                block[subchannel, entry] = 0
        for path in range(rays.first[cell], rays.first[cell] + rays.in_cell[cell]):
            traced_m, mirror = np.float64(rays.delay_s[path]) * LIGHT_MPS, rays.mirror[path]
            leaves, arrives = _direction(rays.departure_rad, path), _direction(rays.arrival_rad, path)
            if end_moves:
                length_m, leaves, arrives = _carried(traced_m, leaves, arrives, end_moved_m, mirror)
            else:
                length_m, arrives, leaves = _carried(traced_m, arrives, leaves, receiver_moved_m, mirror.T)
            patterns = _pattern_gain(radios, end, leaves) * _pattern_gain(radios, receiver, arrives)
            if patterns == 0:
                continue
            spreading = max(traced_m, wavelength_m) / max(length_m, wavelength_m)
            gain = scaled(np.complex128(rays.gain[path]), math.sqrt(patterns) * spreading)
            power[0, row, end] += abs2(gain)
            power[1, row, end] += abs2(gain) * (rays.interactions[path] == 0)
            _fill_steering(sent, radios, end, leaves)
            _fill_steering(caught, radios, receiver, arrives)
            for element in range(ports[receiver]):
                for port in range(ports[end]):
                    phasor, at = caught[element] * sent[port], np.uint64(2 * (element * ports[end] + port))
                    wave[0, at], wave[0, at + np.uint64(1)] = phasor.real, phasor.imag
                    wave[1, at], wave[1, at + np.uint64(1)] = -phasor.imag, phasor.real
            rad_per_hz = -2 * math.pi * length_m / LIGHT_MPS
            gain *= cis(path_angle_rad(length_m - traced_m, wavelength_m) + rad_per_hz * offset_hz[0])
            _add_path(block, wave, size, gain, cis(rad_per_hz * spacing_hz), pair)
        width, start = 2 * ports[end], 2 * radios.first_port[end]
        for subchannel in range(subchannels):
            for element in range(ports[receiver]):
                target, source = channels[row, subchannel, element, start:], block[subchannel, element * width :]
                for entry in range(width):
                    target[entry] = source[entry]
    return -1

"""The hexagonal grid of a cellular network. Points on the ground are complex numbers, x + jy."""

import itertools
from collections.abc import Iterator

import numpy as np

from netsim.compiled import formula
from netsim.physics.arrays import abs2

NEIGHBOURS = np.exp(1j * np.pi / 3 * np.arange(6))  # of a site, in units of the spacing
_UP = complex(NEIGHBOURS[1])


def sites(count: int) -> np.ndarray:
    """[count]: the centre, then ring after ring, each anticlockwise from the east. Neighbours are 1 apart."""
    return np.array(list(itertools.islice(_spiral(), count))).round(12)


def _spiral() -> Iterator[complex]:
    yield 0j
    for ring in itertools.count(1):
        for side, step in itertools.product(range(6), range(ring)):
            yield ring * NEIGHBOURS[side] + step * NEIGHBOURS[(side + 2) % 6]


def wrap_period(count: int) -> complex | None:
    """The step from a grid of whole rings to a copy that fits beside it, or None if its last ring is not whole."""
    rings = round((count / 3) ** 0.5 - 0.5 + 1e-9)
    return complex(rings + 1 + rings * NEIGHBOURS[1]) if count == 3 * rings * (rings + 1) + 1 else None


@formula
def nearest_site(point: complex) -> complex:
    """Of the endless grid. It is a corner of the rhombus that holds the point."""
    row = np.floor(point.imag / _UP.imag)
    best = corner = np.floor(point.real - point.imag * (_UP.real / _UP.imag)) + row * _UP
    for other in (corner + 1, corner + _UP, corner + 1 + _UP):
        if abs2(point - other) < abs2(point - best):
            best = other
    return best

"""The hexagonal grid of a cellular network. Points on the ground are complex numbers, x + jy."""

import itertools
from collections.abc import Iterator

import numpy as np

NEIGHBOURS = np.exp(1j * np.pi / 3 * np.arange(6))  # of a site, in units of the spacing


def sites(count: int) -> np.ndarray:
    """[count]: the centre, then ring after ring, each anticlockwise from the east. Neighbours are 1 apart."""
    return np.array(list(itertools.islice(_spiral(), count))).round(12)


def _spiral() -> Iterator[complex]:
    yield 0j
    for ring in itertools.count(1):
        for side, step in itertools.product(range(6), range(ring)):
            yield ring * NEIGHBOURS[side] + step * NEIGHBOURS[(side + 2) % 6]

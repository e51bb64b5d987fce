"""Random streams for arrays over users and stations, such that adding a listener or a jammer changes no other draw.

Each listening group and each jammer owns its entries of an axis, and the rest have the owner "". Every combination of
owners draws its own region, from its own stream.
"""

import itertools
import zlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from netsim.scenario.draws import Draws, Purpose, Seeds

Owners = Sequence[str | None]  # for each entry of an axis; None for padding that nobody draws


class Region(NamedTuple):
    stream: int
    places: tuple[np.ndarray, ...]  # along each axis


def own_stream(name: str) -> int:
    """Far above the numbers of the streams that go by a place in the file."""
    return 2**32 + zlib.crc32(name.encode())


def stream_numbers(owners: Sequence[str]) -> list[int]:
    """One for each of some groups or stations. Those with no owner count from 0, as if the others were not there."""
    counter = itertools.count()
    return [own_stream(owner) if owner else next(counter) for owner in owners]


def regions(stream: int, *axes: Owners) -> list[Region]:
    """`stream` is that of the region that has no owner."""
    found = []
    for owners in itertools.product(*(dict.fromkeys(one for one in axis if one is not None) for axis in axes)):
        places = tuple(np.flatnonzero([one == owner for one in axis]) for axis, owner in zip(axes, owners, strict=True))
        found.append(Region(own_stream(repr((stream, owners))) if any(owners) else stream, places))
    return found


class RegionDraws:
    """Like Draws, for arrays of one shape whose last axes are split into regions."""

    def __init__(self, seeds: Seeds, purpose: Purpose, split: list[Region]) -> None:
        self.lead = seeds.lead
        self._regions = [(seeds.draws(purpose, region.stream), region.places) for region in split]

    def uniform(self, *shape: int) -> np.ndarray:
        return self._drawn(Draws.uniform, shape, float)

    def complex_normal(self, *shape: int) -> np.ndarray:
        return self._drawn(Draws.complex_normal, shape, np.complex64)

    def _drawn(self, draw: Callable[..., np.ndarray], shape: tuple[int, ...], dtype: type) -> np.ndarray:
        values: Any = np.zeros(self.lead + shape, dtype)
        for draws, places in self._regions:
            values[(..., *np.ix_(*places))] = draw(draws, *shape[: -len(places)], *map(len, places))
        return values


def draws_for(seeds: Seeds, purpose: Purpose, split: list[Region]) -> Any:
    """Plain Draws where there is no listener or jammer."""
    return RegionDraws(seeds, purpose, split) if len(split) > 1 else seeds.draws(purpose, split[0].stream)

"""Random numbers that belong to an episode, whatever batch it runs in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from netsim.physics.arrays import cis


class Purpose(IntEnum):
    """The streams of an episode. Stored traces depend on these numbers."""

    PLACEMENT = 0
    MOBILITY = 1
    FADING = 2
    SHADOWING = 3
    CSI_ERROR = 4
    LOSS = 5
    TRAFFIC = 6
    ACTIVITY = 7
    CONTROLLER = 8


@dataclass(frozen=True)
class Seeds:
    """Which episodes run together. `training` selects worlds that no evaluation ever draws."""

    seed: int
    episodes: int | Sequence[int] = 0  # one number: no batch axis
    training: bool = False

    @cached_property
    def numbers(self) -> list[int]:
        return [int(number) for number in np.atleast_1d(self.episodes)]

    @cached_property
    def lead(self) -> tuple[int, ...]:
        return np.shape(self.episodes)

    def sequence(self, episode: int, *stream: int) -> np.random.SeedSequence:
        return np.random.SeedSequence(self.seed, spawn_key=(int(self.training), episode, *stream))

    def draws(self, purpose: Purpose, index: int = 0) -> "Draws":
        return Draws(self, (int(purpose), index))


class Draws:
    """One stream of each episode. Every method returns a NumPy array of shape [*lead, *shape].

    All values are made from the generator's raw 32-bit words, whose sequence NumPy keeps stable, and which can be
    fetched ahead in blocks of any size without changing a value.
    """

    def __init__(self, seeds: Seeds, stream: tuple[int, int]) -> None:
        self.lead = seeds.lead
        self._seeds, self._stream = seeds, stream
        self._ahead = np.empty((len(seeds.numbers), 0), np.uint32)
        self._block = 32

    @cached_property
    def _generators(self) -> list[np.random.SFC64]:
        return [np.random.SFC64(self._seeds.sequence(number, *self._stream)) for number in self._seeds.numbers]

    def words(self, *shape: int) -> np.ndarray:
        count = math.prod(shape)
        missing = count - self._ahead.shape[1]
        if missing > 0:
            self._block = min(self._block * 4, 2048)
            pairs = max(missing + 1, self._block) // 2
            fresh = np.array([generator.random_raw(pairs) for generator in self._generators]).view(np.uint32)
            self._ahead = np.concatenate([self._ahead, fresh], 1) if self._ahead.size else fresh
        taken, self._ahead = self._ahead[:, :count], self._ahead[:, count:]
        return taken.reshape(*self.lead, *shape)

    def uniform(self, *shape: int) -> np.ndarray:
        """Uniform, strictly between 0 and 1."""
        return (self.words(*shape) + 0.5) * 2.0**-32

    def complex_normal(self, *shape: int) -> np.ndarray:
        """Circular Gaussian of unit power, in single precision: a Rayleigh length at a uniform angle."""
        words = self.words(2, math.prod(shape))
        size = (words[..., 0, :] >> 1).view(np.int32).astype(np.float32)
        size += np.float32(0.5)
        size *= np.float32(2.0**-31)
        np.sqrt(np.abs(np.log(size, out=size), out=size), out=size)
        angle_rad = words[..., 1, :].view(np.int32).astype(np.float32)
        angle_rad *= np.float32(math.pi * 2.0**-31)
        values = cis(angle_rad)
        values *= size
        return values.reshape(*self.lead, *shape)

    def normal(self, *shape: int) -> np.ndarray:
        """Standard normal."""
        return self.complex_normal(*shape).real.astype(float) * math.sqrt(2)

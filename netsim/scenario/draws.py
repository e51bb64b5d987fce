"""Random numbers that belong to an episode, whatever batch it runs in."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.random.bit_generator import ISeedSequence

_ANGLE_BITS = 10
_CACHED = 20_000  # values whose working arrays fit the cache
_AHEAD_EACH, _AHEAD_IN_ALL = 2**12, 2**21  # words fetched ahead for one episode, and for a batch
_TURNS = np.exp(2j * np.pi * (np.arange(2**_ANGLE_BITS) + 0.5) / 2**_ANGLE_BITS).astype(np.complex64)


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


class _Key(ISeedSequence):
    """Seeds a generator with a hash of whole numbers. A large batch needs thousands, and SeedSequence is slow."""

    def __init__(self, *numbers: int) -> None:
        self._text = b"%d " * len(numbers) % numbers

    def generate_state(self, n_words: int, dtype: object = np.uint64) -> np.ndarray:
        return np.frombuffer(hashlib.blake2b(self._text).digest(), "<u8", n_words)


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

    def generator(self, episode: int, *stream: int) -> np.random.SFC64:
        return np.random.SFC64(_Key(self.seed, self.training, episode, *stream))  # type: ignore[arg-type]

    def draws(self, purpose: Purpose, index: int = 0) -> "Draws":
        return Draws(self, (int(purpose), index))


def turn(words: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """A unit complex number from the low 10 bits of each word. A table is several times faster than sine and cosine."""
    return _TURNS.take(words & (2**_ANGLE_BITS - 1), mode="clip", out=out)


def uniform(words: np.ndarray) -> np.ndarray:
    return (words + 0.5) * 2.0**-32


def gaussian(words: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Circular, of unit power, in single precision: a Rayleigh length at one of 1,024 angles."""
    bits = words >> (_ANGLE_BITS - 1)
    bits |= 0x3F800001  # as a float, 1 plus the middle of the one of 2^22 steps that the word's high bits pick
    size = bits.view(np.float32)
    size -= 1
    np.sqrt(np.negative(np.log(size, out=size), out=size), out=size)
    values = turn(words, out)
    values *= size
    return values


class Draws:
    """One stream of each episode. Every method returns a NumPy array of shape [*lead, *shape].

    All values are made from the generator's raw 32-bit words, whose sequence NumPy keeps stable, and which can be
    fetched ahead in blocks of any size without changing a value.
    """

    def __init__(self, seeds: Seeds, stream: tuple[int, int]) -> None:
        self.lead = seeds.lead
        self._seeds, self._stream = seeds, stream
        self._ahead = np.empty((len(seeds.numbers), 0), np.uint32)
        self._block = 4

    @cached_property
    def _generators(self) -> list[np.random.SFC64]:
        return [self._seeds.generator(number, *self._stream) for number in self._seeds.numbers]

    def _raw(self, count: int) -> np.ndarray:
        if len(self._generators) == 1:
            return self._generators[0].random_raw((1, count))
        raw = np.empty((len(self._generators), count), np.uint64)
        for row, generator in zip(raw, self._generators, strict=True):
            row[:] = generator.random_raw(count)
        return raw

    def words(self, *shape: int) -> np.ndarray:
        count = math.prod(shape)
        missing = count - self._ahead.shape[1]
        if missing > 0:
            # Fetch more each time, up to a size that still fits the cache, and in whole requests, which spares a copy.
            self._block = min(max(self._block * 4, count), _AHEAD_EACH, _AHEAD_IN_ALL // len(self._generators))
            pairs = (max(missing, self._block // count * count) + 1) // 2
            fresh: np.ndarray = self._raw(pairs).view(np.uint32)
            self._ahead = np.concatenate([self._ahead, fresh], 1) if self._ahead.size else fresh
        taken, self._ahead = self._ahead[:, :count], self._ahead[:, count:]
        return taken.reshape(*self.lead, *shape)

    def uniform(self, *shape: int) -> np.ndarray:
        """Uniform, strictly between 0 and 1."""
        return uniform(self.words(*shape))

    def complex_normal(self, *shape: int) -> np.ndarray:
        """Circular Gaussian of unit power, in single precision."""
        words = self.words(math.prod(shape))
        if words.ndim == 1 or words.size <= _CACHED:
            return gaussian(words).reshape(*self.lead, *shape)
        values, step = np.empty(words.shape, np.complex64), max(1, _CACHED // words.shape[1])
        for first in range(0, len(words), step):
            gaussian(words[first : first + step], values[first : first + step])
        return values.reshape(*self.lead, *shape)

    def normal(self, *shape: int) -> np.ndarray:
        """Standard normal."""
        return self.complex_normal(*shape).real.astype(float) * math.sqrt(2)

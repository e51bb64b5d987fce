"""Random numbers that belong to an episode, whatever batch it runs in."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.random.bit_generator import ISeedSequence

from netsim.compiled import formula, kernel
from netsim.physics.arrays import Array, scaled

_ANGLE_BITS = 10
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
    NODE = 9
    BACKHAUL = 10
    SENSING = 11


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

    def places(self, together: bool) -> Sequence[int | None]:
        """The place in the batch of each copy of a plug-in; None for one that sees the whole of it."""
        return [None] if together or not self.lead else range(self.lead[0])

    def of(self, place: int | None) -> "Seeds":
        """Those of one such copy."""
        return self if place is None else Seeds(self.seed, self.numbers[place], self.training)

    def key(self, episode: int, *stream: int) -> bytes:
        """The 24 bytes that seed one stream of one episode."""
        numbers = self.seed, self.training, episode, *stream
        return hashlib.blake2b(b"%d " * len(numbers) % numbers).digest()[:24]

    def generator(self, episode: int, *stream: int) -> np.random.Generator:
        return np.random.Generator(np.random.SFC64(_Seed(self.key(episode, *stream))))  # type: ignore[arg-type]

    def draws(self, purpose: Purpose, index: int = 0) -> "Draws":
        return Draws(self, (int(purpose), index))


class _Seed(ISeedSequence):
    """Hands NumPy's generator a key as it is."""

    def __init__(self, key: bytes) -> None:
        self._key = key

    def generate_state(self, n_words: int, dtype: object = np.uint64) -> np.ndarray:
        return np.frombuffer(self._key, "<u8", n_words)


class Draws:
    """One stream of each episode. Every method returns a NumPy array of shape [*lead, *shape].

    All values are made from the 32-bit words of an SFC64 generator, the low half of each output first.
    """

    def __init__(self, seeds: Seeds, stream: tuple[int, int]) -> None:
        self.lead = seeds.lead
        self._seeds, self._stream = seeds, stream

    @cached_property
    def state(self) -> np.ndarray:
        """[..., 6], for a kernel that calls `fill_words` itself."""
        keys = b"".join([self._seeds.key(number, *self._stream) for number in self._seeds.numbers])
        state = np.zeros((*self.lead, 6), np.uint64)
        state[..., :3] = np.frombuffer(keys, "<u8").reshape(*self.lead, 3)
        return state

    def words(self, *shape: int) -> np.ndarray:
        words = np.empty((*self.lead, math.prod(shape)), np.uint32)
        _words(self.lead, self.state, words)
        return words.reshape(self.lead + shape)

    def uniform(self, *shape: int) -> np.ndarray:
        """Uniform, strictly between 0 and 1."""
        return uniform(self.words(*shape))

    def complex_normal(self, *shape: int) -> np.ndarray:
        """Circular Gaussian of unit power, in single precision."""
        return gaussian(self.words(*shape))

    def normal(self, *shape: int) -> np.ndarray:
        """Standard normal."""
        return self.complex_normal(*shape).real.astype(float) * math.sqrt(2)


@formula
def fill_words(state: np.ndarray, words: np.ndarray) -> None:
    """The next words of one episode's stream: [6], [n].

    The state is SFC64's three numbers and its counter (0 until it is warmed up), then a spare half, and 1 if it is one.
    """
    one, low, half = np.uint64(1), np.uint64(0xFFFFFFFF), np.uint64(32)
    core = state[0], state[1], state[2], state[3]
    if core[3] == 0:
        core = state[0], state[1], state[2], one
        for _ in range(12):
            core = _sfc64(core)[1]
    if state[5] and len(words):
        words[0], state[5], words = state[4], 0, words[1:]
    for pair in range(len(words) // 2):
        output, core = _sfc64(core)
        words[2 * pair], words[2 * pair + 1] = output & low, output >> half
    if len(words) % 2:
        output, core = _sfc64(core)
        words[-1], state[4], state[5] = output & low, output >> half, 1
    state[0], state[1], state[2], state[3] = core


@formula
def _sfc64(core: tuple) -> tuple:
    """One output of Doty-Humphrey's Small Fast Chaotic generator, and its next state."""
    a, b, c, counter = core
    output = a + b + counter
    rotated = (c << np.uint64(24)) | (c >> np.uint64(40))
    return output, (b ^ (b >> np.uint64(11)), c + (c << np.uint64(3)), rotated + output, counter + np.uint64(1))


@kernel
def _words(state: np.ndarray, words: np.ndarray, /) -> None:
    fill_words(state, words)


@formula
def turn(words: Array) -> Array:
    """A unit complex number from the low 10 bits of each word. A table is several times faster than sine and cosine."""
    return _TURNS[words & (2**_ANGLE_BITS - 1)]


@formula
def uniform(words: Array) -> Array:
    return (words + 0.5) * 2.0**-32


def gaussian(words: np.ndarray) -> np.ndarray:
    """Circular, of unit power, in single precision: a Rayleigh length from the 22 high bits, at one of 1,024 angles."""
    flat = words.reshape(-1)
    logs, values = np.empty(len(flat), np.float32), np.empty(len(flat), np.complex64)
    _high_bits((), flat, logs)
    np.log(logs, out=logs)  # NumPy's is vectorised, and a kernel's is not
    _rayleigh((), flat, logs, values)
    return values.reshape(words.shape)


@kernel
def _high_bits(words: np.ndarray, shares: np.ndarray, /) -> None:
    for index in range(len(words)):
        shares[index] = (np.float32(words[index] >> _ANGLE_BITS) + np.float32(0.5)) * np.float32(2.0**-22)


@kernel
def _rayleigh(words: np.ndarray, logs: np.ndarray, values: np.ndarray, /) -> None:
    for index in range(len(words)):
        values[index] = scaled(turn(words[index]), np.sqrt(-logs[index]))

"""How the scattered part of a link is correlated across an array, and how a user's own model makes it fade."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from netsim.physics.arrays import cis
from netsim.scenario.base import Section, key
from netsim.scenario.draws import Draws

_TAILS = 5.0  # standard deviations, over which a Gaussian spread of angles is summed


@dataclass(frozen=True)
class Aperture:
    """The P antennas of a station, or the elements of a surface."""

    offsets: np.ndarray  #: [P, 3], from its centre, in wavelengths
    places: np.ndarray  #: [P, 2]: each one's row and column


class Correlation:
    """A correlation model needs only `matrix`. It keeps no state, since all episodes share it."""

    directional: ClassVar[bool] = True  #: False: `towards` is not read, so the matrix is worked out once

    def matrix(self, array: Aperture, towards: np.ndarray) -> np.ndarray:
        """E[h h^H], [..., P, P] with ones on the diagonal, for links that leave along the unit vectors [..., 3]."""
        raise NotImplementedError


class ExponentialCorrelation(Section, Correlation):
    """It falls by `coefficient` with each step along a row or a column."""

    model: Literal["exponential"] = "exponential"
    coefficient: float = key("between neighbours", ge=0, le=1)
    directional: ClassVar[bool] = False

    def matrix(self, array: Aperture, towards: np.ndarray) -> np.ndarray:
        return self.coefficient ** abs(array.places[:, None] - array.places).sum(-1)


class LocalScattering(Section, Correlation):
    """Waves leave in a Gaussian spread of bearings round that of the link's other end."""

    model: Literal["local-scattering"] = "local-scattering"
    spread_deg: float = key("the standard deviation of the bearing", 10.0, gt=0, le=180)

    def matrix(self, array: Aperture, towards: np.ndarray) -> np.ndarray:
        waves = self.waves(array, towards)
        return waves @ waves.conj().mT

    def waves(self, array: Aperture, towards: np.ndarray, real: Any = float) -> np.ndarray:
        """[..., P, wave]: each wave's amplitude at each port, in the precision of `real`."""
        spread_rad, width = math.radians(self.spread_deg), 2 * np.linalg.norm(array.offsets, axis=-1).max()
        # Enough waves that the phase across the array moves by under half a turn from one to the next.
        deviation = np.linspace(-_TAILS, _TAILS, 21 + math.ceil(4 * _TAILS * spread_rad * (width + 1)))
        share = np.exp(-(deviation**2) / 2)
        flat = (towards[..., :1] + 1j * towards[..., 1:2]) * np.exp(1j * spread_rad * deviation)
        directions = np.stack([flat.real, flat.imag, np.broadcast_to(towards[..., 2:], flat.shape)], -2)
        return cis((2 * math.pi * array.offsets @ directions).astype(real)) * np.sqrt(share / share.sum(), dtype=real)


class Sinc(Section, Correlation):
    """sinc(2 distance / wavelength), as when waves come evenly from every direction in front."""

    model: Literal["sinc"] = "sinc"
    directional: ClassVar[bool] = False

    def matrix(self, array: Aperture, towards: np.ndarray) -> np.ndarray:
        return np.sinc(2 * np.linalg.norm(array.offsets[:, None] - array.offsets, axis=-1))


@dataclass(frozen=True)
class FadingLinks:
    """The links of one class from one station or surface."""

    shape: tuple[int, int, int]  #: receivers, taps, and the sender's antennas or elements
    slot_s: float  #: the length of a slot
    draws: Draws  #: its random stream: `uniform`, `normal` and `complex_normal`


class Fading:
    """A fading model needs only `gains`."""

    def gains(self, links: FadingLinks) -> Iterator[np.ndarray]:
        """Yield complex amplitudes of unit mean power, `[..., *links.shape]`, for slots 0, 1, ... without end."""
        raise NotImplementedError

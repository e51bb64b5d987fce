"""From SINR to rate."""

import math
from typing import Literal, Self

from pydantic import model_validator

from netsim.physics.arrays import Array
from netsim.physics.signal import SHANNON, link_efficiency, spectral_efficiency
from netsim.scenario.base import Decibels, Section, key


class LinkModel:
    """A link model needs only `spectral_efficiency`. It keeps no state, since all episodes share it."""

    def spectral_efficiency(self, sinr: Array) -> Array:
        """In bit/s/Hz, entry by entry, from linear SINRs. It must be 0 where the SINR is."""
        raise NotImplementedError


class Shannon(Section, LinkModel):
    """log2(1 + SINR / gap), between an outage threshold and a cap."""

    model: Literal["shannon"] = "shannon"
    gap_db: float = key("how far coding falls short of capacity", 0.0, ge=0, le=100)
    min_sinr_db: Decibels | None = key("below it nothing gets through", None)
    max_sinr_db: Decibels | None = key("above it the rate grows no further", None)
    sic: bool = key("a user decodes and cancels its station's layers for weaker users, where it can", False)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if None not in (self.min_sinr_db, self.max_sinr_db) and self.constants()[1] > self.constants()[2]:
            raise ValueError("min_sinr_db is above max_sinr_db")
        return self

    def constants(self) -> tuple[float, float, float]:
        """As `link_efficiency` takes them."""
        lowest = 0.0 if self.min_sinr_db is None else 10 ** (self.min_sinr_db / 10)
        return 10 ** (self.gap_db / 10), lowest, math.inf if self.max_sinr_db is None else 10 ** (self.max_sinr_db / 10)

    def spectral_efficiency(self, sinr: Array) -> Array:
        constants = self.constants()
        return spectral_efficiency(sinr) if constants == SHANNON else link_efficiency(sinr, constants)

"""The channel that a controller expects, and bounds on how far the true one may be from it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from netsim import InputError
from netsim.network import Channel
from netsim.physics.arrays import TINY, Array, abs2, at_least, at_most, dot, like, norm2, root, where

RISK = 0.004  # the default chance that one transmission passes its bound
STEEPEST = 2.0  # amplitude falls no faster than distance to this power


def checked_risk(risk: float) -> float:
    if not 0 < risk < 1:
        raise InputError(f"risk must be between 0 and 1, not {risk}")
    return risk


@dataclass(frozen=True)
class Uncertainty:
    """How far the channel may be from the forecast."""

    los: Channel
    spread: Array  # [..., S, U]: a bound on the unknown amplitude, for a beam of unit power
    phase_rad: Array  # [..., U]: how far the line of sight may have turned against the scattering
    growth: Array  # [..., S, U]: the factor by which the amplitude may have grown or shrunk


@dataclass(frozen=True)
class ChannelForecast:
    """The expected channel under one surface setting. With fresh and exact reports, it is the reported one."""

    channel: Channel
    coefficients: Array | None  # as applied; None where the surfaces' state is not known
    uncertainty: Uncertainty | None

    @cached_property
    def mean(self) -> Array:
        """[..., S, U, D, A]"""
        return self.channel.effective(self.coefficients)

    @cached_property
    def _los(self) -> Array:
        assert self.uncertainty is not None
        return self.uncertainty.los.effective(self.coefficients)

    @cached_property
    def expected(self) -> Array:
        """[..., S, U, D, A]: a channel to aim at, which is the mean with the power of the unknown part added.

        Where nothing is known of its direction, any will do, and users get different ones.
        """
        if self.uncertainty is None:
            return self.mean
        propagation = self.channel.propagation
        exists = propagation.port_mask[: propagation.station_ports].reshape(propagation.stations, 1, 1, -1)
        turns = (
            np.arange(self.mean.shape[-3])[:, None, None]
            * np.arange(propagation.antennas)
            / exists.sum(-1, keepdims=True)
        )
        anywhere = like((np.exp(2j * np.pi * turns) * exists).astype(propagation.complex), self.mean)
        known = norm2(self.mean)
        unknown = (self.uncertainty.spread**2 / -math.log(RISK))[..., None]
        aim = where((known > 1e-6 * unknown)[..., None], self.mean, anywhere)
        return aim * root((known + unknown) / at_least(norm2(aim), TINY))[..., None]

    def to_avoid(self) -> Array:
        """[..., S, U, D, A]: the direction to null. Scattering counts only while its phase is known."""
        if self.uncertainty is None:
            return self.mean
        known = 1 / (1 + self.uncertainty.phase_rad**2)
        return self._los + known[..., None, :, None, None] * (self.mean - self._los)

    def received_w(self, stations: Array, users: Array, beams: Array, most: bool = True) -> Array:
        """An upper or lower bound on what `users` get from these beams: [..., X, D, L, A] -> [..., X, L, Y, D]."""
        beams = beams.swapaxes(-2, -3)[..., :, :, None, :, :]

        def picked(channels: Array) -> Array:
            return channels[..., stations, :, :, :][..., :, None, users, :, :]

        mean = dot(picked(self.mean), beams)
        if self.uncertainty is None:
            return abs2(mean)
        los = dot(picked(self._los), beams)
        spread, growth = (
            x[..., stations, :][..., :, None, users, None] for x in (self.uncertainty.spread, self.uncertainty.growth)
        )
        turned = self.uncertainty.phase_rad[..., None, None, users, None] * abs(los)
        return _bounded(abs(mean), abs(los), abs(mean - los), turned, spread * root(norm2(beams)), growth, most)

    def gain(self, most: bool) -> Array:
        """[..., S, U, D]: a bound on the power gain of a beam matched to the forecast, and so of any beam."""
        if self.uncertainty is None:
            return norm2(self.mean)
        mean, los, scatter = (root(norm2(x)) for x in (self.mean, self._los, self.mean - self._los))
        turned = self.uncertainty.phase_rad[..., None, :, None] * los
        return _bounded(
            mean, los, scatter, turned, self.uncertainty.spread[..., None], self.uncertainty.growth[..., None], most
        )


def _bounded(mean: Array, los: Array, scatter: Array, turned: Array, spread: Array, growth: Array, most: bool) -> Array:
    if most:
        return ((at_most(mean + turned, los + scatter) + spread) * growth) ** 2
    return (at_least(at_least(mean - turned, abs(los - scatter)) - spread, 0.0) / growth) ** 2

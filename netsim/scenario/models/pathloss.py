"""Path-loss models."""

import math
from dataclasses import dataclass
from typing import Literal

from netsim.physics import pathloss
from netsim.physics.arrays import Array, at_most, namespace, root
from netsim.physics.units import to_db
from netsim.scenario.base import Block, Decibels, Positive, key


@dataclass(frozen=True)
class LinkGeometry:
    """Arrays that broadcast to [..., receiver, transmitter], on the run's back end."""

    distance_m: Array
    transmitter_height_m: Array
    receiver_height_m: Array
    los_draw: Array  # uniform on 0..1 and correlated over distance; compare it with a probability
    carrier_hz: float

    @property
    def ground_m(self) -> Array:
        return root(self.distance_m**2 - (self.transmitter_height_m - self.receiver_height_m) ** 2)

    @property
    def elevation_deg(self) -> Array:
        sine = at_most(abs(self.transmitter_height_m - self.receiver_height_m) / self.distance_m, 1 - 1e-12)
        return namespace(sine).asin(sine) * (180 / math.pi)


class PathLoss:
    """A path-loss model needs only `loss_db`."""

    def loss_db(self, link: LinkGeometry) -> Array:
        raise NotImplementedError

    def line_of_sight(self, link: LinkGeometry) -> Array | None:
        """Which links keep their Rician factor; None for all of them."""
        return None

    def shadowing_db(self, link: LinkGeometry) -> Array | None:
        """The model's own standard deviation, which applies where the scenario gives none."""
        return None


class LogDistance(Block, PathLoss):
    """A loss at a reference distance, then 10 x exponent dB for each tenfold distance."""

    model: Literal["log-distance"] = "log-distance"
    exponent: float = key("0 gives the same loss everywhere", 2.0, ge=0, le=10)
    reference_m: Positive = key("the reference distance", 1.0)
    reference_loss_db: Decibels | None = key("the loss there; free space if absent", None)

    def at_metre_db(self, carrier_hz: float) -> float:
        at_reference_db = self.reference_loss_db
        if at_reference_db is None:
            at_reference_db = float(pathloss.free_space_db(self.reference_m, carrier_hz))
        return at_reference_db - 10 * self.exponent * math.log10(self.reference_m)

    def loss_db(self, link: LinkGeometry) -> Array:
        return self.at_metre_db(link.carrier_hz) + self.exponent * to_db(link.distance_m)


class _TwoStates(Block, PathLoss):
    state: Literal["random", "mean", "los", "nlos"] = key(
        "whether a link has a line of sight: drawn, averaged in dB, always or never", "random"
    )

    def los_probability(self, link: LinkGeometry) -> Array:
        raise NotImplementedError

    def _los_weight(self, link: LinkGeometry) -> Array:
        zero = 0 * link.distance_m
        if self.state in ("los", "nlos"):
            return zero + (self.state == "los")
        return (
            self.los_probability(link) if self.state == "mean" else zero + (link.los_draw < self.los_probability(link))
        )

    def _mixed(self, link: LinkGeometry, with_los: Array, without: Array) -> Array:
        return without + self._los_weight(link) * (with_los - without)

    def line_of_sight(self, link: LinkGeometry) -> Array | None:
        return None if self.state == "mean" else self._los_weight(link) > 0


class Tr38901(_TwoStates):
    """3GPP TR 38.901 urban macro, for users below 13 m, with its own shadowing."""

    model: Literal["uma"] = "uma"

    def los_probability(self, link: LinkGeometry) -> Array:
        return pathloss.tr38901_los_probability(link.ground_m, self.model == "uma")

    def loss_db(self, link: LinkGeometry) -> Array:
        heights_m = link.transmitter_height_m, link.receiver_height_m
        losses_db = pathloss.tr38901_db(
            link.distance_m, link.ground_m, *heights_m, link.carrier_hz, self.model == "uma"
        )
        return self._mixed(link, *losses_db)

    def shadowing_db(self, link: LinkGeometry) -> Array:
        return self._mixed(link, 4.0, 6.0 if self.model == "uma" else 7.82)


class StreetCanyon(Tr38901):
    """3GPP TR 38.901 urban micro (street canyon), for users below 13 m, with its own shadowing."""

    model: Literal["umi"] = "umi"  # type: ignore[assignment]


class AlHourani(_TwoStates):
    """Free space plus an excess loss, with a line of sight that is likelier at high elevation."""

    model: Literal["al-hourani"] = "al-hourani"
    environment: Literal["suburban", "urban", "dense-urban", "high-rise"] = key("the kind of city", "urban")
    state: Literal["random", "mean", "los", "nlos"] = key(_TwoStates.model_fields["state"].description or "", "mean")

    def los_probability(self, link: LinkGeometry) -> Array:
        return pathloss.al_hourani_los_probability(link.elevation_deg, self.environment)

    def loss_db(self, link: LinkGeometry) -> Array:
        excess_db = self._mixed(link, *pathloss.AL_HOURANI[self.environment][2:])
        return pathloss.free_space_db(link.distance_m, link.carrier_hz) + excess_db

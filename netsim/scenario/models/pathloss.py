"""Path-loss models."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from netsim.compiled import formula
from netsim.physics import pathloss
from netsim.physics.arrays import Array
from netsim.scenario.base import Decibels, Positive, Section, key

_LOG_DISTANCE, _UMA, _UMI, _AL_HOURANI = range(4)


@dataclass(frozen=True)
class LinkGeometry:
    """Arrays that broadcast to [..., receiver, transmitter], on the run's back end."""

    distance_m: Array  #: between the two ends, heights included
    transmitter_height_m: Array  #: above the ground
    receiver_height_m: Array  #: above the ground
    los_draw: Array  #: uniform on 0..1 and correlated over distance; compare it with a probability
    carrier_hz: float  #: the band's centre frequency

    @property
    def ground_m(self) -> Array:
        """The distance along the ground."""
        return pathloss.ground_distance_m(self.distance_m, self.transmitter_height_m - self.receiver_height_m)

    @property
    def elevation_deg(self) -> Array:
        """The angle of the link above the horizontal."""
        return pathloss.elevation_deg(self.distance_m, self.transmitter_height_m - self.receiver_height_m)


class PathLoss:
    """A path-loss model needs only `loss_db`."""

    decorrelation_m: ClassVar[tuple[float, float]] = (50.0, 50.0)  #: of shadowing, with a line of sight and without

    def loss_db(self, link: LinkGeometry) -> Array:
        """The loss of each link, shaped like `link.distance_m`."""
        raise NotImplementedError

    def line_of_sight(self, link: LinkGeometry) -> Array | None:
        """Which links have one; the others are Rayleigh. None for all of them."""
        return None

    def shadowing_db(self, link: LinkGeometry) -> Array | None:
        """The model's own standard deviation, which applies where the scenario gives none."""
        return None


class BuiltInPathLoss(Section, PathLoss):
    def constants(self, carrier_hz: float) -> tuple[float, ...]:
        """Its kind, its state and four numbers of its own, as `built_in_loss` takes them."""
        raise NotImplementedError

    def terms(self, link: LinkGeometry) -> tuple[Array, Array, Array]:
        heights_m = link.transmitter_height_m, link.receiver_height_m
        return built_in_loss(
            self.constants(link.carrier_hz), link.distance_m, *heights_m, link.los_draw, link.carrier_hz
        )

    def loss_db(self, link: LinkGeometry) -> Array:
        return self.terms(link)[0]


@formula
def built_in_loss(
    model: Any, distance_m: Array, transmitter_m: Array, receiver_m: Array, los_draw: Array, carrier_hz: float
) -> tuple[Array, Array, Array]:
    """The loss, the model's own spread of shadowing, and whether the line of sight is blocked, given two heights."""
    kind, state, own = model[0], model[1], (model[2], model[3], model[4], model[5])
    if kind == _LOG_DISTANCE:
        return pathloss.log_distance_db(distance_m, own[0], own[1]), 0.0, False
    if kind == _AL_HOURANI:
        link = pathloss.al_hourani(distance_m, transmitter_m - receiver_m, carrier_hz, own)
    else:
        link = pathloss.urban_3gpp(distance_m, transmitter_m, receiver_m, carrier_hz, kind == _UMA)
    return pathloss.in_state(link, state, los_draw)


class LogDistance(BuiltInPathLoss):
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

    def constants(self, carrier_hz: float) -> tuple[float, ...]:
        return _LOG_DISTANCE, 0, self.at_metre_db(carrier_hz), self.exponent, 0, 0


class _TwoStates(BuiltInPathLoss):
    state: Literal["random", "mean", "los", "nlos"] = key(
        "whether a link has a line of sight: drawn, averaged in dB, always or never", "random"
    )

    def line_of_sight(self, link: LinkGeometry) -> Array:
        return ~self.terms(link)[2]


class Tr38901(_TwoStates):
    """3GPP urban macro, from a mast: TR 38.901, or TR 36.777 above 22.5 m. It has its own shadowing."""

    model: Literal["uma"] = "uma"
    decorrelation_m: ClassVar[tuple[float, float]] = (37.0, 50.0)

    def constants(self, carrier_hz: float) -> tuple[float, ...]:
        return _UMA if self.model == "uma" else _UMI, pathloss.STATES.index(self.state), 0, 0, 0, 0

    def shadowing_db(self, link: LinkGeometry) -> Array:
        return self.terms(link)[1]


class StreetCanyon(Tr38901):
    """3GPP urban micro (street canyon), from a mast: TR 38.901, or TR 36.777 above 22.5 m. It has its own shadowing."""

    model: Literal["umi"] = "umi"  # type: ignore[assignment]
    decorrelation_m: ClassVar[tuple[float, float]] = (10.0, 13.0)


class AlHourani(_TwoStates):
    """Free space plus an excess loss, with a line of sight that is likelier at high elevation."""

    model: Literal["al-hourani"] = "al-hourani"
    environment: Literal["suburban", "urban", "dense-urban", "high-rise"] = key("the kind of city", "urban")
    state: Literal["random", "mean", "los", "nlos"] = key(_TwoStates.model_fields["state"].description or "", "mean")

    def constants(self, carrier_hz: float) -> tuple[float, ...]:
        return _AL_HOURANI, pathloss.STATES.index(self.state), *pathloss.AL_HOURANI[self.environment]

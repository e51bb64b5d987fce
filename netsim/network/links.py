"""Large-scale gain on a grid of links, each with its own class."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from netsim.compiled import kernel
from netsim.errors import InputError
from netsim.network.own_models import attempt, checked
from netsim.physics.arrays import Array, at_least, like, where
from netsim.physics.units import from_db
from netsim.scenario.base import OwnModel
from netsim.scenario.channels import LinkClass
from netsim.scenario.models.pathloss import BuiltInPathLoss, LinkGeometry, LogDistance, PathLoss, built_in_loss

FADINGS = ("none", "fixed", "redrawn", "jakes")
_WIDEST_SHADOWING_DB = 8.0  # of the built-in models
_SIGHT_DECORRELATION_M = 50.0  # TR 38.901, table 7.6.3.1-2


class Gains(NamedTuple):
    """Arrays that broadcast to [..., X, Y]."""

    gain: Array  # the mean power gain
    los_share: Array  # the line of sight's share of it
    blocked: Array  # whether the path-loss model gives the link no line of sight


def _defines(model: Any, method: str) -> bool:
    return getattr(type(model), method, None) not in (None, getattr(PathLoss, method))


def _fading(link: LinkClass, model: Any) -> str:
    can_block = _defines(model, "line_of_sight") and getattr(model, "state", "") not in ("los", "mean")
    if isinstance(link.fading, OwnModel):
        return "redrawn"  # which is what the guards must assume of it
    return link.fading or ("redrawn" if can_block else "none")


class LinkGrid:
    """Links between X receivers and Y transmitters. `kind` [X, Y] indexes `classes` and their path-loss `models`."""

    def __init__(
        self, classes: list[LinkClass], models: list[Any], kind: np.ndarray, antenna_db: np.ndarray, carrier_hz: float
    ) -> None:
        self.classes, self.kind, self._carrier_hz = classes, kind, carrier_hz
        self.own_fading: dict[int, Any] = {}  # by class, the user's fading models

        def each(values: list) -> np.ndarray:
            return np.array(values)[kind]

        pairs = list(zip(classes, models, strict=True))
        self.fading = each([FADINGS.index(_fading(link, model)) for link, model in pairs])
        # Of Jakes fading in time; -1 where a link has none, or fades as its ends move.
        self.doppler_hz = each(
            [-1.0 if one.doppler_hz is None or one.fading != "jakes" else one.doppler_hz for one in classes]
        )
        self.min_distance_m = each([link.min_distance_m for link in classes])
        self.fixed_gain_db = antenna_db - each([link.extra_loss_db for link in classes])
        self._los_share = each([link.profile()[2] for link in classes])
        self._shadowing_db = each([link.shadowing_db or 0.0 for link in classes])
        self._own_shadowing = each([link.shadowing_db is None and _defines(one, "shadowing_db") for link, one in pairs])
        self.random = bool(self._shadowing_db.any()) or any(
            _defines(model, method) for model in models for method in ("line_of_sight", "shadowing_db")
        )
        # Movement over which the line of sight changes, and the shadowing with and without one.
        own_m = [getattr(model, "decorrelation_m", PathLoss.decorrelation_m) for model in models]
        self.sight_decorrelation_m, self.los_decorrelation_m, self.nlos_decorrelation_m = (
            each([link.decorrelation_m or default_m for link, default_m in zip(classes, defaults_m, strict=True)])
            for defaults_m in ([_SIGHT_DECORRELATION_M] * len(classes), *zip(*own_m, strict=True))
        )
        # For margins: the widest spread, and the shortest distance, that a link may have.
        self.typical_shadowing_db = np.where(self._own_shadowing, _WIDEST_SHADOWING_DB, self._shadowing_db)
        self.decorrelation_m = np.minimum(self.los_decorrelation_m, self.nlos_decorrelation_m)

        distinct = [model for index, model in enumerate(models) if model not in models[:index]]
        self._models = [(model, each([other == model for other in models])) for model in distinct]
        self._power_law = self._constants = None
        if all(type(model) is LogDistance for model in models):
            at_metre_db = each([model.at_metre_db(carrier_hz) for model in models])
            self._power_law = from_db(self.fixed_gain_db - at_metre_db), -each([model.exponent for model in models])
        elif all(isinstance(model, BuiltInPathLoss) for model in models):
            self._constants = np.array([model.constants(carrier_hz) for model in models], float)

    def gain(
        self,
        receivers_m: Array,
        transmitters_m: Array,
        distance_m: Array,
        shadow: Array | None,
        los_draw: Array,
        compiled: bool = False,
    ) -> Gains:
        """[..., X, 3], [..., 1 or X, Y, 3], then [..., X, Y] each, with `shadow` standard normal.

        `compiled` is for NumPy arrays that all have the same leading axes.
        """
        distance_m = at_least(distance_m, like(self.min_distance_m, distance_m))
        share, spread_db = like(self._los_share, distance_m), like(self._shadowing_db, distance_m)
        if self._power_law is not None:
            gain = like(self._power_law[0], distance_m) * distance_m ** like(self._power_law[1], distance_m)
            return Gains(gain if shadow is None else gain * from_db(spread_db * shadow), share, False)
        link = LinkGeometry(distance_m, transmitters_m[..., 2], receivers_m[..., None, 2], los_draw, self._carrier_hz)
        loss_db, own_db, blocked = (
            self._in_one_loop(link) if compiled and self._constants is not None else self._ask(link)
        )
        gain_db = like(self.fixed_gain_db, distance_m) - loss_db
        if shadow is not None:
            gain_db = gain_db + where(like(self._own_shadowing, distance_m), own_db, spread_db) * shadow
        return Gains(from_db(gain_db), where(blocked & like(self.fading > 0, distance_m), 0.0, share), blocked)

    def _ask(self, link: LinkGeometry) -> tuple[Array, Array, Array]:
        """Each link's loss, its model's own shadowing, and whether it is blocked."""
        loss_db = own_db = 0 * link.distance_m
        blocked = loss_db > 0
        for model, links in self._models:
            applies = like(links, loss_db)
            loss_db = where(applies, checked(model, partial(model.loss_db, link), loss_db.shape), loss_db)
            if (
                _defines(model, "line_of_sight")
                and (seen := attempt(model, partial(model.line_of_sight, link))) is not None
            ):
                blocked = blocked | applies & ~seen
            if (
                _defines(model, "shadowing_db")
                and (spread_db := attempt(model, partial(model.shadowing_db, link))) is not None
            ):
                own_db = where(applies, spread_db, own_db)
        return loss_db, own_db, blocked

    def _in_one_loop(self, link: LinkGeometry) -> tuple[Array, Array, Array]:
        """As `_ask`, where every model is built in."""
        shape = link.distance_m.shape
        given = np.empty((*shape[:-2], 4, *shape[-2:]))
        for row, values in enumerate(
            (link.distance_m, link.transmitter_height_m, link.receiver_height_m, link.los_draw)
        ):
            given[..., row, :, :] = values
        terms = np.empty(shape), np.empty(shape), np.empty(shape, bool)
        _built_in_losses(shape[:-2], given, *terms, self.kind, self._constants, self._carrier_hz)
        return terms


class UnusedLinkGrid(LinkGrid):
    """Where channels come from a file, so that nothing plans with a model that does not hold."""

    def gain(self, *_: Any, **__: Any) -> Gains:
        raise InputError("it plans with the path-loss model, but these channels come from a file; try greedy or wmmse")


@kernel
def _built_in_losses(
    given: np.ndarray,
    loss_db: np.ndarray,
    shadowing_db: np.ndarray,
    blocked: np.ndarray,
    /,
    kind: np.ndarray,
    constants: np.ndarray,
    carrier_hz: float,
) -> None:
    """`given` [4, X, Y] holds each link's distance, the heights of its two ends, and its draw for a line of sight."""
    for x in range(kind.shape[0]):
        for y in range(kind.shape[1]):
            loss_db[x, y], shadowing_db[x, y], blocked[x, y] = built_in_loss(
                constants[kind[x, y]], given[0, x, y], given[1, x, y], given[2, x, y], given[3, x, y], carrier_hz
            )

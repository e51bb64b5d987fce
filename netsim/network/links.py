"""Large-scale gain on a grid of links, each with its own class."""

from functools import partial
from typing import Any

import numpy as np

from netsim.network.own_models import attempt, checked
from netsim.physics.arrays import Array, at_least, like, namespace
from netsim.physics.units import from_db
from netsim.scenario.channels import LinkClass
from netsim.scenario.models.pathloss import LinkGeometry, LogDistance, PathLoss

FADINGS = ("none", "fixed", "redrawn", "jakes")


def _los_share(link: LinkClass) -> float:
    if link.fading == "none":
        return 1.0
    return link.taps.table()[2] if link.rician_k_db is None else 1 / (1 + 10 ** (-link.rician_k_db / 10))


class LinkGrid:
    """Links between X receivers and Y transmitters. `kind` [X, Y] indexes `classes` and their path-loss `models`."""

    def __init__(
        self, classes: list[LinkClass], models: list[Any], kind: np.ndarray, antenna_db: np.ndarray, carrier_hz: float
    ) -> None:
        self.classes, self.kind, self._carrier_hz = classes, kind, carrier_hz

        def each(values: list) -> np.ndarray:
            return np.array(values)[kind]

        self.fading = each([FADINGS.index(link.fading) for link in classes])
        self.min_distance_m = each([link.min_distance_m for link in classes])
        self.decorrelation_m = each([link.decorrelation_m for link in classes])
        self.fixed_gain_db = antenna_db - each([link.extra_loss_db for link in classes])
        self._los_share = each([_los_share(link) for link in classes])
        self._shadowing_db = each([link.shadowing_db or 0.0 for link in classes])
        self._own_shadowing = each([link.shadowing_db is None for link in classes])
        # For margins: the scenario's spread, or else the widest that a model brings of its own.
        brings = [
            getattr(type(model), "shadowing_db", PathLoss.shadowing_db) is not PathLoss.shadowing_db for model in models
        ]
        self.typical_shadowing_db = np.where(each(brings) & self._own_shadowing, 7.82, self._shadowing_db)
        distinct = [model for index, model in enumerate(models) if model not in models[:index]]
        self._models = [(model, each([other == model for other in models])) for model in distinct]
        self._power_law = None  # the common case takes three operations for the whole grid
        if all(type(model) is LogDistance for model in models):
            at_metre_db = each([model.at_metre_db(carrier_hz) for model in models])
            self._power_law = from_db(self.fixed_gain_db - at_metre_db), -each([model.exponent for model in models])
        self.random = bool(self._shadowing_db.any()) or any(
            getattr(type(model), method, default) is not default
            for model in distinct
            for method, default in (("line_of_sight", PathLoss.line_of_sight), ("shadowing_db", PathLoss.shadowing_db))
        )

    def gain(
        self, receivers_m: Array, transmitters_m: Array, distance_m: Array, shadow: Array | None, los_draw: Array
    ) -> tuple[Array, Array]:
        """Mean power gain and the line of sight's share of it.

        [..., X, 3], [..., 1 or X, Y, 3], then [..., X, Y] each, with `shadow` standard normal -> [..., X, Y] each
        """
        xp = namespace(distance_m)
        distance_m = at_least(distance_m, like(self.min_distance_m, distance_m))
        share, spread_db = like(self._los_share, distance_m), like(self._shadowing_db, distance_m)
        if self._power_law is not None:
            gain = like(self._power_law[0], distance_m) * distance_m ** like(self._power_law[1], distance_m)
            return gain if shadow is None else gain * from_db(spread_db * shadow), share
        heights_m = transmitters_m[..., 2], receivers_m[..., :, None, 2]
        link = LinkGeometry(distance_m, *heights_m, los_draw, self._carrier_hz)
        loss_db = None
        for model, applies in self._models:
            model_db = checked(model, partial(model.loss_db, link), distance_m.shape)
            loss_db = model_db if loss_db is None else xp.where(like(applies, model_db), model_db, loss_db)
            if not self.random:
                continue
            in_sight = attempt(model, partial(model.line_of_sight, link)) if hasattr(model, "line_of_sight") else None
            if in_sight is not None:
                share = xp.where(like(applies & (self.fading > 0), share) & ~in_sight, 0.0, share)
            own_db = attempt(model, partial(model.shadowing_db, link)) if hasattr(model, "shadowing_db") else None
            if own_db is not None:
                spread_db = xp.where(like(applies & self._own_shadowing, share), own_db, spread_db)
        gain_db = like(self.fixed_gain_db, distance_m) - loss_db
        return from_db(gain_db if shadow is None else gain_db + spread_db * shadow), share

"""The surfaces as NumPy arrays, and what their hardware makes of a command.

A surface has a *port* for each coefficient. One with two sides has two for each element: first all that reflect, and
then, at the same places, all that pass a wave through.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from netsim.compiled import kernel
from netsim.errors import InputError, RunError
from netsim.network.layout import Named, carriers
from netsim.network.own_models import OwnModels, attempt, checked, is_built_in
from netsim.physics import surface
from netsim.physics.arrays import ROUNDING, Array, cast, copied, is_numpy, join, like, root, stack, to_numpy
from netsim.physics.units import dbm_to_w
from netsim.scenario import Scenario
from netsim.scenario.models.surface import Passive, SurfaceModel


class Surfaces(Named):
    """Arrays of shape [R], unless noted. N counts ports, padded to the most that any surface has."""

    def __init__(self, scenario: Scenario, own: OwnModels) -> None:
        self.names, specs, spectrum = list(scenario.surfaces), list(scenario.surfaces.values()), scenario.spectrum
        thermal_w = dbm_to_w(spectrum.noise_dbm_per_hz) * spectrum.subchannel_hz
        self.models = [_model(scenario, name, own, thermal_w) for name in self.names]
        self.elements = np.array([math.prod(spec.grid) for spec in specs], int)
        self.sides = np.array([model.sides for model in self.models], int)
        self.uav = carriers(scenario, specs)
        self.power_w = self.elements * np.array([spec.element_power_w for spec in specs])  # drawn all the time

        ports, count = self.elements * self.sides, self.elements[:, None]
        port = np.arange(ports.max(initial=0))
        self.element_mask = port < ports[:, None]  # [R, N]: which ports exist
        self.backward = self.element_mask & (port >= count)  # [R, N]: which face users behind the surface
        self.element_of_port = port - count * self.backward  # [R, N]

        self.noise_w = np.array([model.noise_w(thermal_w) for model in self.models], float)  # an element, a subchannel
        self.max_power_w = np.array([model.max_power_w for model in self.models], float)
        self.max_gain = np.array([model.max_gain for model in self.models], float)
        self.active = (self.max_gain > 1) | (self.noise_w > 0) | (self.max_power_w < np.inf)
        self.any_active, self.any_two_sided = bool(self.active.any()), bool((self.sides > 1).any())
        self.plain = not (self.any_active or self.any_two_sided)
        self.metered = self.any_active or not all(map(is_built_in, self.models))  # whether consumption can change
        self._constants = [
            (float(one.phase_bits or 0), *(dict(one.amplitude).values() if one.amplitude else (1.0, 1.0, 0.0)))
            for one in specs
        ]

    def require_plain(self, who: str) -> None:
        """For a controller that chooses nothing but the phases of surfaces."""
        for index in np.flatnonzero(self.active | (self.sides > 1))[:1]:
            more = "amplifies" if self.active[index] else "has two sides"
            raise InputError(
                f"{who} plans only for passive surfaces that reflect, but {self.names[index]} {more}; "
                "use greedy or wmmse"
            )

    def applied(self, index: int, coefficients: Array) -> tuple[Array, Array]:
        """What one surface makes of a command, [..., N] -> [..., N], and whether it had to cut any of it."""
        hardware, count, model = self._constants[index], int(self.elements[index]), self.models[index]
        if type(model) is Passive and is_numpy(coefficients):
            applied = coefficients.astype(np.promote_types(coefficients.dtype, np.complex64), "C")
            return applied, _realise(applied.shape[:-1], applied, hardware, count)
        asked = self.by_side(index, coefficients + 0j)
        allowed = _asked(model, model.within_limits, asked)
        plain = to_numpy(asked)
        cut = (abs(to_numpy(allowed) - plain) > ROUNDING / 2 * np.maximum(abs(plain), 1)).any((-2, -1))
        applied = _asked(model, model.response, surface.as_built(allowed, hardware))
        return self.as_ports(applied), cut

    def realise(self, coefficients: Array) -> Array:
        """The coefficients that the hardware applies, while within any power budget: [..., R, N] -> [..., R, N]."""
        if not self.names:
            return coefficients
        return stack([self.applied(index, coefficients[..., index, :])[0] for index in range(len(self))], -2)

    def within_limits(self, coefficients: Array, indices: np.ndarray) -> Array:
        """Commands [..., R, N], with those of some surfaces as near as their elements can take without a cut."""
        rows = [coefficients[..., index, :] for index in range(len(self))]
        for index in indices.tolist():
            model = self.models[index]
            rows[index] = self.as_ports(_asked(model, model.within_limits, self.by_side(index, rows[index])))
        return stack(rows, -2)

    def by_side(self, index: int, coefficients: Array) -> Array:
        """One surface's [..., N] as [..., sides, elements], without padding."""
        sides, count = int(self.sides[index]), int(self.elements[index])
        return coefficients[..., : sides * count].reshape(*coefficients.shape[:-1], sides, count)

    def as_ports(self, by_side: Array) -> Array:
        """The inverse of `by_side`, with 0 as padding."""
        ports = by_side.reshape(*by_side.shape[:-2], -1)
        padding = np.zeros((*ports.shape[:-1], self.element_mask.shape[1] - ports.shape[-1]))
        return join([ports, cast(like(padding, ports), ports.dtype)], -1)

    def shared_out(self, index: int, coefficients: Array, reflected: Array) -> Array:
        """Unit coefficients [..., N], with this share [..., 1 or elements] of each element's power for the front.

        An element that can serve only one side takes that of the larger share, and they take turns at a tie.
        """
        if self.sides[index] == 1:
            return coefficients
        share = np.broadcast_to(reflected, (*coefficients.shape[:-1], self.elements[index]))
        if getattr(self.models[index], "switches", False):
            share = np.where(share == 0.5, np.arange(share.shape[-1]) % 2 == 0, share > 0.5) * 1.0
        amplitude = like(root(np.stack([share, 1 - share], -2)), coefficients)
        return self.as_ports(cast(self.by_side(index, coefficients) * amplitude, coefficients.dtype))

    def consumed_w(self, coefficients: Array, radiated_w: Array) -> Array:
        """All that each surface draws: [..., R, N] as applied, and [..., R] as a mean over the slot -> [..., R]."""
        each_w = []
        for index, model in enumerate(self.models):
            given = copied(self.by_side(index, coefficients[..., index, :])), radiated_w[..., index] + 0
            each_w.append(checked(model, partial(model.consumed_w, *given), radiated_w.shape[:-1]))
            if (each_w[-1] < 0).any():
                raise RunError(f"the model {type(model).__name__} gave a negative consumed_w")
        return cast(stack(each_w, -1), float) + like(self.power_w, radiated_w)

    def most_consumed_w(self, share: float) -> np.ndarray:
        """With every element on, and radiating its whole budget for this share of each slot."""
        if not self.metered:
            return self.power_w
        budget_w = np.where(self.max_power_w < np.inf, self.max_power_w, 0.0)
        return self.consumed_w(self.realise(self.element_mask * np.sqrt(self.max_gain[:, None]) + 0j), budget_w * share)


def _model(scenario: Scenario, name: str, own: OwnModels, thermal_w: float) -> SurfaceModel:
    path = "surfaces", name, "mode"
    model = own.build(scenario.surfaces[name].mode, path, "__init__")
    title = type(model).__name__
    if not isinstance(model, SurfaceModel):
        raise scenario.fault(path, f"{title} is not a subclass of netsim.SurfaceModel")
    noise_w = attempt(model, partial(model.noise_w, thermal_w))
    rules: dict[str, tuple[Any, Callable[[Any], bool], str]] = {
        "sides": (model.sides, lambda x: x in (1, 2), "1 or 2"),
        "max_gain": (model.max_gain, lambda x: 0 < x <= 1e12, "above 0, and at most 1e12"),
        "max_power_w": (model.max_power_w, lambda x: x > 0, "above 0"),
        "noise_w": (noise_w, lambda x: 0 <= x < math.inf, "finite, and at least 0"),
    }
    for what, (value, holds, wanted) in rules.items():
        if not (isinstance(value, int | float | np.integer | np.floating) and holds(value)):
            raise scenario.fault(path, f"{title}'s {what} must be {wanted}, not {value!r:.60}")
    return model


def _asked(model: SurfaceModel, method: Callable[[Array], Array], coefficients: Array) -> Array:
    """A model's new coefficients, in the precision of the old ones, which it may not write to."""
    return cast(checked(model, partial(method, copied(coefficients)), coefficients.shape), coefficients.dtype)


@kernel
def _realise(coefficients: np.ndarray, /, hardware: tuple[float, ...], count: int) -> bool:
    """`Surfaces.applied` for the built-in passive surface."""
    cut = False
    for element, asked in enumerate(coefficients):
        cut |= surface.amplifies(asked)
        coefficients[element] = surface.realised(asked, hardware) if element < count else 0
    return cut

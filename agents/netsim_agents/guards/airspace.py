"""Keeps UAVs out of no-fly zones and apart, on their way home.

Each UAV holds an escape that keeps clear of the zones and of the others' escapes, and arrives. A command passes if an
escape is found after it. Otherwise the UAV starts on one, and the one that it holds is always there to fall back on.
"""

import math
from functools import cache

import numpy as np

from netsim import Network, Setup
from netsim_agents.common.flight import economical_speed_mps
from netsim_agents.guards.escape import Escape, Flyer, search
from netsim_agents.guards.route import Route, route_of

_TRIES, _LAST_TRIES = 64, 1500  # escapes tried for a decision, and when none of those keeps every rule
_MOST_STEPS = 400  # of an escape
_MARGIN_M = 1.0
_RESERVE = (
    0.15  # of the time left, where another's UAV may need giving way to, or a battery's deadline may come forward
)
_FORESIGHT = 3  # a flight with no known end is followed for this many times what it takes to stop from full speed


def has_rules(network: Network) -> bool:
    airspace = network.scenario.airspace
    return airspace is not None and bool(airspace.no_fly or (airspace.min_separation_m and len(network.uavs) > 1))


class Avoidance:
    """The part of `Arrival` that keeps the airspace."""

    def __init__(self, setup: Setup, effort: float) -> None:
        network, uavs = setup.network, tuple(setup.uavs.tolist())
        self._flyers = [network.shared(_flyer, uav, uavs, effort) for uav in uavs]
        self.routes = [flyer.route for flyer in self._flyers]
        self._lead, self._slots = setup.lead, network.slots
        self._gives_way = bool(self._flyers[0].separation_m) and len(uavs) < len(network.uavs)
        self._escapes = np.zeros((*setup.lead, len(network.uavs), len(Escape._fields)))
        for flyer in self._flyers:
            self._escapes[..., flyer.route.uav, -1] = flyer.cruise_mps

    def __call__(
        self,
        command_mps2: np.ndarray,
        position_m: np.ndarray,
        velocity_mps: np.ndarray,
        deadline: np.ndarray,
        slot: int,
    ) -> None:
        """Guard the commands that act in `slot`, in place: [..., V, 3] thrice, [..., 1].

        The state is that of `slot` for this guard's UAVs, and the present one for the rest, which are taken to coast.
        """
        if slot >= self._slots:
            return
        edges, route = self._edges(slot), self.routes[0]
        ahead_s = (edges - slot + route.lag) * route.slot_s
        paths_m = position_m[..., None, :] + velocity_mps[..., None, :] * ahead_s[:, None]

        unsure = (deadline < self._slots) | self._gives_way
        early = deadline - (unsure * _RESERVE * (deadline - slot)).astype(int)

        def improve(flyer: Flyer, plan: list[np.ndarray], tries: np.ndarray, after: bool, last: bool) -> np.ndarray:
            """The `last` resort may brake, and use the time in reserve."""
            state = position_m, velocity_mps, deadline if last else early, np.array(tries, int)[..., None]
            return np.asarray(search(self._lead, *plan, *state, flyer, edges, after, last))

        everywhere = np.ones(self._lead, int)
        for flyer in self._flyers[1:]:  # the first must keep clear of these escapes
            improve(flyer, [self._escapes, paths_m, command_mps2.copy()], everywhere, False, False)
        for flyer in self._flyers:
            held = [self._escapes, paths_m, command_mps2]
            asked = [array.copy() for array in held]
            asked_fault = improve(flyer, asked, _TRIES * everywhere, True, False)
            passes = asked_fault == 0
            if not passes.all():
                fault = improve(flyer, held, _TRIES * ~passes, False, False)
                stuck = ~passes & (fault > 0)
                fault = np.where(stuck, improve(flyer, held, _LAST_TRIES * stuck, False, True), fault)
                passes = asked_fault <= fault
            for kept, new in zip(held, asked, strict=True):
                kept[passes] = new[passes]

    def _edges(self, slot: int) -> np.ndarray:
        """The slots in which an escape's steps start and end: one decision, and then up to each whole stride."""
        route, stride = self.routes[0], self._flyers[0].stride
        second = slot + route.every
        third = second + stride - (second - route.lag) % stride
        return np.concatenate([[slot, second], np.arange(third, self._slots + stride, stride)])


def _flyer(network: Network, uav: int, own: tuple[int, ...], effort: float) -> Flyer:
    """`own` are the UAVs of the same guard, whose escapes are known."""
    airspace, specs, route = network.scenario.airspace, network.uavs.specs, route_of(network, uav, effort)
    assert airspace is not None
    stopping_s = [spec.max_speed_mps / spec.max_acceleration_mps2 for spec in specs]
    decisions = max(round(0.1 * min(stopping_s) / (route.every * route.slot_s)), 1)
    stride = route.every * max(decisions, math.ceil(network.slots / route.every / _MOST_STEPS))
    stride_s, home_m = stride * route.slot_s, specs[uav].destination_m

    centres_m, radii_m = airspace.circles_m()
    margin_m = _stray_m(route, specs[uav].max_acceleration_mps2, stride)
    zone_margins_m = np.full(len(radii_m), margin_m)
    if home_m is not None:  # no margin may cover the destination
        zone_margins_m = np.minimum(margin_m, (np.hypot(*(centres_m - home_m[:2]).T) - radii_m) / 2)
    uav_margins_m = np.empty(len(specs))
    foresight = np.full(len(specs), math.ceil(_FORESIGHT * max(stopping_s) / stride_s) + 2)
    for other, spec in enumerate(specs):
        uav_margins_m[other] = margin_m + _stray_m(route, spec.max_acceleration_mps2, stride)
        if other not in own:  # it may turn this way before a decision can answer
            answer_s = (route.lag + route.every) * route.slot_s + stopping_s[uav] / 4
            uav_margins_m[other] += spec.max_acceleration_mps2 * answer_s**2
        elif spec.destination_m is not None:
            foresight[other] = network.slots + 1
        if home_m is not None and spec.destination_m is not None:
            spare_m = math.dist(home_m, spec.destination_m) - airspace.min_separation_m
            uav_margins_m[other] = min(uav_margins_m[other], spare_m / 2)
    return Flyer(
        route,
        home_m is not None,
        economical_speed_mps(network, uav),
        stride,
        centres_m @ np.array([1, 1j]),
        radii_m,
        zone_margins_m,
        float(airspace.min_separation_m),
        uav_margins_m,
        foresight,
        _samples(),
    )


def _stray_m(route: Route, acceleration_mps2: float, stride: int) -> float:
    """How far a UAV may be from its escape's path: it curves within a step, and a command may stay in force."""
    curving_s, overdue_s = (stride - 1) * route.slot_s, route.repeats * route.every * route.slot_s
    return _MARGIN_M + acceleration_mps2 * (curving_s**2 / 4 + overdue_s**2 / 2)


@cache
def _samples() -> np.ndarray:
    """A Kronecker sequence. It draws on no random stream, so an episode is the same alone and in any batch."""
    return np.arange(1, 4097)[:, None] * np.sqrt([2, 3, 5, 7, 11, 13, 17]) % 1

"""Plans for batteries. The deadline is the mission's end, or else the latest arrival that the charge can pay for.

A command passes if the economical flight home is still affordable after it. Otherwise that flight takes over.
"""

import math
from typing import NamedTuple

import numpy as np

from netsim import Network, Observation, Setup
from netsim.compiled import formula, kernel
from netsim.physics.arrays import at_least, to_numpy
from netsim.physics.kinematics import clipped, direction, doubles, split, store
from netsim_agents.common.flight import economical_speed_mps, max_payload_w
from netsim_agents.guards.economical_flight import (
    MOST_STEPS,
    Drain,
    Forecast,
    economical_mps2,
    fly_step,
    forecast,
    power_table_w,
    power_w,
)
from netsim_agents.guards.route import Route
from netsim_agents.guards.way_home import State, state_of

_RESERVE = 0.04  # of the energy that the way home needs, for the forecast's errors
_APPROACH = 6  # for this many times the leeway before a battery runs flat, the economical flight alone steers
_SPEED_SHARES = (1.0, 0.9, 0.8, 0.65, 0.5)  # of the cheapest speed; flying slower spends a surplus
_ROUNDS = 8  # of the search for the latest arrival
_NEWEST = 0.25  # the least weight of the last step in the payload's mean power


def _most_power_w(network: Network, uav: int) -> float:
    return network.shared(power_table_w, uav).clip(0).sum(-1).max() + max_payload_w(network, uav)


def may_run_flat(network: Network, uav: int) -> bool:
    battery_j, duration_s = network.uavs.specs[uav].battery_j, network.scenario.time.duration_s
    return battery_j is not None and battery_j < network.shared(_most_power_w, uav) * duration_s


class Endurance:
    """One deadline serves all `routes`, since the first flat battery ends the episode."""

    def __init__(self, setup: Setup, routes: list[Route]) -> None:
        self._batteries = [_Battery(setup, route) for route in routes]
        self._mission_end = np.full((*setup.lead, 1), setup.network.slots)

    def ration(
        self,
        obs: Observation,
        flown: list[np.ndarray],
        command_mps2: np.ndarray,
        position_m: np.ndarray,
        velocity_mps: np.ndarray,
    ) -> np.ndarray:
        """Replace commands that the charge cannot afford, and give the deadline, [..., 1]. Arrays are [..., V, 3].

        The state is that of the slot in which the commands will act, and `flown` holds the slots until then.
        """
        lead, slot = position_m.shape[:-2], obs.slot + len(flown)
        ample = np.all([battery.is_ample(obs) for battery in self._batteries], 0)
        if len(flown) >= obs.slots_left or ample.all():
            return self._mission_end
        deadline = self._mission_end
        for battery in self._batteries:
            battery.read(obs, flown)
            _plan(lead, battery.account, position_m, velocity_mps, battery.aircraft, slot)
            deadline = np.minimum(deadline, battery.account["deadline"])
        replaced_mps2, passes = command_mps2.copy(), np.ones(lead, bool)
        for battery in self._batteries:
            own = battery.account, position_m, velocity_mps, deadline
            passes &= _review(lead, replaced_mps2, *own, battery.aircraft, slot) > 0
        refused = ~(passes | ample)
        command_mps2[refused] = replaced_mps2[refused]
        return deadline


class _Aircraft(NamedTuple):
    route: Route
    power_table_w: np.ndarray
    max_payload_w: float
    cheapest_mps: float
    mission_slots: int


class _Battery:
    """One UAV's `account` [..., 1]: the charge left, the payload's mean power, and the flight that they pay for."""

    def __init__(self, setup: Setup, route: Route) -> None:
        self._network, self._uav = network, uav = setup.network, route.uav
        self._capacity_j, self._slot_s = network.uavs.specs[uav].battery_j or math.inf, route.slot_s
        cheapest_mps = max(network.shared(economical_speed_mps, uav), 1e-3)  # an arc cannot be flown at rest
        payload_w, table_w = max_payload_w(network, uav), network.shared(power_table_w, uav)
        self.aircraft = _Aircraft(route, table_w, payload_w, cheapest_mps, network.slots)
        fields = [("charge_j", float), ("payload_w", float), ("deadline", int), ("cruise_mps", float)]
        self.account = np.zeros((*setup.lead, 1), fields)
        self.account[...] = self._capacity_j, payload_w, network.slots, cheapest_mps
        self._last: tuple[int, np.ndarray, np.ndarray] | None = None  # the slot, energy drawn and velocity
        self._readings = 0

    def is_ample(self, obs: Observation) -> np.ndarray:
        """[...]: whether the charge lasts to the mission's end, however the UAV flies."""
        most_j = self._network.shared(_most_power_w, self._uav) * obs.slots_left * self._slot_s
        return to_numpy(obs.uavs.energy_j)[..., self._uav] + most_j <= self._capacity_j

    def read(self, obs: Observation, flown: list[np.ndarray]) -> None:
        """Bring the account up to the slot that follows `flown`."""
        drawn_j, velocity_mps = doubles(obs.uavs.energy_j)[..., self._uav], doubles(obs.uavs.velocity_mps)
        payload_w = self.account["payload_w"][..., 0]
        if self._last is not None and obs.slot > self._last[0]:
            self._readings += 1
            measured_w = self._payload_since_w(*self._last, obs.slot, drawn_j, velocity_mps)
            payload_w += (measured_w - payload_w) * max(1 / self._readings, _NEWEST)
        self._last = obs.slot, drawn_j, velocity_mps
        committed_j = sum(self._propulsion_w(*motion) + payload_w for motion in flown) * self._slot_s
        self.account["charge_j"][..., 0] = self._capacity_j - drawn_j - committed_j

    def _payload_since_w(
        self, then: int, then_j: np.ndarray, then_mps: np.ndarray, now: int, now_j: np.ndarray, now_mps: np.ndarray
    ) -> np.ndarray:
        """The mean power between two readings, less that of a steady acceleration from one velocity to the other."""
        span_s = (now - then) * self._slot_s
        velocities_mps = np.linspace(then_mps, now_mps, now - then, endpoint=False)
        propulsion_w = self._propulsion_w(velocities_mps, (now_mps - then_mps) / span_s + 0 * velocities_mps).mean(0)
        return np.clip((now_j - then_j) / span_s - propulsion_w, 0, self.aircraft.max_payload_w)

    def _propulsion_w(self, velocity_mps: np.ndarray, acceleration_mps2: np.ndarray) -> np.ndarray:
        """[..., V, 3] each -> [...]"""
        uav = self._uav
        return self._network.propulsion_w(uav, velocity_mps[..., uav, :], acceleration_mps2[..., uav, :])


@kernel
def _plan(
    accounts: np.ndarray, position_m: np.ndarray, velocity_mps: np.ndarray, /, aircraft: _Aircraft, slot: int
) -> None:
    """Choose the account's deadline and cruising speed: [1], [V, 3] twice."""
    account, route, left = accounts[0], aircraft.route, aircraft.mission_slots - slot
    state = state_of(position_m[route.uav], velocity_mps[route.uav])
    drain, charge_j = Drain(aircraft.power_table_w, account["payload_w"]), account["charge_j"]
    planned = clipped(account["deadline"] - slot, 1, left)
    latest, ending = _latest_arrival(route, drain, state, charge_j, aircraft.cheapest_mps, planned, left)
    if latest > MOST_STEPS * route.every or (latest == left and ending.energy_j <= charge_j):
        account["deadline"], account["cruise_mps"] = slot + latest, aircraft.cheapest_mps
        return
    # The battery must now run flat in just the slot after the arrival. Keep the plan unless a nearby one is surer.
    least_m = _risked_m(route, forecast(route, drain, state, planned, account["cruise_mps"]), charge_j, planned == left)
    account["deadline"] = slot + planned
    for nearby in (latest, latest - 1, latest + 1):
        for share in _SPEED_SHARES:
            if least_m == 0:
                return
            slots = clipped(nearby, 1, left)
            cruise_mps = at_least(share * aircraft.cheapest_mps, route.limits.min_speed_mps)
            risked_m = _risked_m(route, forecast(route, drain, state, slots, cruise_mps), charge_j, slots == left)
            if risked_m < least_m:
                least_m, account["deadline"], account["cruise_mps"] = risked_m, slot + slots, cruise_mps


@formula
def _latest_arrival(
    route: Route, drain: Drain, state: State, charge_j: float, cruise_mps: float, guess: int, most: int
) -> tuple[int, Forecast]:
    """The most slots of economical flight that the charge pays for, up to `most`, and how that flight ends."""
    slots, ending = guess, forecast(route, drain, state, guess, cruise_mps)
    for _ in range(_ROUNDS):
        better = int(clipped(slots + (charge_j - ending.energy_j) / ending.last_slot_j, 1.0, float(most)))
        if better == slots:
            break
        slots, ending = better, forecast(route, drain, state, better, cruise_mps)
    return slots, ending


@formula
def _risked_m(route: Route, ending: Forecast, charge_j: float, ends_mission: bool) -> float:
    """The miss to be feared, beyond half the tolerance. It is least with about half a slot's energy to spare."""
    spare_slots = (charge_j - ending.energy_j) / ending.last_slot_j
    if spare_slots < 0:
        slots_off = 1 - spare_slots
    else:
        slots_off = 0.0 if ends_mission else at_least(2 * abs(spare_slots - 0.5) - 0.5, 0.0)
    return at_least(ending.miss_m + slots_off * ending.last_slot_m - route.tolerance_m / 2, 0.0)


@kernel
def _review(
    command_mps2: np.ndarray,
    accounts: np.ndarray,
    position_m: np.ndarray,
    velocity_mps: np.ndarray,
    deadline: np.ndarray,
    /,
    aircraft: _Aircraft,
    slot: int,
) -> float:
    """1 if the UAV's command is affordable, and else 0. Either way, the economical command is put in its place."""
    account, route, slots = accounts[0], aircraft.route, deadline[0] - slot
    state = state_of(position_m[route.uav], velocity_mps[route.uav])
    flat_mps2, up_mps2 = split(command_mps2[route.uav])
    finishes = deadline[0] == aircraft.mission_slots
    drain = Drain(aircraft.power_table_w, aircraft.max_payload_w if finishes else account["payload_w"])
    after, step_j = fly_step(route, drain, state, flat_mps2, up_mps2, slots, route.every, route.slot_s)
    charge_j = (account["charge_j"] - step_j * (1 + route.repeats / 4)) / (1 + _RESERVE)
    if finishes:
        passes = forecast(route, drain, after, slots - route.every, aircraft.cheapest_mps).energy_j <= charge_j
    else:
        passes = _has_leeway(route, drain, after, charge_j - step_j, aircraft.cheapest_mps, slots - route.every)

    cruise_mps = account["cruise_mps"] if account["deadline"] == deadline[0] else aircraft.cheapest_mps
    flat_mps2, up_mps2 = economical_mps2(route, state, slots / route.every, route.every * route.slot_s, cruise_mps)
    if slots == 1 and not finishes and account["charge_j"] >= 2 * power_w(route, drain, state, 0j, 0.0) * route.slot_s:
        # The charge would carry it a slot too far. A last hard turn moves nothing, and spends some of it.
        flat_mps2 = 1j * direction(state.velocity_mps) * route.limits.max_acceleration_mps2
    store(command_mps2[route.uav], flat_mps2, up_mps2)
    return 1.0 if passes else 0.0


@formula
def _has_leeway(route: Route, drain: Drain, state: State, charge_j: float, cruise_mps: float, slots: int) -> bool:
    """Whether the UAV could still get home if its deadline, `slots` away, came forward."""
    stopping_slots = route.limits.max_speed_mps / route.limits.max_acceleration_mps2 / route.slot_s
    leeway_slots = at_least(math.ceil(stopping_slots / 2), 2 * route.every)
    if slots < _APPROACH * leeway_slots:
        return False
    sooner = slots - leeway_slots
    ending = _latest_arrival(route, drain, state, charge_j, cruise_mps, sooner, sooner)[1]
    return ending.energy_j <= charge_j and ending.miss_m <= route.tolerance_m / 2

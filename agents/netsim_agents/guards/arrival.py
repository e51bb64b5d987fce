"""Brings UAVs to their destinations: on time, or by the slot in which a battery runs flat."""

from collections import deque

import numpy as np

from netsim import Observation, Setup
from netsim.compiled import kernel
from netsim.physics.arrays import Array, is_numpy, like, stack, to_numpy
from netsim.physics.kinematics import doubles, feasible_acceleration, split, store
from netsim_agents.guards.airspace import Avoidance, has_rules
from netsim_agents.guards.endurance import Endurance, may_run_flat
from netsim_agents.guards.route import Route, route_of
from netsim_agents.guards.way_home import guarded, horizon_of, state_of


class Arrival:
    """The guard that brings UAVs home. Make it in `reset`, and call it with each flight decision.

    `effort` is the share of the acceleration limit that the way home plans on.
    """

    def __init__(self, setup: Setup, effort: float = 0.95) -> None:
        self._network = network = setup.network
        specs, uavs = network.uavs.specs, setup.uavs.tolist()
        self._routes = [network.shared(route_of, uav, effort) for uav in uavs if specs[uav].destination_m is not None]
        self._roaming = {uav: specs[uav].limits for uav in uavs if specs[uav].destination_m is None}
        self._avoidance = Avoidance(setup, effort) if uavs and has_rules(network) else None
        self._foreseen = self._avoidance.routes if self._avoidance else self._routes
        self._slot_s, self._lag = network.scenario.time.slot_s, self._foreseen[0].lag if self._foreseen else 0
        self._under_way: deque[tuple[int, np.ndarray]] = deque(maxlen=self._lag + 1)  # with the slot that each acts in
        self._deadline = np.full((*setup.lead, 1), network.slots)  # the first slot that will not be flown
        short = any(may_run_flat(network, route.uav) for route in self._routes)
        self._endurance = Endurance(setup, self._routes) if short else None

    def __call__(self, obs: Observation, acceleration_mps2: Array, proven: bool = False) -> Array:
        """The nearest accelerations that keep the flight limits, the airspace and the arrival: [..., V, 3] each.

        `proven` commands start a whole flight that the caller holds, and that arrives. Only the airspace changes them.
        """
        position_m, velocity_mps = doubles(obs.uavs.position_m), doubles(obs.uavs.velocity_mps)
        command_mps2 = np.empty(position_m.shape)
        command_mps2[...] = to_numpy(acceleration_mps2)
        for uav, limits in self._roaming.items():
            rows = command_mps2[..., uav, :], position_m[..., uav, :], velocity_mps[..., uav, :]
            command_mps2[..., uav, :] = feasible_acceleration(*rows, limits, self._slot_s)

        lead, slot = position_m.shape[:-2], obs.slot + self._lag  # the slot in which this command will act
        flown = self.fly_ahead(obs.slot, position_m, velocity_mps) if self._lag else []
        if self._endurance and obs.due("flight") and not proven:
            self._deadline = self._endurance.ration(obs, flown, command_mps2, position_m, velocity_mps)
        for route in [] if proven else self._routes:
            _guard(lead, command_mps2, position_m, velocity_mps, self._deadline, route, slot)
        if self._avoidance and obs.due("flight"):
            self._avoidance(command_mps2, position_m, velocity_mps, self._deadline, slot)
        if self._lag and obs.due("flight"):
            self._under_way.append((slot, command_mps2.copy()))

        if is_numpy(obs.uavs.position_m):
            return command_mps2
        tensors = (like(x, obs.uavs.position_m) for x in (command_mps2, acceleration_mps2, position_m, velocity_mps))
        return self._with_gradient(*tensors)

    def fly_ahead(self, now: int, position_m: np.ndarray, velocity_mps: np.ndarray) -> list[np.ndarray]:
        """Fly the commands under way, in place. Gives each slot's velocity and acceleration, [2, ..., V, 3]."""
        flown = []
        for slot in range(now, now + self._lag):
            sent_mps2 = next((sent for acts, sent in reversed(self._under_way) if acts <= slot), 0 * position_m)
            flown.append(np.array([velocity_mps, sent_mps2]))
            for route in self._foreseen:
                applied_mps2, place_m, moving_mps = (
                    x[..., route.uav, :] for x in (flown[-1][1], position_m, velocity_mps)
                )
                applied_mps2[:] = feasible_acceleration(applied_mps2, place_m, moving_mps, route.limits, self._slot_s)
                place_m += moving_mps * self._slot_s
                moving_mps += applied_mps2 * self._slot_s
        return flown

    def _with_gradient(self, command_mps2: Array, wanted_mps2: Array, position_m: Array, velocity_mps: Array) -> Array:
        """On torch, a command that passed is taken from the caller's tensor, through the flight limits."""
        if not wanted_mps2.requires_grad:
            return command_mps2
        rows = list(wanted_mps2.expand_as(command_mps2).unbind(-2))
        flown = {uav: (limits, self._slot_s) for uav, limits in self._roaming.items()}
        flown |= {route.uav: (route.limits, route.every * self._slot_s) for route in self._routes}
        for uav, (limits, step_s) in flown.items():
            state = position_m[..., uav, :], velocity_mps[..., uav, :]
            rows[uav] = feasible_acceleration(rows[uav].double(), *state, limits, step_s)
        limited_mps2 = stack(rows, -2)
        passed = (abs(limited_mps2 - command_mps2) < 1e-6).all(-1, keepdim=True)
        return limited_mps2.where(passed, command_mps2)


@kernel
def _guard(
    command_mps2: np.ndarray,
    position_m: np.ndarray,
    velocity_mps: np.ndarray,
    deadline: np.ndarray,
    /,
    route: Route,
    slot: int,
) -> None:
    """Guard one UAV's command in place: [V, 3] thrice, [1]."""
    time = horizon_of(deadline[0] - slot, route.every, route.slot_s)
    state = state_of(position_m[route.uav], velocity_mps[route.uav])
    flat_mps2, up_mps2 = split(command_mps2[route.uav])
    flat_mps2, up_mps2 = guarded(route, time, state, flat_mps2, up_mps2)
    store(command_mps2[route.uav], flat_mps2, up_mps2)

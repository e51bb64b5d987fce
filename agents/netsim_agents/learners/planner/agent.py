"""The `neural-planner` controller."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from netsim import InputError, Network, Observation, Setup
from netsim.errors import require_whole
from netsim.learning.checkpoint import load_checkpoint
from netsim.physics.arrays import Array, like, stack, where
from netsim.physics.kinematics import doubles
from netsim_agents.common.link import (
    CAP,
    GAP,
    OWN_MODEL,
    THRESHOLD,
    note_ignored,
)
from netsim_agents.common.weights import SHIPPED
from netsim_agents.learners.planner.aims import Aim
from netsim_agents.learners.planner.navigator import Navigator
from netsim_agents.learners.planner.policy import Cockpit, Policy
from netsim_agents.optimisers.refinement import can_refine, refined
from netsim_agents.rules.flying import served_by
from netsim_agents.rules.greedy import Greedy
from netsim_agents.rules.phasing import favoured_user

NAME = "neural-planner"
WEIGHTS = SHIPPED / f"{NAME}.pt"


def airframe_of(network: Network, uav: int) -> str:
    return type(network.airframes[uav]).__name__


class Pilot:
    """Flies some UAVs by a policy. One that takes aims gets them from a `Navigator` each."""

    def __init__(self, setup: Setup, policy: Policy, guard: bool, fallback: bool) -> None:
        network, uavs = setup.network, setup.uavs.tolist()
        self._network, self._lead, self._policy, self._leash = network, setup.lead, policy, guard and not policy.aimed
        self._cockpits = {uav: Cockpit(network, uav) for uav in uavs}
        self._navigators = {uav: Navigator(setup, uav, policy, guard, fallback) for uav in uavs if policy.aimed}

    def __call__(self, obs: Observation, state: Sequence[Array], slots_left: int, rule_mps2: Array) -> Array:
        """Accelerations [..., V, 3], from the positions and velocities in which they will act."""
        position_m, velocity_mps, ruled_mps2, users_m, active = (
            x.reshape(-1, *x.shape[len(self._lead) :])
            for x in (*state, rule_mps2, obs.users.position_m, obs.users.active)
        )
        rows = [ruled_mps2[:, uav] for uav in range(len(self._network.uavs))]
        for uav, cockpit in self._cockpits.items():
            if navigator := self._navigators.get(uav):
                if obs.due("flight"):
                    navigator.update(obs, doubles(position_m), doubles(velocity_mps), slots_left)
                aim = Aim(*(like(x.copy(), position_m) for x in navigator.aim))
            else:
                served = np.flatnonzero(served_by(self._network, uav))
                aim = Aim(users_m[:, served], active[:, served])
            own_mps2 = cockpit.steer(
                self._policy, position_m[:, uav], velocity_mps[:, uav], slots_left, aim, self._leash
            )
            rows[uav] = where(like(navigator.by_rule[:, None], active), rows[uav], own_mps2) if navigator else own_mps2
        return stack(rows, -2).reshape(rule_mps2.shape)


class NeuralPlanner(Greedy):
    """A learned flight, a co-phased surface refined by `phase_steps` gradient steps, and closed-form beams.

    It sees only reports that have arrived. `weights` is a checkpoint from `netsim train`; by default the shipped one.
    `fallback=False` never takes `greedy`'s flight, and `guard=False` leaves even the arrival to the policy.
    """

    def __init__(
        self,
        weights: str | Path | dict[str, Any] = WEIGHTS,
        guard: bool = True,
        phase_steps: int = 2,
        fallback: bool = True,
    ) -> None:
        super().__init__()
        require_whole("phase_steps", phase_steps, 0, 1000)
        if not isinstance(weights, dict):
            self.files, weights = (Path(str(weights)),), load_checkpoint(str(weights), NAME)
        # In double precision, the size of a batch does not show in the flight.
        self._policy = Policy(weights["width"], weights.get("lookahead", False)).double().requires_grad_(False)
        self._policy.load_state_dict(weights["policy"])
        self._airframes, self._guarded, self._phase_steps = weights["airframes"], guard, phase_steps
        self._fallback = fallback and guard

    def reset(self, setup: Setup) -> None:
        network = setup.network
        if not network.uavs or not network.users.secondary.any():
            raise InputError("it needs a UAV, and secondary users to fly for")
        for uav in setup.uavs:
            if airframe_of(network, uav) not in self._airframes:
                flown = f"{' and '.join(self._airframes)}, not {network.uavs.names[uav]}'s {airframe_of(network, uav)}"
                raise InputError(f"these weights fly a {flown}; make others with `netsim train`")
        super().reset(setup)
        self._pilot = Pilot(setup, self._policy, self._guarded, self._fallback)
        self._lag = network.timing.command_lag_quantile("flight", 0.5) if self._guarded and self._policy.aimed else 0
        self._refines = self._phase_steps > 0 and network.surfaces.plain and can_refine(setup, self._guard)
        if setup.uavs.size and self.files == (WEIGHTS,):
            note_ignored(network, f"{NAME}'s shipped weights were trained", GAP, THRESHOLD, CAP, OWN_MODEL)
        if setup.surfaces.size and self._refines:
            note_ignored(network, f"{NAME} refines phases", THRESHOLD, CAP, OWN_MODEL)

    def flight(self, obs: Observation) -> Array:
        state = [obs.uavs.position_m, obs.uavs.velocity_mps]
        if self._lag:
            ahead = [doubles(x) for x in state]
            self._arrival.fly_ahead(obs.slot, *ahead)
            state = [like(x, state[0]) for x in ahead]
        wanted = self._pilot(obs, state, obs.slots_left - self._lag, self._pursuit(obs))
        return self._arrival(obs, wanted) if self._guarded else wanted

    def surface(self, obs: Observation) -> Array:
        setup, coefficients = self.setup, super().surface(obs)
        if not self._refines:
            return coefficients
        user = favoured_user(setup, obs, self._guard.forecaster.channel(obs), int(setup.surfaces[0]), self._priority)
        return refined(setup, self._guard, obs.after(coefficients=coefficients), user[..., None], self._phase_steps)

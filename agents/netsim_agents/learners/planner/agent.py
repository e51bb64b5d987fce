"""The `neural-planner` controller."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from netsim import InputError, Network, Observation, Setup
from netsim.errors import require_whole
from netsim.learning.checkpoint import load_checkpoint
from netsim.physics.arrays import Array, like
from netsim.physics.kinematics import doubles
from netsim_agents.common.batches import flattened
from netsim_agents.common.link import CAP, GAP, OWN_MODEL, THRESHOLD, note_ignored
from netsim_agents.common.weights import SHIPPED
from netsim_agents.learners.planner.navigator import Navigator
from netsim_agents.learners.planner.policy import FrozenPolicy, Policy
from netsim_agents.optimisers.refinement import can_refine, refined
from netsim_agents.rules.greedy import Greedy
from netsim_agents.rules.phasing import favoured_user

NAME = "neural-planner"
WEIGHTS = SHIPPED / f"{NAME}.pt"


def airframe_of(network: Network, uav: int) -> str:
    return type(network.airframes[uav]).__name__


def _unpacked(weights: dict[str, Any]) -> tuple[FrozenPolicy, list[str]]:
    """A checkpoint's policy, and the airframes that it flies."""
    policy = Policy(weights["width"], weights.get("lookahead", False))
    policy.load_state_dict(weights["policy"])
    return policy.frozen(), weights["airframes"]


@cache
def _shipped() -> tuple[FrozenPolicy, list[str]]:
    """Reading them takes a good part of the time of an episode."""
    return _unpacked(load_checkpoint(WEIGHTS, NAME))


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
        if isinstance(weights, dict):
            self._policy, self._airframes = _unpacked(weights)
        else:
            self.files = (path := Path(str(weights)),)
            self._policy, self._airframes = _shipped() if path == WEIGHTS else _unpacked(load_checkpoint(path, NAME))
        self._guarded, self._phase_steps, self._fallback = guard, phase_steps, fallback and guard

    def reset(self, setup: Setup) -> None:
        network = setup.network
        if not network.uavs or not network.users.secondary.any():
            raise InputError("it needs a UAV, and secondary users to fly for")
        for uav in setup.uavs:
            if airframe_of(network, uav) not in self._airframes:
                flown = f"{' and '.join(self._airframes)}, not {network.uavs.names[uav]}'s {airframe_of(network, uav)}"
                raise InputError(f"these weights fly a {flown}; make others with `netsim train`")
        super().reset(setup)
        self._navigators = {
            uav: Navigator(setup, uav, self._policy, self._guarded, self._fallback) for uav in setup.uavs.tolist()
        }
        self._lag = network.timing.command_lag_quantile("flight", 0.5) if self._guarded and self._policy.aimed else 0
        self._refines = self._phase_steps > 0 and network.surfaces.plain and can_refine(setup, self._guard)
        if setup.uavs.size and self.files == (WEIGHTS,):
            note_ignored(network, f"{NAME}'s shipped weights were trained", GAP, THRESHOLD, CAP, OWN_MODEL)
        if setup.surfaces.size and self._refines:
            note_ignored(network, f"{NAME} refines phases", THRESHOLD, CAP, OWN_MODEL)

    def flight(self, obs: Observation) -> Array:
        if not obs.due("flight"):
            return None
        state, slots_left = (doubles(obs.uavs.position_m), doubles(obs.uavs.velocity_mps)), obs.slots_left - self._lag
        if self._lag:
            self._arrival.fly_ahead(obs.slot, *state)
        position_m, velocity_mps = (flattened(x, self.setup.lead) for x in state)
        wanted_mps2 = np.zeros(position_m.shape)
        for uav, navigator in self._navigators.items():
            navigator.fly(obs, wanted_mps2, position_m, velocity_mps, slots_left)
            if (ruled := navigator.by_rule).any():
                wanted_mps2[ruled, uav] = flattened(self._pursuit(obs), self.setup.lead)[ruled, uav]
        wanted_mps2 = like(wanted_mps2.reshape(state[0].shape), obs.uavs.position_m)
        return self._arrival(obs, wanted_mps2) if self._guarded else wanted_mps2

    def surface(self, obs: Observation) -> Array:
        setup, coefficients = self.setup, super().surface(obs)
        if not self._refines:
            return coefficients
        user = favoured_user(setup, obs, self._guard.forecaster.channel(obs), int(setup.surfaces[0]), self._priority)
        return refined(setup, self._guard, obs.after(coefficients=coefficients), user[..., None], self._phase_steps)

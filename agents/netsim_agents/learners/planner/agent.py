"""The `neural-planner` controller."""

from pathlib import Path
from typing import Any

from netsim import InputError, Network, Observation, Setup
from netsim.errors import require_whole
from netsim.learning.checkpoint import load_checkpoint
from netsim.physics.arrays import Array, like, stack
from netsim_agents.common.link import (
    CAP,
    GAP,
    OWN_MODEL,
    THRESHOLD,
    note_ignored,
)
from netsim_agents.learners.planner.policy import Cockpit, Policy, leashed
from netsim_agents.optimisers.refinement import can_refine, refined
from netsim_agents.rules.greedy import Greedy
from netsim_agents.rules.phasing import favoured_user

NAME = "neural-planner"
SHIPPED = Path(__file__).parents[2] / "weights" / f"{NAME}.pt"


def airframe_of(network: Network, uav: int) -> str:
    return type(network.airframes[uav]).__name__


def steer(policy: Policy, cockpits: dict[int, Cockpit], obs: Observation, leash: bool = False) -> Array:
    """[..., V, 3]: the policy's accelerations, and 0 for UAVs without a cockpit."""
    shape = obs.uavs.velocity_mps.shape
    position_m, velocity_mps, users_m, active = (
        x.reshape(-1, *x.shape[len(shape) - 2 :])
        for x in (obs.uavs.position_m, obs.uavs.velocity_mps, obs.users.position_m, obs.users.active)
    )
    rows = [0 * velocity_mps[:, 0]] * shape[-2]
    for uav, cockpit in cockpits.items():
        view = cockpit.view(position_m[:, uav], velocity_mps[:, uav], obs.slots_left, users_m, active)
        pushes = like(policy(view), velocity_mps)
        rows[uav] = cockpit.acceleration_mps2(leashed(pushes, view) if leash else pushes, velocity_mps[:, uav])
    return stack(rows, -2).reshape(shape)


class NeuralPlanner(Greedy):
    """A learned flight, a co-phased surface refined by `phase_steps` gradient steps, and closed-form beams.

    It sees only reports that have arrived. `weights` is a checkpoint from `netsim train`; by default the shipped one.
    `guard=False` leaves the flight, arrival included, to the policy alone.
    """

    def __init__(
        self, weights: str | Path | dict[str, Any] = SHIPPED, guard: bool = True, phase_steps: int = 2
    ) -> None:
        super().__init__()
        require_whole("phase_steps", phase_steps, 0, 1000)
        if not isinstance(weights, dict):
            self.files, weights = (Path(str(weights)),), load_checkpoint(str(weights), NAME)
        # In double precision, the size of a batch does not show in the flight.
        self._policy = Policy(weights["width"]).double().requires_grad_(False)
        self._policy.load_state_dict(weights["policy"])
        self._airframes, self._guarded, self._phase_steps = weights["airframes"], guard, phase_steps

    def reset(self, setup: Setup) -> None:
        network = setup.network
        if not network.uavs or not network.users.secondary.any():
            raise InputError("it needs a UAV, and secondary users to fly for")
        for uav in setup.uavs:
            if airframe_of(network, uav) not in self._airframes:
                flown = f"{' and '.join(self._airframes)}, not {network.uavs.names[uav]}'s {airframe_of(network, uav)}"
                raise InputError(f"these weights fly a {flown}; make others with `netsim train`")
        super().reset(setup)
        self._cockpits = {uav: Cockpit(network, uav) for uav in setup.uavs.tolist()}
        self._refines = self._phase_steps > 0 and network.surfaces.plain and can_refine(setup, self._guard)
        if setup.uavs.size and self.files == (SHIPPED,):
            note_ignored(network, f"{NAME}'s shipped weights were trained", GAP, THRESHOLD, CAP, OWN_MODEL)
        if setup.surfaces.size and self._refines:
            note_ignored(network, f"{NAME} refines phases", THRESHOLD, CAP, OWN_MODEL)

    def flight(self, obs: Observation) -> Array:
        wanted = steer(self._policy, self._cockpits, obs, self._guarded)
        return self._arrival(obs, wanted) if self._guarded else wanted

    def surface(self, obs: Observation) -> Array:
        setup, coefficients = self.setup, super().surface(obs)
        if not self._refines:
            return coefficients
        user = favoured_user(setup, obs, self._guard.forecaster.channel(obs), int(setup.surfaces[0]), self._priority)
        return refined(setup, self._guard, obs.after(coefficients=coefficients), user[..., None], self._phase_steps)

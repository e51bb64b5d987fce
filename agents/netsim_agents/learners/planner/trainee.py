"""The policy in the engine during training, where gradients pass through its flight."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from netsim import Action, Controller, Network, Observation, Rollout, Setup
from netsim.physics.arrays import like
from netsim.physics.kinematics import doubles, spatial
from netsim.scenario.channels import Channels
from netsim_agents.learners.planner.aims import Aim
from netsim_agents.learners.planner.features import craft_of, view_of
from netsim_agents.learners.planner.lessons import AIM
from netsim_agents.learners.planner.navigator import Navigator
from netsim_agents.learners.planner.policy import Policy
from netsim_agents.learners.planner.steering import acceleration_mps2
from netsim_agents.optimisers.coverage import Coverage

_STEEPEST = 1.0  # a full push is taken to change the efficiency by at most this many slots' worth
_MISS = 1.0  # missing the destination by 1% of the UAV's range costs as much as this many % of efficiency


class Idle(Controller):
    """Commands nothing, while the users go their ways."""

    controls, batched = ("flight", "radio"), True

    def act(self, obs: Observation) -> Action:
        return Action()


class Trainee(Idle):
    """Flies the policy with gradients intact, and leaves the radio silent. The guard's searches have no gradient."""

    def __init__(self, policy: Policy, network: Network) -> None:
        self._policy, self._network = policy, network

    def reset(self, setup: Setup) -> None:
        setup = replace(setup, network=self._network)
        self._navigator = Navigator(setup, 0, self._policy.frozen(), guard=False, fallback=False)

    def act(self, obs: Observation) -> Action:
        position_m, velocity_mps, craft = obs.uavs.position_m, obs.uavs.velocity_mps, craft_of(self._network, 0)
        if obs.due("flight"):  # only its aim is used
            state = doubles(position_m), doubles(velocity_mps)
            self._navigator.fly(obs, np.empty(position_m.shape), *state, obs.slots_left)
        aim = Aim(*(like(x[:, 0], position_m) for x in self._navigator.aim))
        view = view_of(craft, position_m[:, 0], velocity_mps[:, 0], obs.slots_left, aim, self._policy.aimed)
        along, across = self._policy(view).double().T
        wanted = spatial(*acceleration_mps2(craft, along, across * aim.way, velocity_mps[:, 0]))[:, None]
        wanted.register_hook(self._tamed)
        return Action(acceleration_mps2=wanted)

    def _tamed(self, slope: Tensor) -> Tensor:
        """Near a choice between two ways round, one episode's gradient explodes and would swamp the batch's."""
        network = self.setup.network
        most = _STEEPEST / (len(slope) * network.slots * network.uavs.specs[0].max_acceleration_mps2)
        return (slope * (most / slope.norm(dim=-1, keepdim=True)).clamp(max=1)).nan_to_num()


def without_radio(network: Network) -> Network:
    """The same UAV, users and messages with the least radio, since training takes its rates from `Coverage`.

    It has no battery, because both stages need the whole mission.
    """
    scenario, plain = network.scenario, {"policy": "commanded", "antennas": 1, "layers": 1}
    changes = {
        "uavs": {name: uav.model_copy(update={"battery_j": None}) for name, uav in scenario.uavs.items()},
        "stations": {name: station.model_copy(update=plain) for name, station in scenario.stations.items()},
        "spectrum": scenario.spectrum.model_copy(update={"subchannels": 1}),
        "surfaces": {},
        "channels": Channels(),
    }
    return Network(scenario.model_copy(update=changes), network.tracks)


def mission_loss(network: Network, run: Rollout) -> tuple[Tensor, dict[str, float]]:
    """And its parts. The engine gives the flight, its energy and its arrival, and `ao`'s smooth model the bits.

    The true rate changes with every wavelength flown, which drowns the slope that says where to fly.
    """
    rate_bps = Coverage(network, run["users/position_m"], run["users/active"])(run["uavs/position_m"])
    efficiency = (rate_bps.sum(-1) * network.scenario.time.slot_s + 1) / run.summary["energy_j"]
    spec, miss_m = network.uavs.specs[0], run.summary.get("arrival_error_m", 0 * efficiency)
    beyond_m = torch.nn.functional.softplus(miss_m - AIM * spec.arrival_tolerance_m)
    # Wide misses are left to the guard.
    beyond_m = spec.arrival_tolerance_m * (beyond_m / spec.arrival_tolerance_m).log1p()
    loss = (_MISS * beyond_m / (spec.max_speed_mps * network.scenario.time.duration_s) - efficiency.log()).mean()
    return loss, {"reward": efficiency.mean().item(), "arrival_error_m": miss_m.mean().item()}

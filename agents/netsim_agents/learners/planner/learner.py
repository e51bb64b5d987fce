"""Trains the planner's flight: first to imitate `ao`'s, then by gradients through the engine."""

import dataclasses
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from netsim import Action, Controller, InputError, Network, Observation
from netsim.errors import require_whole
from netsim.learning import Learner, Task
from netsim.physics.arrays import put, to_numpy
from netsim.scenario.channels import Channels
from netsim_agents.common.link import (
    OWN_MODEL,
    THRESHOLD,
    note_ignored,
)
from netsim_agents.learners.planner.agent import NAME, NeuralPlanner, airframe_of, steer
from netsim_agents.learners.planner.policy import Cockpit, Policy, View
from netsim_agents.optimisers.coverage import Coverage
from netsim_agents.optimisers.missions import FlightSearch

_KEPT_USERS = 16  # of a demonstration's, so that all of them stack
_STEEPEST = 1.0  # a full push is taken to change the efficiency by at most this many slots' worth
_AIM = 0.2  # the share of the arrival tolerance that it aims within, so that the guard has little to do
_MISS = 1.0  # missing the destination by 1% of the UAV's range costs as much as this many % of efficiency
_MOST_SLOTS = 1000  # gradients pass through every slot of a mission


class _Pilot(Controller):
    """Flies the policy with gradients intact, and leaves the radio silent. The guard's searches have no gradient."""

    controls, batched = ("flight", "radio"), True

    def __init__(self, policy: Policy, cockpit: Cockpit) -> None:
        self._policy, self._cockpit = policy, cockpit

    def act(self, obs: Observation) -> Action:
        wanted = steer(self._policy, {0: self._cockpit}, obs)
        if getattr(wanted, "requires_grad", False):
            wanted.register_hook(self._tamed)
        return Action(acceleration_mps2=wanted)

    def _tamed(self, slope: Tensor) -> Tensor:
        """Near a choice between two ways round, one episode's gradient explodes and would swamp the batch's."""
        network = self.setup.network
        most = _STEEPEST / (len(slope) * network.slots * network.uavs.specs[0].max_acceleration_mps2)
        return (slope * (most / slope.norm(dim=-1, keepdim=True)).clamp(max=1)).nan_to_num()


def _airspace(network: Network) -> Network:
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


class PlannerLearner(Learner):
    """For the first `imitation` share of the budget, a step adds one of `ao`'s flights and fits the policy to them.

    After that, a step flies `batch` missions and climbs the gradient of their efficiency.
    """

    trains = NAME
    default_steps = 200

    def __init__(self, width: int = 128, batch: int = 64, imitation: float = 0.6, learning_rate: float = 1e-3) -> None:
        require_whole("width", width, 2, 4096)
        require_whole("batch", batch, 1, 65_536)
        if not (0 <= imitation <= 1 and 0 < learning_rate < 1):
            raise InputError("imitation must be from 0 to 1, and learning_rate between 0 and 1")
        self._width, self._batch, self._imitation, self._learning_rate = width, batch, imitation, learning_rate

    def start(self, task: Task) -> None:
        for network in task.networks:
            if network.uavs.commanded.tolist() != [True] or not network.users.secondary.any():
                raise InputError(f"{NAME} trains on one commanded UAV, with secondary users to fly for")
            if network.slots > _MOST_SLOTS or not network.scenario.in_step:
                raise InputError(f"{NAME} trains on missions of at most {_MOST_SLOTS:,} slots, without jitter")
            note_ignored(network, f"{NAME} learns to fly", THRESHOLD, OWN_MODEL)
        self._airframes = sorted({airframe_of(network, 0) for network in task.networks})
        self._policy = Policy(self._width).to(task.device)
        fitted = [values for name, values in self._policy.named_parameters() if not name.startswith("trim")]
        self._fitting, self._tuning = torch.optim.Adam(fitted), torch.optim.Adam(self._policy.trim.parameters())
        self._shown: list[Tensor] = []  # a View's fields and the pushes, with a row for each slot

    def step(self, task: Task) -> dict[str, float]:
        network = task.draw_network()
        if task.progress < self._imitation:
            self._demonstrate(task, network)
            return {"loss": self._imitate()}
        return self._tune(task, network, (task.progress - self._imitation) / (1 - self._imitation))

    def _demonstrate(self, task: Task, network: Network) -> None:
        """Add the flight that `ao`'s trajectory step finds in a new world."""
        cockpit, airspace = Cockpit(network, 0), _airspace(network)
        with torch.no_grad():
            run = task.rollout(_Pilot(self._policy, cockpit), 1, network=airspace)
        users_m, active, uavs_m = (to_numpy(run[x][0]) for x in ("users/position_m", "users/active", "uavs/position_m"))
        search = FlightSearch(network, 0, users_m, active, uavs_m)
        search.mission = dataclasses.replace(search.mission, tolerance_m=_AIM * search.mission.tolerance_m)
        (velocity_mps,) = search.best(search.starts_mps())
        state = search.mission.states(velocity_mps)
        seen = state[:, 0], state[:, 1], np.arange(network.slots, 0.0, -1), users_m, active
        view = cockpit.view(*(put(x, task.device) for x in seen))
        pushes = cockpit.pushes(put(velocity_mps[:-1], task.device), put(velocity_mps[1:], task.device))
        missing = _KEPT_USERS - view.wanting.shape[-1]  # a negative padding crops
        users, wanting = (torch.nn.functional.pad(x, (0, 0, 0, missing)) for x in (view.users, view.wanting[..., None]))
        rows = [x.float() for x in (view.own, users, wanting[..., 0], pushes)]
        self._shown = [torch.cat(pair) for pair in zip(self._shown, rows, strict=True)] if self._shown else rows

    def _imitate(self) -> float:
        most = int(self._shown[2].any(0).cumsum(0).argmax()) + 1  # users, without the padding
        for _ in range(30):
            rows = torch.randint(len(self._shown[0]), (256,))
            own, users, wanting, pushes = (x[rows] for x in self._shown)
            # Where turning left and right are equally good, a median takes one of them and a mean neither.
            loss = (self._policy(View(own, users[:, :most], wanting[:, :most])) - pushes).abs().mean()
            self._policy.zero_grad()
            loss.backward()
            self._fitting.step()
        return loss.item()

    def _tune(self, task: Task, network: Network, progress: float) -> dict[str, float]:
        """The engine gives the flight, its energy and its arrival, and `ao`'s smooth model gives the bits.

        The true rate changes with every wavelength flown, which drowns the slope that says where to fly.
        """
        pilot = _Pilot(self._policy, Cockpit(network, 0))
        run = task.rollout(pilot, self._batch, gradients=True, network=_airspace(network))
        rate_bps = Coverage(network, run["users/position_m"], run["users/active"])(run["uavs/position_m"])
        efficiency = (rate_bps.sum(-1) * network.scenario.time.slot_s + 1) / run.summary["energy_j"]
        spec, miss_m = network.uavs.specs[0], run.summary.get("arrival_error_m", 0 * efficiency)
        beyond_m = torch.nn.functional.softplus(miss_m - _AIM * spec.arrival_tolerance_m)
        # Wide misses are left to the guard.
        beyond_m = spec.arrival_tolerance_m * (beyond_m / spec.arrival_tolerance_m).log1p()
        loss = (_MISS * beyond_m / (spec.max_speed_mps * network.scenario.time.duration_s) - efficiency.log()).mean()
        self._tuning.zero_grad()
        loss.backward(inputs=list(self._policy.trim.parameters()))
        norm = torch.nn.utils.clip_grad_norm_(self._policy.trim.parameters(), 0.03)
        schedule = min(0.1 + 20 * progress, (1 + math.cos(math.pi * progress)) / 2)
        self._tuning.param_groups[0]["lr"] = self._learning_rate * schedule
        if norm.isfinite():
            self._tuning.step()
        return {"reward": efficiency.mean().item(), "arrival_error_m": miss_m.mean().item()}

    def controller(self) -> Controller:
        return NeuralPlanner(self.weights())

    def weights(self) -> dict[str, Any]:
        policy = {name: values.cpu() for name, values in self._policy.state_dict().items()}
        return {"width": self._width, "airframes": self._airframes, "policy": policy}

    def state(self) -> dict[str, Any]:
        optimisers = [optimiser.state_dict() for optimiser in (self._fitting, self._tuning)]
        return {"policy": self._policy.state_dict(), "optimisers": optimisers, "shown": self._shown}

    def restore(self, state: dict[str, Any]) -> None:
        self._policy.load_state_dict(state["policy"])
        for optimiser, saved in zip((self._fitting, self._tuning), state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        self._shown = [rows.to(self._policy.context.weight.device) for rows in state["shown"]]

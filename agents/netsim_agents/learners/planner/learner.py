"""Trains the planner's flight: to imitate `ao`'s trajectory step, and then if asked by gradients through the engine."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from netsim import Controller, InputError, Network
from netsim.errors import require_whole
from netsim.learning import Learner, Task
from netsim.physics.arrays import put, to_numpy
from netsim_agents.common.link import OWN_MODEL, THRESHOLD, note_ignored
from netsim_agents.learners.planner.agent import NAME, NeuralPlanner, airframe_of
from netsim_agents.learners.planner.features import View
from netsim_agents.learners.planner.lessons import Lesson, correction, whole_flight
from netsim_agents.learners.planner.policy import Policy
from netsim_agents.learners.planner.trainee import Idle, Trainee, mission_loss, without_radio
from netsim_agents.rules.flying import served_by

_KEPT_USERS = 16  # of a demonstration's, so that all of them stack
_USUAL = {True: (1.0, 4), False: (0.6, 1)}  # `imitation` and `flights`, with and without `lookahead`
_FITS, _FITTING_RATE = 30, 2e-3  # updates for each new flight, and their peak learning rate
_MOST_SLOTS = 1000  # gradients pass through every slot of a mission


class PlannerLearner(Learner):
    """For the first `imitation` share of the budget, a step adds `flights` lessons and fits the policy to all so far.

    After that, a step flies `batch` missions and climbs the gradient of their efficiency.
    With `lookahead=False` the policy takes no aim, and learns only the scenario's own mission.
    """

    trains = NAME
    default_steps = 200

    def __init__(
        self,
        width: int = 128,
        batch: int = 64,
        imitation: float | None = None,
        learning_rate: float = 1e-3,
        flights: int | None = None,
        lookahead: bool = True,
    ) -> None:
        require_whole("width", width, 2, 4096)
        require_whole("batch", batch, 1, 65_536)
        require_whole("flights", 1 if flights is None else flights, 1, 1024)
        if not (0 <= (imitation or 0) <= 1 and 0 < learning_rate < 1):
            raise InputError("imitation must be from 0 to 1, and learning_rate between 0 and 1")
        self._width, self._batch, self._learning_rate, self._lookahead = width, batch, learning_rate, lookahead
        self._given = imitation, flights

    def start(self, task: Task) -> None:
        for network in task.networks:
            if network.uavs.commanded.tolist() != [True] or not network.users.secondary.any():
                raise InputError(f"{NAME} trains on one commanded UAV, with secondary users to fly for")
            if network.slots > _MOST_SLOTS or not network.scenario.in_step:
                raise InputError(f"{NAME} trains on missions of at most {_MOST_SLOTS:,} slots, without jitter")
            note_ignored(network, f"{NAME} learns to fly", THRESHOLD, OWN_MODEL)
        self._airframes = sorted({airframe_of(network, 0) for network in task.networks})
        self._kept_users = min(max(served_by(network, 0).sum() for network in task.networks), _KEPT_USERS)
        self._build(task.device)

    def _build(self, device: str | torch.device) -> None:
        (imitation, flights), usual = self._given, _USUAL[bool(self._lookahead)]
        self._imitation, self._flights = usual[0] if imitation is None else imitation, flights or usual[1]
        self._policy = Policy(self._width, self._lookahead).to(device)
        fitted = [values for name, values in self._policy.named_parameters() if not name.startswith("trim")]
        self._fitting, self._tuning = (
            torch.optim.Adam(fitted, fused=True),
            torch.optim.Adam(self._policy.trim.parameters()),
        )
        self._shown: list[Tensor] = []  # a View's fields and the pushes, with a row for each slot

    def step(self, task: Task) -> dict[str, float]:
        network = task.draw_network()
        if task.progress < self._imitation:
            self._keep(self._lessons(task, network), task.device)
            return {"loss": self._imitate(task.progress / self._imitation)} if self._shown else {}
        return self._tune(task, network, (task.progress - self._imitation) / (1 - self._imitation))

    def _lessons(self, task: Task, network: Network) -> list[Lesson]:
        """From `flights` new worlds."""
        run = task.rollout(Idle(), self._flights, network=without_radio(network))
        users_m, active, uavs_m = (to_numpy(run[x]) for x in ("users/position_m", "users/active", "uavs/position_m"))
        if not self._policy.aimed:
            return [whole_flight(network, *world) for world in zip(users_m, active, uavs_m, strict=True)]
        wanting = active.any(1) & network.users.secondary
        places_m = (users_m * active[..., None]).sum(1, float) / active.sum(1).clip(1)[..., None]
        policy = self._policy.frozen()
        found = [correction(network, policy, *world, task.rng) for world in zip(places_m, wanting, strict=True)]
        return [lesson for lesson in found if lesson]

    def _keep(self, lessons: list[Lesson], device: str) -> None:
        tables = [self._shown] if self._shown else []
        kept = self._shown[2].shape[-1] if self._shown else self._kept_users
        for view, pushes in lessons:
            own, users, wanting, pushes = (put(np.array(x, np.float32), device) for x in (*view, pushes))
            missing = kept - wanting.shape[-1]  # a negative padding crops
            tables.append([own, pad(users, (0, 0, 0, missing)), pad(wanting, (0, missing)), pushes])
        self._shown = [torch.cat(rows) for rows in zip(*tables, strict=True)]

    def _imitate(self, progress: float) -> float:
        aimed = self._policy.aimed
        most = int(self._shown[2].any(0).cumsum(0).argmax()) + 1  # users, without the padding
        if aimed:
            self._fitting.param_groups[0]["lr"] = _FITTING_RATE * min(1.0, 0.02 + 1.5 * (1 - progress))
        for _ in range(_FITS * self._flights):
            # Later corrections are of a better policy, so they are drawn more often.
            rows = ((1 - torch.rand(256)) ** (0.6 if aimed else 1) * len(self._shown[0])).ceil().long() - 1
            own, users, wanting, pushes = (x[rows] for x in self._shown)
            # Where turning left and right are equally good, a median takes one of them and a mean neither.
            loss = (self._policy(View(own, users[:, :most], wanting[:, :most])) - pushes).abs().mean()
            self._policy.zero_grad()
            loss.backward()
            self._fitting.step()
        return loss.item()

    def _tune(self, task: Task, network: Network, progress: float) -> dict[str, float]:
        run = task.rollout(Trainee(self._policy, network), self._batch, gradients=True, network=without_radio(network))
        loss, parts = mission_loss(network, run)
        self._tuning.zero_grad()
        loss.backward(inputs=list(self._policy.trim.parameters()))
        norm = torch.nn.utils.clip_grad_norm_(self._policy.trim.parameters(), 0.03)
        schedule = min(0.1 + 20 * progress, (1 + math.cos(math.pi * progress)) / 2)
        self._tuning.param_groups[0]["lr"] = self._learning_rate * schedule
        if norm.isfinite():
            self._tuning.step()
        return parts

    def controller(self) -> Controller:
        return NeuralPlanner(self.weights())

    def weights(self) -> dict[str, Any]:
        policy = {name: values.cpu() for name, values in self._policy.state_dict().items()}
        return {"width": self._width, "airframes": self._airframes, "policy": policy, "lookahead": self._lookahead}

    def state(self) -> dict[str, Any]:
        optimisers = [optimiser.state_dict() for optimiser in (self._fitting, self._tuning)]
        return self.weights() | {"optimisers": optimisers, "shown": self._shown}

    def restore(self, state: dict[str, Any]) -> None:
        self._lookahead = state.get("lookahead", False)  # release 0.1.0 had none
        self._build(self._policy.context.weight.device)
        self._policy.load_state_dict(state["policy"])
        for optimiser, saved in zip((self._fitting, self._tuning), state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        self._shown = [rows.to(self._policy.context.weight.device) for rows in state["shown"]]

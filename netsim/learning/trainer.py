"""The training loop. All that it needs to go on lies in one file, and the others are derived from that."""

import copy
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from netsim.control.loading import MANIFEST
from netsim.errors import InputError, RunError
from netsim.learning.checkpoint import load_checkpoint, save_checkpoint
from netsim.learning.curves import Curves
from netsim.learning.evaluation import MAX_EVALUATIONS, WORK_RATIO, Evaluation, curve_row
from netsim.learning.folder import BEST, LATEST, RECORD, STATE, begin, controller_name, copy_source, write_json
from netsim.learning.learner import Learner, Task
from netsim.running import Result, interval

_STATE_KIND = "resuming"


@dataclass(frozen=True)
class Status:
    """What a progress display is told after every step."""

    share: float  # of the budget
    step: int
    score: float  # of the last evaluation; NaN if there is none
    wall_s: float


class Trainer:
    def __init__(self, learner: Learner, task: Task, folder: Path, record: dict[str, Any]) -> None:
        self._learner, self._task, self._folder, self._record = learner, task, folder, record
        settings = record["settings"]
        self._evaluation = Evaluation(task.networks, settings["eval_episodes"]) if settings["eval_episodes"] else None
        self._curves = Curves()
        self._step = 0
        self._best: dict[str, Any] = {}  # step, score and weights
        self._evaluation_s = 0.0  # how long the last one took
        self._wall_origin_s, self._cpu_origin_s = time.monotonic(), time.process_time()

    def run(self, resume: bool, checkpoint_s: float, report: Callable[[Status], None] | None) -> None:
        if resume and (self._folder / STATE).exists():
            self._restore(load_checkpoint(self._folder / STATE, _STATE_KIND))
            copy_source(self._learner, self._folder)
            self._publish()
        else:
            self._evaluate()
        next_save_s = 0.0
        while (share := self._share()) < 1:
            self._task.progress = share
            values = self._learner.step(self._task)
            self._step += 1
            self._curves.add("train", self._counters(), values or {})
            finished = self._share() >= 1
            if finished or self._evaluation_due():
                self._evaluate()
            if finished or time.monotonic() >= next_save_s:
                began_s = time.monotonic()
                self._save()
                # A large replay buffer is saved less often, so that saving takes at most a twentieth of the time.
                next_save_s = began_s + (checkpoint_s and max(checkpoint_s, 20 * (time.monotonic() - began_s)))
            if report:
                report(Status(self._share(), self._step, self._curves.last("evaluation", "score"), self._wall_s()))

    def _wall_s(self) -> float:
        return time.monotonic() - self._wall_origin_s

    def _counters(self) -> dict[str, float]:
        return {
            "step": self._step,
            "episodes": self._task.episodes,
            "slots": self._task.slots,
            "wall_s": self._wall_s(),
            "cpu_s": time.process_time() - self._cpu_origin_s,
        }

    def _share(self) -> float:
        """The budget spent at the end of the last step, so that a finished training stays finished."""
        budget = self._record["budget"]
        if "steps" in budget:
            return min(1.0, self._step / budget["steps"])
        return min(1.0, self._curves.last("train", "wall_s") / (60 * budget["minutes"])) if self._step else 0.0

    def _evaluation_due(self) -> bool:
        if self._evaluation is None:
            return False
        if every := self._record["settings"]["eval_every"]:
            return self._step % every == 0
        since = {name: now - self._curves.last("evaluation", name) for name, now in self._counters().items()}
        budget = self._record["budget"]
        if "minutes" in budget:
            return since["wall_s"] >= max(60 * budget["minutes"] / MAX_EVALUATIONS, WORK_RATIO * self._evaluation_s)
        spaced = since["step"] >= budget["steps"] / MAX_EVALUATIONS
        return spaced and self._evaluation.earned(since["step"], since["slots"])

    def _evaluate(self) -> None:
        if self._evaluation is None:
            return
        weights, began_s, random_state = self._weights(), time.monotonic(), self._random_state()
        result = self._evaluation.run(self._learner.controller())
        score = self._score(result, self._evaluation)
        self._set_random_state(random_state)  # so that how often it is evaluated changes nothing that is learnt
        self._evaluation_s = time.monotonic() - began_s
        self._curves.add("evaluation", self._counters(), {"score": score} | curve_row(result))
        if math.isfinite(score) and score >= self._best.get("score", -math.inf):
            self._best = {"step": self._step, "score": score, "weights": copy.deepcopy(weights)}

    def _score(self, result: Result, evaluation: Evaluation) -> float:
        """The learner's own, or else the mean of the chosen figure, negated if less is better."""
        chosen = self._record["settings"].get("score")
        if chosen is None:
            return float(self._learner.score(result))
        figure = chosen.removeprefix("-")
        mean = interval(result.figures[figure])[0]
        if math.isnan(mean) and not self._step and not evaluation.applies(figure, self._learner.controller()):
            raise InputError(f"--score: {figure} does not apply to {result.scenario}")
        return mean if figure == chosen else -mean

    def _weights(self) -> dict[str, Any]:
        weights = self._learner.weights()
        if _holds_nan(weights):
            raise RunError(f"training diverged: the weights hold NaN at step {self._step}; try a lower learning rate")
        return weights

    def _random_state(self) -> dict[str, Any]:
        state = {"numpy": self._task.rng.bit_generator.state, "torch": torch.get_rng_state()}
        device = torch.device(self._task.device)
        return (
            state if device.type == "cpu" else state | {"device": torch.get_device_module(device).get_rng_state(device)}
        )

    def _set_random_state(self, state: dict[str, Any]) -> None:
        self._task.rng.bit_generator.state = state["numpy"]
        torch.set_rng_state(state["torch"])
        if "device" in state:
            device = torch.device(self._task.device)
            torch.get_device_module(device).set_rng_state(state["device"], device)

    def _save(self) -> None:
        self._weights()
        curves = {
            group: {name: torch.tensor(column, dtype=torch.float64) for name, column in columns.items()}
            for group, columns in self._curves.columns.items()
        }
        state = {"learner": self._learner.state(), "random": self._random_state(), "best": self._best, "curves": curves}
        if self._step == 1:  # only now, so that a training which cannot take a step replaces nothing
            begin(self._folder, self._record, self._learner)
        save_checkpoint(self._folder / STATE, _STATE_KIND, state | {"counters": self._counters()})
        self._publish()

    def _restore(self, state: dict[str, Any]) -> None:
        counters = state["counters"]
        self._step, self._task.episodes, self._task.slots = counters["step"], counters["episodes"], counters["slots"]
        self._wall_origin_s -= counters["wall_s"]
        self._cpu_origin_s -= counters["cpu_s"]
        self._best = state["best"]
        self._curves = Curves(
            {
                group: {name: data.tolist() for name, data in columns.items()}
                for group, columns in state["curves"].items()
            }
        )
        self._learner.restore(state["learner"])
        self._set_random_state(state["random"])

    def _publish(self) -> None:
        """Write everything that follows from the state. Resuming does it again, in case a kill came between files."""
        folder, kind, weights = self._folder, self._learner.trains, self._weights()
        save_checkpoint(folder / LATEST, kind, weights)
        save_checkpoint(folder / BEST, kind, self._best.get("weights", weights))
        write_json(folder / MANIFEST, {"controller": controller_name(self._learner), "options": {}, "weights": BEST})
        about = {"learner": self._record["learner"], "scenario": self._task.networks[0].scenario.name}
        self._curves.write(folder, about, self._evaluation.units if self._evaluation else None)
        best = {"best_step": self._best.get("step", self._step), "best_score": self._best.get("score")}
        self._record["spent"] = self._counters() | best | {"finished": self._share() >= 1}
        write_json(folder / RECORD, self._record)


def _holds_nan(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_holds_nan, value.values() if isinstance(value, dict) else value))
    return isinstance(value, torch.Tensor) and bool(value.isnan().any())

"""The `d3qn-sac` learner."""

from typing import Any

from netsim import Controller, Result
from netsim.learning import Learner, Task
from netsim_agents.learners.d3qn_sac.presets import guided_learner, learner_for


class D3qnSacLearner(Learner):
    """It hands everything to the learner of its `preset`, whose settings are its other options."""

    trains = "d3qn-sac"

    def __init__(self, preset: str = "tuned", **options: Any) -> None:
        self._given, self.chosen = (preset, options), learner_for(preset, options)
        self.default_steps = self.chosen.default_steps

    def start(self, task: Task) -> None:
        self._task = task
        self.chosen.start(task)

    def restore(self, state: dict[str, Any]) -> None:
        if "preset" not in state:  # a folder of release 0.1.0
            self.chosen = guided_learner(*self._given)
            self.chosen.start(self._task)
        self.chosen.restore(state)

    def step(self, task: Task) -> dict[str, float]:
        return self.chosen.step(task)

    def controller(self) -> Controller:
        return self.chosen.controller()

    def weights(self) -> dict[str, Any]:
        return self.chosen.weights()

    def state(self) -> dict[str, Any]:
        return self.chosen.state()

    def score(self, result: Result) -> float:
        return self.chosen.score(result)

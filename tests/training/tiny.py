"""A learner that uses every source of state the trainer must keep, at next to no cost."""

import numpy as np
import torch

import netsim
from netsim.learning import Learner
from netsim.learning.checkpoint import load_checkpoint


class Power(netsim.Controller):
    """The last station serves the last user, on one block."""

    controls, batched = ("radio",), True

    def __init__(self, weights=None, value=0.0):
        self.value = float(load_checkpoint(weights)["value"]) if weights else value

    def act(self, obs):
        torch.rand(1)  # evaluation must not shift the learner's draws
        schedule, beams = np.full_like(obs.issued.schedule, -1), np.zeros_like(obs.issued.beams)
        schedule[..., -1, 0, 0] = len(obs.network.users) - 1
        beams[..., -1, 0, 0, 0] = [0.05, 0.15, 0.45][
            int(10 * np.nan_to_num(self.value)) % 3
        ]  # one for each power level
        return netsim.Action(schedule=schedule, beams=beams)


class Tiny(Learner):
    trains = "Power"

    def __init__(self, rate=0.5, fault="none"):
        self.rate, self.fault = rate, fault

    def start(self, task):
        if self.fault == "misfit":
            raise netsim.InputError("this scenario does not fit")
        self.value = torch.randn((), requires_grad=True)
        self.optimiser = torch.optim.SGD([self.value], self.rate, momentum=0.9)
        self.buffer = []

    def step(self, task):
        if self.fault == "late":
            raise netsim.InputError("the buffer would be too large")
        network = task.draw_network()
        rate_bps = float(task.rollout(self.controller(), 4, network=network).summary["sum_rate_bps"].mean())
        self.buffer.append(rate_bps / 1e6)
        target = torch.randn(()) + self.buffer[task.rng.integers(len(self.buffer))] + task.progress
        self.value.grad = (self.value - target).detach()
        self.optimiser.step()
        if len(self.buffer) == 3 and self.fault == "crash":
            raise ZeroDivisionError("on purpose")
        if len(self.buffer) == 3 and self.fault == "nan":
            self.value.data.fill_(torch.nan)
        late = {"late": 1.0} if len(self.buffer) > 2 else {}
        return {"reward": rate_bps, "value": self.value.item(), "blocks": network.subchannels} | late

    def controller(self):
        return Power(value=self.value.item())

    def score(self, result):
        return result.summary["sum_rate_bps"]

    def weights(self):
        return {"value": self.value.detach()}

    def state(self):
        buffer = np.array(self.buffer) if self.fault == "numpy" else self.buffer
        return self.weights() | {"optimiser": self.optimiser.state_dict(), "buffer": buffer}

    def restore(self, state):
        self.value.data.copy_(state["value"])
        self.optimiser.load_state_dict(state["optimiser"])
        self.buffer = state["buffer"]

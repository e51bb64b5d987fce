"""A learner of your own: tune a zero-forcing precoder by gradient ascent through the simulator.

netsim train mu-miso -c examples/own_learner.py:PrecoderLearner -o precoder --set time.duration_s=0.002
netsim run mu-miso -c precoder
"""

import torch

import netsim
from netsim.learning import Learner
from netsim.learning.checkpoint import load_checkpoint
from netsim.physics.arrays import put


class Precoder(netsim.Controller):
    """One station serves all its users on every subchannel, with beams H^H (H H^H + ridge I)^-1 of equal power."""

    controls = ("radio",)
    batched = True

    def __init__(self, weights=None):
        # A training folder makes the controller with `weights` alone.
        self.log_ridge = load_checkpoint(weights)["log_ridge"] if weights else torch.tensor(2.0)

    def reset(self, setup):
        network = setup.network
        if len(network.stations) != 1 or len(network.users) != network.layers:
            raise netsim.InputError("it needs one station with a layer for each user, as in mu-miso")
        self.amplitude = (network.stations.max_power_w[0] / (network.subchannels * network.layers)) ** 0.5

    def act(self, obs):
        device = self.log_ridge.device
        channels = put(obs.channels(), device).swapaxes(-2, -3)  # [..., S, D, U, A]
        users = torch.arange(channels.shape[-2], device=device)
        gram = channels @ channels.mH + self.log_ridge.exp() * torch.eye(len(users), device=device)
        beams = torch.linalg.solve(gram, channels).conj().resolve_conj()
        beams = beams * (self.amplitude / beams.norm(dim=-1, keepdim=True))
        return netsim.Action(schedule=users.expand(beams.shape[:-1]), beams=beams)


class PrecoderLearner(Learner):
    trains = "Precoder"
    default_steps = 30

    def __init__(self, rate=0.3, batch=4):
        self.rate, self.batch = rate, batch

    def start(self, task):
        self.precoder = Precoder()
        self.precoder.log_ridge = self.precoder.log_ridge.to(task.device).requires_grad_()
        self.optimiser = torch.optim.Adam([self.precoder.log_ridge], self.rate)

    def step(self, task):
        rate_bps = task.rollout(self.precoder, self.batch, gradients=True).summary["sum_rate_bps"].mean()
        self.optimiser.zero_grad()
        (-rate_bps.log()).backward()
        self.optimiser.step()
        return {"reward": rate_bps.item(), "ridge": self.precoder.log_ridge.exp().item()}

    def controller(self):
        return self.precoder

    def weights(self):
        return {"log_ridge": self.precoder.log_ridge.detach()}

    def state(self):
        return self.weights() | {"optimiser": self.optimiser.state_dict()}

    def restore(self, state):
        self.precoder.log_ridge.data.copy_(state["log_ridge"])
        self.optimiser.load_state_dict(state["optimiser"])

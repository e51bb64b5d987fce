"""Lines 6 to 9 of Algorithm 1: one state, one action, and the projections."""

import numpy as np
import torch
from torch import Tensor

from netsim import Action, Observation, Setup
from netsim.physics.arrays import Array
from netsim_agents.learners.d3qn_sac.form import Form
from netsim_agents.learners.d3qn_sac.paper.networks import Encoded, Policy
from netsim_agents.learners.d3qn_sac.paper.settings import Settings
from netsim_agents.learners.d3qn_sac.paper.state import state_of
from netsim_agents.learners.d3qn_sac.radio import Radio
from netsim_agents.learners.d3qn_sac.surface import modulus_penalty, on_unit_circle

_MEMORY = 0.98  # of the moving average of efficiency. It rises from 0, and is the state's only sign of time
_AMPLITUDE = 0.5  # of a beam's number, in units of the amplitude of an equal share of the power


class Paper(Form):
    preset, settings_type, policy_type = "paper", Settings, Policy
    sized_by = ("antennas", "users")

    def reset(self, setup: Setup) -> None:
        super().reset(setup)
        self.charged: list[np.ndarray] = []  # at each decision, eqs. 20 to 23 with their betas: [...]

    @torch.no_grad()
    def act(self, obs: Observation) -> Action:
        radio = self._radio = Radio(self._guard, False, self._station, obs)
        state = state_of(obs, self._station, radio, self._flight.moving_efficiency(obs, _MEMORY))
        tensors = {name: self._tensor(name, values) for name, values in state.items()}
        self._choice, raw = self._choose(self._policy.encoder(tensors), tensors["allowed"])
        self._asked_mps2 = self._flight.asked(obs, raw["flight"])
        self._sent_mps2 = self._flight.command(obs, self._asked_mps2)
        self._setting = raw["surface"][..., 0] + 1j * raw["surface"][..., 1]
        real, imaginary = np.split(raw["beams"] * (self._choice > 0)[..., None], 2, -1)
        self._beams = (real + 1j * imaginary) * _AMPLITUDE * radio.each_w**0.5

        excess = self._flight.penalties(obs, self._asked_mps2, self._sent_mps2)
        excess |= {"power": (radio.load(self._beams) - 1).clip(0), "modulus": modulus_penalty(self._setting)}
        del excess["correction"]
        self.charged.append(
            np.sum([getattr(self.settings, f"{name}_penalty") * x[..., 0] for name, x in excess.items()], 0)
        )
        return super().act(obs)

    def _choose(self, z: Encoded, allowed: Tensor) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        raw = {part: self._array(values) for part, values in self._policy.actor.mode(z).items()}
        return self._array(self._policy.schedule(z, allowed).argmax(-1)), raw

    def flight(self, obs: Observation) -> Array:
        return self._sent_mps2

    def surface(self, obs: Observation) -> Array:
        return on_unit_circle(obs, self._setting)

    def radio(self, obs: Observation) -> tuple[Array, Array]:
        radio = Radio(self._guard, True, self._station, obs) if self.settings.guard else self._radio
        return radio.command(self._choice, self._beams)

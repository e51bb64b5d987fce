"""The guided form as it acts."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from netsim import Action, Observation, Setup
from netsim.physics.arrays import Array
from netsim_agents.common.link import OWN_MODEL, note_ignored
from netsim_agents.learners.d3qn_sac.form import Form
from netsim_agents.learners.d3qn_sac.guided.beams import FramedRadio
from netsim_agents.learners.d3qn_sac.guided.policy import Policy, of_chosen
from netsim_agents.learners.d3qn_sac.guided.settings import Settings
from netsim_agents.learners.d3qn_sac.guided.surface import Surface, ranked_users
from netsim_agents.learners.d3qn_sac.surface import modulus_penalty, on_unit_circle


class Guided(Form):
    preset, settings_type, policy_type = "guided", Settings, Policy
    sized_by = ("antennas",)

    def tied_to(self) -> tuple[str, ...]:
        return () if self.settings.compact else self.sized_by

    def reset(self, setup: Setup) -> None:
        super().reset(setup)
        note_ignored(setup.network, "d3qn-sac picks the user that its surface helps", OWN_MODEL)

    @torch.no_grad()
    def act(self, obs: Observation) -> Action:
        self._ranked = ranked_users(self.setup, obs, self._guard.forecaster.channel(obs), self._station)
        self._mission = self._policy.encode(self._tensor("mission", self._flight.features(obs, self._ranked)))
        return super().act(obs)

    def flight(self, obs: Observation) -> Array:
        asked = self._flight.asked(obs, self._continuous("flight", self._mission, self._flight))
        sent = self._flight.command(obs, asked)
        self._charge(lambda: self._flight.penalties(obs, asked, sent))
        return sent

    def surface(self, obs: Observation) -> Array:
        surface = Surface(self.setup, self.settings, obs, self._guard.forecaster.channel(obs), self._ranked)
        elements = self._policy.surface(self._tensor("elements", surface.features), self._mission)
        wanted = surface.asked(self._continuous("surface", elements, surface))
        self._charge(lambda: {"modulus": modulus_penalty(wanted)})
        return on_unit_circle(obs, wanted)

    def radio(self, obs: Observation) -> tuple[Array, Array]:
        radio = FramedRadio(self._guard, self.settings, self._station, obs)
        links = self._policy.links(self._tensor("links", radio.features()), self._mission)
        chosen = self._discrete(links, self._tensor("allowed", radio.allowed), radio)
        choice = self._array(chosen)
        if self.settings.compact:
            beams = radio.closed_form(choice)
        else:
            beams = radio.asked(choice, self._continuous("beams", of_chosen(links, chosen), radio))
        self._charge(lambda: radio.penalties(beams))
        return radio.command(choice, beams)

    # Training overrides `_tensor` and the methods below, to explore and to keep what was seen and done.

    def _continuous(self, component: str, z: Tensor, coding: Any) -> np.ndarray:
        return self._array(self._policy.actors[component].mode(z))

    def _discrete(self, links: Tensor, allowed: Tensor, radio: FramedRadio) -> Tensor:
        return self._policy.schedule(links, allowed).argmax(-1)

    def _charge(self, penalties: Any) -> None:
        """`penalties` is a function, since only training needs them worked out."""

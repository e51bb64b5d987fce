"""The `d3qn-sac` controller."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from netsim import Action, InputError, Network, Observation, Setup
from netsim.errors import require_whole
from netsim.learning.checkpoint import load_checkpoint
from netsim.physics.arrays import Array, like, phase_of, to_numpy
from netsim_agents.common.limits import require_no_link_cap
from netsim_agents.common.link import (
    OWN_MODEL,
    note_ignored,
    note_unused_sic,
)
from netsim_agents.common.sequence import InSequence
from netsim_agents.guards import Protection
from netsim_agents.learners.d3qn_sac.flight import Flight
from netsim_agents.learners.d3qn_sac.policy import Policy, of_chosen, seeded_policy
from netsim_agents.learners.d3qn_sac.radio import Radio
from netsim_agents.learners.d3qn_sac.settings import PRESETS, Settings, settings_of
from netsim_agents.learners.d3qn_sac.surface import Surface, modulus_penalty, ranked_users


def fitting_station(network: Network) -> int:
    """The station that the agent commands, or an InputError that says why the scenario does not fit."""
    stations, commanded = network.stations, np.flatnonzero(network.stations.commanded)
    counts = len(network.uavs), len(network.surfaces), len(commanded)
    if counts != (1, 1, 1):
        raise InputError(
            "d3qn-sac needs one UAV, one surface and one commanded station, as in irs-uav; "
            f"{network.scenario.name} has {counts[0]}, {counts[1]} and {counts[2]}"
        )
    station = int(commanded[0])
    if not stations.secondary[station] or stations.levels_w[station].size or not stations.members[station].size:
        raise InputError(f"d3qn-sac needs {stations.names[station]} to be secondary, with users and no power levels")
    require_no_link_cap(network, [station])
    network.surfaces.require_plain("d3qn-sac")
    return station


class D3qnSac(InSequence):
    """The IRS paper's agent: a D3QN schedules, and SAC sets the acceleration, the surface and the beams.

    With `weights`, it takes the form that was trained, and only `guard` may be changed.
    Without, it is the untrained network that `netsim train --seed SEED` starts from.
    """

    controls = ("flight", "surface", "radio")
    batched = True

    def __init__(self, weights: str | None = None, preset: str = "tuned", seed: int = 0, **options: Any) -> None:
        require_whole("seed", seed, 0, 2**63 - 1)
        self.settings, self._seed = settings_of(preset, options), seed
        self.policy: Policy | None = None
        self.untrained = weights is None
        if weights is not None:
            self.files = (Path(weights),)
            self._load(weights, PRESETS[preset] | options)

    def _load(self, path: str, options: dict[str, Any]) -> None:
        saved = load_checkpoint(path, "d3qn-sac")
        try:
            form = saved["form"] | {"guard": options.get("guard", saved["form"]["guard"])}
            self.settings = Settings(**form)
            self.policy = seeded_policy(self.settings, saved["antennas"], 0)
            self.policy.load_state_dict(saved["policy"])
        except (KeyError, TypeError, RuntimeError):
            raise InputError(f"{path}: these weights do not fit this version of d3qn-sac") from None
        for name, value in form.items():
            if options.get(name, value) != value:
                raise InputError(f"{path} was trained with {name}={value}, which cannot be changed afterwards")

    def reset(self, setup: Setup) -> None:
        self._station = fitting_station(setup.network)
        antennas = int(setup.network.stations.antennas[self._station])
        self._policy = self.policy or seeded_policy(self.settings, antennas, self._seed)
        if antennas != self._policy.antennas and not self.settings.compact:
            raise InputError(
                f"the weights set beams for {self._policy.antennas} antennas, but "
                f"{setup.network.stations.names[self._station]} has {antennas}; train on this scenario"
            )
        self._device = next(self._policy.parameters()).device
        self._flight = Flight(setup, self._station, self.settings.guard)
        self._guard = Protection(setup, margin=self.settings.guard)
        note_ignored(setup.network, "d3qn-sac picks the user that its surface helps", OWN_MODEL)
        note_unused_sic(setup, "d3qn-sac")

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
        return like(phase_of(wanted)[..., None, :].astype(obs.network.propagation.complex), obs.issued.coefficients)

    def radio(self, obs: Observation) -> tuple[Array, Array]:
        radio = Radio(self._guard, self.settings, self._station, obs)
        links = self._policy.links(self._tensor("links", radio.features()), self._mission)
        chosen = self._discrete(links, self._tensor("allowed", radio.allowed), radio)
        choice = self._array(chosen)
        if self.settings.compact:
            beams = radio.closed_form(choice)
        else:
            beams = radio.asked(choice, self._continuous("beams", of_chosen(links, chosen), radio))
        self._charge(lambda: radio.penalties(beams))
        return radio.command(choice, beams)

    # Training overrides the methods below, to explore and to keep what was seen and done.

    def _tensor(self, name: str, features: np.ndarray) -> Tensor:
        return torch.as_tensor(features if self.setup.lead else features[None], device=self._device)

    def _array(self, values: Tensor) -> np.ndarray:
        return to_numpy(values if self.setup.lead else values[0])

    def _continuous(self, component: str, z: Tensor, coding: Any) -> np.ndarray:
        return self._array(self._policy.actors[component].mode(z))

    def _discrete(self, links: Tensor, allowed: Tensor, radio: Radio) -> Tensor:
        return self._policy.schedule(links, allowed).argmax(-1)

    def _charge(self, penalties: Any) -> None:
        """`penalties` is a function, since only training needs them worked out."""

"""The default form as it acts."""

import numpy as np
import torch
from torch import Tensor, nn

from netsim import Action, Observation, Setup
from netsim.physics.arrays import Array, length, like, norm2, to_numpy
from netsim.physics.beams import limited_beam
from netsim_agents.learners.d3qn_sac.flight import least_power_w, level
from netsim_agents.learners.d3qn_sac.form import Form
from netsim_agents.learners.d3qn_sac.heads import Actor, DuelingQ
from netsim_agents.learners.d3qn_sac.radio import Radio
from netsim_agents.learners.d3qn_sac.surface import on_unit_circle
from netsim_agents.learners.d3qn_sac.tuned import features
from netsim_agents.learners.d3qn_sac.tuned.backlog import BACKLOG_FEATURES, Backlog, backlog_features
from netsim_agents.learners.d3qn_sac.tuned.settings import Settings
from netsim_agents.rules.phasing import co_phased_for

ROUNDS = 32  # of a slot's schedule, where there are queues
_OVERSPEED = 1.25  # the highest speed that it can ask for, over the limit
_FULL_PUSH = 0.75  # the gap in speed, over the limit, that asks for the whole acceleration
_SHARPNESS = 6.0  # of the softmax over users
_POWER_RANGE = 2.0  # natural logarithms either way
_DEEPEST_NULL_DB = 40.0


class ShareActor(Actor):
    """Its numbers, one for each item, become shares that sum to 1."""

    def mode(self, z: Tensor) -> Tensor:
        return (_SHARPNESS * super().mode(z)).softmax(-2)

    def sample(self, z: Tensor) -> tuple[Tensor, Tensor]:
        action, log_density = super().sample(z)
        return (_SHARPNESS * action).softmax(-2), log_density


class Policy(nn.Module):
    """No weight belongs to one user, antenna, subchannel or element, so their numbers may change after training."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        local = settings.local_width
        self.schedule = DuelingQ(features.LINK_FEATURES + BACKLOG_FEATURES, local)
        self.actors = nn.ModuleDict(
            {
                "flight": Actor(features.FLIGHT_FEATURES, settings.width, 2),
                "surface": ShareActor(features.USER_FEATURES, local, 1),
                "beams": Actor(features.BEAM_FEATURES, local, 2),
            }
        )


class Tuned(Form):
    preset, settings_type, policy_type = "tuned", Settings, Policy

    def reset(self, setup: Setup) -> None:
        super().reset(setup)
        network = setup.network
        self._members = network.stations.members[self._station]
        self._backlog = Backlog(network, self._members, setup.lead)
        self._least_w = least_power_w(network)
        self._rates_bps, self._decisions = np.zeros(setup.lead), 0

    @torch.no_grad()
    def act(self, obs: Observation) -> Action:
        self._due = self._backlog.due(obs)
        return super().act(obs)

    def flight(self, obs: Observation) -> Array:
        seen = features.flight_features(self._flight, obs, self._station, self._due, self._so_far(obs))
        self._asked_mps2 = self._flight.asked(obs, self._pushes(obs, self._continuous("flight", seen)))
        return self._flight.command(obs, self._asked_mps2)

    def _pushes(self, obs: Observation, raw: np.ndarray) -> np.ndarray:
        """The first number is a speed to settle at. As a push ahead, half its range would do nothing at top speed."""
        spec, time = obs.network.uavs.specs[0], self.setup.scenario.time
        wanted_mps = np.interp(raw[..., 0], (-1, 1), (spec.min_speed_mps, _OVERSPEED * spec.max_speed_mps))
        step_s = time.slot_s * time.every(self.setup.scenario.part("flight").period_s)
        full_push_mps = max(_FULL_PUSH * spec.max_speed_mps, spec.max_acceleration_mps2 * step_s)
        return np.stack([(wanted_mps - length(to_numpy(obs.uavs.velocity_mps))) / full_push_mps, raw[..., 1]], -1)

    def _so_far(self, obs: Observation) -> list[np.ndarray]:
        """The share of the mission flown, its mean rate, and its excess energy. They set the price of a joule."""
        flown, duration_s = obs.slot / obs.network.slots, obs.network.slots * self.setup.scenario.time.slot_s
        self._rates_bps = self._rates_bps + to_numpy(obs.users.rate_bps)[..., self._members].sum(-1)
        efficiency = self._rates_bps / max(self._decisions, 1) / self._backlog.band_hz
        excess = to_numpy(obs.uavs.energy_j)[..., 0] / (self._least_w * duration_s) - flown
        self._decisions += 1
        return [2 * flown - 1 + 0 * excess, flown * (3 * level(efficiency) + 1), np.minimum(2 * excess, 4)]

    def surface(self, obs: Observation) -> Array:
        """Each user's share weighs the setting that adds the reflected paths in phase at that user."""
        channel = self._guard.forecaster.channel(obs)
        shares = self._continuous("surface", features.user_features(obs, channel, self._station, self._due))
        shares = shares * (to_numpy(obs.users.active)[..., self._members, None] + 1e-9)
        users = (like(np.full(self.setup.lead, user), obs.users.gain) for user in self._members)
        settings = np.stack([to_numpy(co_phased_for(self.setup, channel, 0, user)) for user in users], -2)
        return on_unit_circle(obs, (shares.astype(np.float32) * settings).sum(-2))

    def radio(self, obs: Observation) -> tuple[Array, Array]:
        radio = Radio(self._guard, self.settings.guard, self._station, obs)
        links = features.link_features(radio)
        choice = self._schedule(radio, links)
        return radio.command(choice, self._beams(radio, choice, features.beam_features(links, choice)))

    def _schedule(self, radio: Radio, links: np.ndarray) -> np.ndarray:
        """With queues it goes through the band in rounds, and takes what each round should send off them."""
        subchannels, due, choices = links.shape[-3], self._due, []
        size = -(-subchannels // ROUNDS) if self._backlog.queued else subchannels
        for first in range(0, subchannels, size):
            part = slice(first, first + size)
            seen = np.empty((*links[..., part, :, :].shape[:-1], links.shape[-1] + BACKLOG_FEATURES), np.float32)
            seen[..., : links.shape[-1]] = links[..., part, :, :]
            seen[..., links.shape[-1] :] = backlog_features(due)[..., None, :, :]
            choices.append(self._discrete(radio, part, seen, due))
            if self._backlog.queued:
                given = choices[-1][..., None, :] == 1 + np.arange(len(self._members))[:, None]
                due = (due - (radio.efficiency[..., part] * given).sum(-1, keepdims=True) / subchannels).clip(0)
        return np.concatenate(choices, -1)

    def _beams(self, radio: Radio, choice: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """Two numbers a subchannel: its claim on the power, and the depth of its null towards the primary user."""
        claim, depth = np.moveaxis(self._continuous("beams", seen), -1, 0)
        claim = np.exp(_POWER_RANGE * claim) * (choice > 0)
        power_w = radio.total_w * claim / np.maximum(claim.sum(-1, keepdims=True), 1e-9)
        leak_w = radio.each_w * norm2(radio.victim) * 10 ** (_DEEPEST_NULL_DB / 20 * (depth - 1))
        return limited_beam(radio.channel(choice), radio.victim, power_w, leak_w)

    # Training overrides the methods below, to explore and to keep what was seen and done.

    def _continuous(self, head: str, seen: np.ndarray) -> np.ndarray:
        return self._array(self._policy.actors[head].mode(self._tensor(head, seen)))

    def _discrete(self, radio: Radio, part: slice, seen: np.ndarray, due: np.ndarray) -> np.ndarray:
        """The choices for this `part` of the band."""
        links, allowed = self._tensor("links", seen), self._tensor("allowed", radio.allowed)
        return self._array(self._policy.schedule.choose(links, allowed))

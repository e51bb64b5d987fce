"""`random`: random choices that keep protection and arrive."""

import math

import numpy as np

from netsim import Action, Controller, Observation, Setup
from netsim.physics.arrays import Array, cis, like, norm2
from netsim_agents.guards import Arrival, Outlook, Protection
from netsim_agents.guards.protection import HEADROOM
from netsim_agents.rules.blocks import Blocks, as_commands, level_table_w, levelled

_TRIES = 8  # draws of blocks and levels, before the guard mends the last one


class Random(Controller):
    """Random accelerations, phases, users and beams, kept feasible by the guards.

    Blocks and power levels are drawn again until protection holds.
    """

    controls = ("flight", "surface", "radio")
    batched = True

    def reset(self, setup: Setup) -> None:
        network = setup.network
        self._arrival, self._guard = Arrival(setup), Protection(setup)
        self._push_mps2 = np.array([uav.max_acceleration_mps2 for uav in network.uavs.specs]).reshape(-1, 1)
        self._levelled = levelled(network, setup.stations)
        self._smooth = np.setdiff1d(setup.stations, self._levelled)
        self._tickets = _Tickets(setup, self._smooth), _Tickets(setup, self._levelled)
        self._antennas = network.stations.antenna_mask[self._smooth, None, :]
        self._each_w = (network.stations.max_power_w[self._smooth, None] / network.subchannels).astype(np.float32)
        if self._levelled.size:
            self._levels_w = level_table_w(network, self._levelled)[self._levelled].astype(network.propagation.real)
            self._level_count = np.array([[len(network.stations.levels_w[s])] for s in self._levelled], np.uint32)

    def act(self, obs: Observation) -> Action:
        setup, network, fields = self.setup, self.setup.network, {}
        if setup.uavs.size:
            wanted_mps2 = (2 * setup.draws.uniform(len(network.uavs), 3) - 1) * self._push_mps2
            fields["acceleration_mps2"] = self._arrival(obs, wanted_mps2)
        if setup.surfaces.size:
            phase_rad = 2 * math.pi * setup.draws.uniform(len(network.surfaces), network.elements)
            drawn = like(cis(phase_rad.astype(network.propagation.real)), obs.issued.coefficients)
            fields["coefficients"] = setup.merged("surface", drawn, obs.issued.coefficients)
            obs = obs.after(coefficients=fields["coefficients"])
        if setup.stations.size:
            fields["schedule"], fields["beams"] = self._radio(obs)
        return Action(**fields)

    def _radio(self, obs: Observation) -> tuple[Array, Array]:
        network, draws, issued = self.setup.network, self.setup.draws, obs.issued
        schedule, beams = np.full(issued.schedule.shape, -1), np.zeros(issued.beams.shape, network.propagation.complex)
        if self._smooth.size:
            user = self._tickets[0].deal(draws.words(*self._tickets[0].shape))
            beam = draws.complex_normal(len(self._smooth), network.antennas, network.subchannels).mT * self._antennas
            schedule[..., 0][..., self._smooth, :] = user
            beams[..., 0, :][..., self._smooth, :, :] = (
                beam * np.sqrt(self._each_w * (user >= 0) / norm2(beam))[..., None]
            )
        schedule, beams = like(schedule, issued.beams), like(beams, issued.beams)
        if not self._levelled.size:
            return self._guard(obs, schedule, beams)
        outlook = self._guard.forecaster(obs)
        user, power_w, failed = self._draw_blocks(obs, outlook)
        schedule, beams = as_commands(outlook, user, power_w, schedule, beams)
        if self._smooth.size or failed.size == len(user):
            return self._guard(obs, schedule, beams)
        if failed.size:
            schedule[failed], beams[failed] = self._guard(obs.episode(failed), schedule[failed], beams[failed])
        return schedule, beams

    def _draw_blocks(self, obs: Observation, outlook: Outlook) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Users and powers, [B, S, D], and the episodes in which no draw kept protection."""
        network, stations, victims = self.setup.network, self._levelled, self._guard.victims
        users, blocks, tickets = network.users, Blocks.of(self._guard, obs, outlook), self._tickets[1]
        words = self.setup.draws.words(_TRIES, *tickets.shape).reshape(-1, _TRIES, *tickets.shape)
        user = np.full((len(words), len(network.stations), network.subchannels), -1)
        power_w, pending = np.zeros(user.shape, blocks.gain.dtype), np.arange(len(words))
        gain, secondary = blocks.gain[:, stations[:, None], victims], ~network.stations.primary[stations]
        din_w, budget_w = blocks.din_w[:, victims], blocks.budget_w[:, victims]
        limit_w, min_sinr = (
            x[victims, None].astype(gain.dtype)
            for x in (users.max_interference_w * HEADROOM, users.min_sinr / HEADROOM)
        )
        for attempt in range(_TRIES):
            drawn = words[pending, attempt]
            chosen = tickets.deal(drawn)
            level = (drawn[..., : network.subchannels] & 0xFFF) % self._level_count
            sent_w = self._levels_w[np.arange(len(stations))[:, None], level] * (chosen >= 0)
            user[pending[:, None], stations], power_w[pending[:, None], stations] = chosen, sent_w
            heard_w = gain[pending] * sent_w[:, :, None]  # [B, X, Y, D]
            holds = chosen[:, ~secondary, None] == victims[:, None]
            primary_w, leak_w = heard_w[:, ~secondary], heard_w[:, secondary].sum(1)
            signal_w, others_w = (primary_w * holds).sum(1), (primary_w * ~holds).sum(1)
            weak = (leak_w > limit_w) | (signal_w <= min_sinr * (din_w[pending] + leak_w + others_w))
            broken = (holds.any(1) & weak) | (leak_w >= budget_w[pending])
            pending = pending[broken.reshape(len(pending), -1).any(1)]
            if not pending.size:
                break
        return user, power_w, pending


class _Tickets:
    """Deals subchannels to the users of some stations, within the number that each may hold."""

    def __init__(self, setup: Setup, stations: np.ndarray) -> None:
        network, rows, free = setup.network, [], []
        self._subchannels = subchannels = network.subchannels
        for station in stations:
            members = network.stations.members[station]
            held, primary = network.users.max_subchannels[members], network.stations.primary[station]
            free.append(len(members) > 0 and not primary and (held >= subchannels).all())
            rows.append(
                members
                if free[-1]
                else np.repeat(members, np.minimum(held, max(1, subchannels // max(len(members), 1))))
            )
        self.shape = len(rows), max([subchannels, *map(len, rows)])
        self._tickets = np.array([np.pad(row, (0, self.shape[1] - len(row)), constant_values=-1) for row in rows], int)
        # Padding beyond a station's own tickets and subchannels must never be dealt.
        self._unused = (
            np.arange(self.shape[1]) >= np.array([max(len(row), subchannels) for row in rows])[:, None]
        ) * np.uint32(2**32 - 1)
        self._free, self._counts = (
            np.array(free, bool)[:, None],
            np.array([max(len(row), 1) for row in rows], np.uint32)[:, None],
        )
        self._rows = np.arange(len(rows))[:, None]

    def deal(self, words: np.ndarray) -> np.ndarray:
        """Random words [..., X, W] -> users [..., X, D]. The low 12 bits of each word are left for other uses."""
        place = (words[..., : self._subchannels] >> 12) % self._counts if self._free.any() else 0
        if not self._free.all():
            place = np.where(self._free, place, (words | self._unused).argsort(-1)[..., : self._subchannels])
        return self._tickets[self._rows, place]

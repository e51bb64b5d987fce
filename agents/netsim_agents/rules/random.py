"""`random`: random choices that keep protection and arrive."""

import numpy as np

from netsim import Action, Controller, Observation, Setup
from netsim.physics.arrays import Array, as_slice, cast, like, norm2
from netsim.scenario.draws import turn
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
        self._smooth_rows = as_slice(self._smooth)
        self._tickets = _Tickets(setup, self._smooth), _Tickets(setup, self._levelled)
        self._antennas = network.stations.antenna_mask[self._smooth, None, :]
        self._each_w = (network.stations.max_power_w[self._smooth, None] / network.subchannels).astype(np.float32)
        if self._levelled.size:
            self._levels_w = level_table_w(network, self._levelled)[self._levelled].astype(network.propagation.real)
            self._level_count = np.array([[len(network.stations.levels_w[s])] for s in self._levelled], np.uint32)
            self._first_level = np.arange(len(self._levelled))[:, None] * self._levels_w.shape[1]

    def act(self, obs: Observation) -> Action:
        setup, network, fields = self.setup, self.setup.network, {}
        if setup.uavs.size:
            wanted_mps2 = (2 * setup.draws.uniform(len(network.uavs), 3) - 1) * self._push_mps2
            fields["acceleration_mps2"] = self._arrival(obs, wanted_mps2)
        if setup.surfaces.size:
            drawn = cast(turn(setup.draws.words(len(network.surfaces), network.elements)), network.propagation.complex)
            drawn = like(drawn, obs.issued.coefficients)
            mine_only = len(setup.surfaces) == len(network.surfaces)
            fields["coefficients"] = drawn if mine_only else setup.merged("surface", drawn, obs.issued.coefficients)
            obs = obs.after(coefficients=fields["coefficients"])
        if setup.stations.size:
            fields["schedule"], fields["beams"] = self._radio(obs)
        return Action(**fields)

    def _radio(self, obs: Observation) -> tuple[Array, Array]:
        network, draws, issued = self.setup.network, self.setup.draws, obs.issued
        schedule, beams = (
            np.zeros(issued.schedule.shape, int) - 1,
            np.zeros(issued.beams.shape, network.propagation.complex),
        )
        if self._smooth.size:
            user = self._tickets[0].deal(draws.words(*self._tickets[0].shape))
            beam = draws.complex_normal(len(self._smooth), network.antennas, network.subchannels).mT * self._antennas
            scale = np.sqrt(self._each_w / norm2(beam)) * (user >= 0)
            schedule[..., 0][..., self._smooth_rows, :] = user
            beams[..., 0, :][..., self._smooth_rows, :, :] = beam * scale[..., None]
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
        network, stations, tickets = self.setup.network, self._levelled, self._tickets[1]
        blocks, subchannels = Blocks.of(self._guard, obs, outlook), network.subchannels
        words = self.setup.draws.words(_TRIES, *tickets.shape).reshape(-1, _TRIES, *tickets.shape)
        pending, protects = np.arange(len(words)), _Check(self._guard, blocks, stations)
        kept_user, kept_w = (
            np.empty((len(words), len(stations), subchannels), int),
            np.empty((len(words), len(stations), subchannels), blocks.gain.dtype),
        )
        for attempt in range(_TRIES):
            drawn = words[pending, attempt]
            chosen = tickets.deal(drawn)
            level = ((drawn[..., :subchannels] & 0xFFF) * self._level_count >> 12) + self._first_level
            sent_w = self._levels_w.take(level) * (chosen >= 0)
            kept_user[pending], kept_w[pending] = chosen, sent_w
            pending = pending[~protects(pending, chosen, sent_w)]
            if not pending.size:
                break
        shape = len(words), len(network.stations), subchannels
        user, power_w = np.full(shape, -1), np.zeros(shape, kept_w.dtype)
        user[:, stations], power_w[:, stations] = kept_user, kept_w
        return user, power_w, pending


class _Check:
    """Whether drawn blocks and levels keep every primary user protected."""

    def __init__(self, guard: Protection, blocks: Blocks, stations: np.ndarray) -> None:
        users, self._blocks, self._stations = guard.network.users, blocks, stations
        self._primary = guard.network.stations.primary[stations]
        self._limit_w, self._min_sinr = (
            users.max_interference_w * HEADROOM * (guard.share or 1),
            users.min_sinr / HEADROOM,
        )
        self._gain, self._share = np.ascontiguousarray(blocks.gain), guard.share or 1
        self._others = guard.victims[~np.isin(users.station[guard.victims], stations)]

    def __call__(self, episodes: np.ndarray, user: np.ndarray, power_w: np.ndarray) -> np.ndarray:
        """[B], [B, X, D], [B, X, D] -> [B]"""
        _, count, users, subchannels = self._gain.shape
        broken = np.zeros(user[:, 0].shape, bool)
        for row in np.flatnonzero(self._primary):
            holder = np.maximum(user[:, row], 0)
            place, first = holder * subchannels + np.arange(subchannels), episodes[:, None] * (users * subchannels)
            at_first = first * count + place
            heard_w = [
                self._gain.take(at_first + s * users * subchannels) * power_w[:, x]
                for x, s in enumerate(self._stations)
            ]
            leak_w = sum(heard_w[x] for x in np.flatnonzero(~self._primary))
            others_w = sum(heard_w[x] for x in np.flatnonzero(self._primary) if x != row)
            din_w = self._blocks.din_w.take(first + place) + leak_w / self._share + others_w
            weak = (leak_w > self._limit_w.take(holder)) | (heard_w[row] <= self._min_sinr.take(holder) * din_w)
            broken |= weak & (user[:, row] >= 0)
        if self._others.size:
            gain = self._gain[episodes[:, None, None], self._stations[~self._primary, None], self._others]
            leak_w = (gain * power_w[:, ~self._primary, None]).sum(1)
            broken |= (leak_w >= self._blocks.budget_w[episodes[:, None], self._others]).any(1)
        return broken @ np.ones(subchannels, bool) == 0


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
        self._first = np.arange(len(rows))[:, None] * self.shape[1]
        self._any_free, self._all_free = any(free), all(free)

    def deal(self, words: np.ndarray) -> np.ndarray:
        """Random words [..., X, W] -> users [..., X, D]. The low 12 bits of each word are left for other uses."""
        place = (words[..., : self._subchannels] >> 16) * self._counts >> 16 if self._any_free else 0
        if not self._all_free:
            shuffled = (words | self._unused).argsort(-1)[..., : self._subchannels]
            place = np.where(self._free, place, shuffled) if self._any_free else shuffled
        return self._tickets.take(self._first + place)

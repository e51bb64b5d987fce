"""`random`: random choices that keep protection and arrive."""

import numpy as np

from netsim import InputError, Network, Observation, Setup
from netsim.compiled import kernel
from netsim.physics.arrays import Array, abs2, cast, like, scaled, to_numpy
from netsim.physics.beams import matched_scale
from netsim.scenario.draws import Draws, turn
from netsim_agents.common.sequence import InSequence
from netsim_agents.guards import Arrival, Protection
from netsim_agents.rules.link_gains import LinkGains, as_commands, levelled
from netsim_agents.rules.link_scheduler import LinkScheduler
from netsim_agents.rules.random_allocation import (
    RandomAllocation,
    RandomScheduler,
    deal,
    following,
    random_scheduler,
    spare_bits,
)


class Random(InSequence):
    """Random accelerations, phases, users, beams and powers, kept feasible by the guards.

    Subchannels and power levels are drawn again until protection holds, and the guard mends a last try that fails.
    A continuous power is uniform from 0 to its equal share; with `power=full` it is all of that share.
    """

    controls = ("flight", "surface", "radio")
    batched = True

    def __init__(self, power: str = "uniform") -> None:
        if power not in ("uniform", "full"):
            raise InputError(f"power must be uniform or full, not {power}")
        self._full = power == "full"

    def reset(self, setup: Setup) -> None:
        network = setup.network
        self._arrival, self._guard = Arrival(setup), Protection(setup, own_users=True)
        self._limits_mps2 = np.array([[uav.max_acceleration_mps2] for uav in network.uavs.specs])
        self._beams, self._allocation = network.shared(_radios, tuple(setup.stations.tolist()))

    def flight(self, obs: Observation) -> Array:
        shares = 2 * self.setup.draws.uniform(len(obs.network.uavs), 3) - 1
        return self._arrival(obs, shares * self._limits_mps2)

    def surface(self, obs: Observation) -> Array:
        setup, network = self.setup, obs.network
        phases = cast(turn(setup.draws.words(len(network.surfaces), network.elements)), network.propagation.complex)
        for surface in np.flatnonzero(network.surfaces.sides > 1).tolist() if network.surfaces.any_two_sided else ():
            reflected = setup.draws.uniform(int(network.surfaces.elements[surface]))
            phases[..., surface, :] = network.surfaces.shared_out(surface, phases[..., surface, :], reflected)
        setting = setup.merged("surface", like(phases, obs.issued.beams), obs.issued.coefficients)
        return self._guard.surface(obs, setting, fill=1.0)

    def radio(self, obs: Observation) -> tuple[Array, Array]:
        guard, draws = self._guard, self.setup.draws
        schedule, beams = self._beams.draw(obs, draws, self._full)
        if self._allocation is None:
            return guard(obs, schedule, beams)
        forecast = guard.forecaster(obs)
        user, power_w, failed = self._allocation.draw(LinkGains.of(guard, obs, forecast), to_numpy(obs.serving), draws)
        schedule, beams = like(schedule, forecast.mean), like(beams, forecast.mean)
        schedule, beams = as_commands(forecast, user, power_w, schedule, beams)
        if self._beams.stations or guard.out_of_step or guard.forecaster.remembers or failed.size == len(user):
            return guard(obs, schedule, beams)
        if failed.size:
            schedule[failed], beams[failed] = guard(obs.episode(failed), schedule[failed], beams[failed])
        return schedule, beams


class RandomBeams:
    """For stations of continuous power: a random user, direction and power on each subchannel.

    One with `layers: all` serves all its users.
    """

    def __init__(self, network: Network, stations: tuple[int, ...]) -> None:
        self._network, self.stations, layout = network, stations, network.stations
        serve_all = tuple(station for station in stations if layout.all_layers[station] and layout.secondary[station])
        self._every_link = LinkScheduler(network, serve_all) if serve_all else None
        self._scheduler = random_scheduler(network, tuple(station for station in stations if station not in serve_all))
        self._shape = network.command_shapes()["beams"]
        self._antennas = int(network.stations.antennas[~network.stations.jammer].max())  # a jammer changes no draw

    def draw(self, obs: Observation, draws: Draws, full: bool) -> tuple[np.ndarray, np.ndarray]:
        """A schedule and beams in which the other stations are silent."""
        network, shape = self._network, draws.lead + self._shape
        schedule, beams = np.full(shape[:-1], -1), np.zeros(shape, network.propagation.complex)
        if count := len(self._scheduler.stations):
            words = draws.words(*self._scheduler.claims.shape)
            directions = draws.complex_normal(count, self._antennas, network.subchannels)
            radios = self._scheduler, network.stations.antennas, network.stations.subchannel_w, full
            _point(draws.lead, words, directions, to_numpy(obs.serving), schedule, beams, *radios)
        if self._every_link is None:
            return schedule, beams
        each = len(network.users), network.subchannels
        exists = network.stations.antenna_mask[to_numpy(obs.serving)][..., None, :]
        aim = cast(draws.complex_normal(*each, network.antennas) * exists, beams.dtype)
        score, share = draws.uniform(*each), 1 - draws.uniform(*each)
        links = self._every_link.by_score(obs, aim, score, 0 * score)
        return links.commands(links.full_w * (1.0 if full else share), schedule, beams)


def _radios(network: Network, stations: tuple[int, ...]) -> tuple[RandomBeams, RandomAllocation | None]:
    with_levels = tuple(levelled(network, np.array(stations, int)).tolist())
    beams = RandomBeams(network, tuple(station for station in stations if station not in with_levels))
    return beams, RandomAllocation(network, with_levels, stations) if with_levels else None


@kernel
def _point(
    words: np.ndarray,
    directions: np.ndarray,
    serving: np.ndarray,
    schedule: np.ndarray,
    beams: np.ndarray,
    /,
    scheduler: RandomScheduler,
    antennas: np.ndarray,
    each_w: np.ndarray,
    full: bool,
) -> None:
    """[X, W], [X, A, D], [U] -> [S, D, L], [S, D, L, A]"""
    user, scheduler = np.empty(schedule.shape[1], np.int64), following(scheduler, serving)
    for x, station in enumerate(scheduler.stations):
        deal(scheduler, x, words[x], user)
        for d in range(len(user)):
            if user[d] < 0:
                continue
            schedule[station, d, 0], size = user[d], 0.0
            for antenna in range(antennas[station]):
                size += abs2(directions[x, antenna, d])
            share = 1.0 if full else (spare_bits(words[x, d]) + 0.5) / 4096
            scale = matched_scale(size, each_w[station] * share)
            for antenna in range(antennas[station]):
                beams[station, d, 0, antenna] = scaled(directions[x, antenna, d], scale)

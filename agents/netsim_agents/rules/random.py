"""`random`: random choices that keep protection and arrive."""

import numpy as np

from netsim import Network, Observation, Setup
from netsim.compiled import kernel
from netsim.physics.arrays import Array, abs2, cast, like, scaled
from netsim.physics.beams import matched_scale
from netsim.scenario.draws import Draws, turn
from netsim_agents.common.sequence import InSequence
from netsim_agents.guards import Arrival, Protection
from netsim_agents.rules.link_gains import LinkGains, as_commands, levelled
from netsim_agents.rules.random_allocation import RandomAllocation, RandomScheduler, deal, random_scheduler


class Random(InSequence):
    """Random accelerations, phases, users and beams, kept feasible by the guards.

    Subchannels and power levels are drawn again until protection holds, and the guard mends a last try that fails.
    """

    controls = ("flight", "surface", "radio")
    batched = True

    def reset(self, setup: Setup) -> None:
        network = setup.network
        self._arrival, self._guard = Arrival(setup), Protection(setup)
        self._limits_mps2 = np.array([[uav.max_acceleration_mps2] for uav in network.uavs.specs])
        self._beams, self._allocation = network.shared(_radios, tuple(setup.stations.tolist()))

    def flight(self, obs: Observation) -> Array:
        shares = 2 * self.setup.draws.uniform(len(obs.network.uavs), 3) - 1
        return self._arrival(obs, shares * self._limits_mps2)

    def surface(self, obs: Observation) -> Array:
        setup, network = self.setup, obs.network
        phases = cast(turn(setup.draws.words(len(network.surfaces), network.elements)), network.propagation.complex)
        return setup.merged("surface", like(phases, obs.issued.beams), obs.issued.coefficients)

    def radio(self, obs: Observation) -> tuple[Array, Array]:
        guard, draws = self._guard, self.setup.draws
        schedule, beams = self._beams.draw(draws)
        if self._allocation is None:
            return guard(obs, schedule, beams)
        forecast = guard.forecaster(obs)
        user, power_w, failed = self._allocation.draw(LinkGains.of(guard, obs, forecast), draws)
        schedule, beams = like(schedule, forecast.mean), like(beams, forecast.mean)
        schedule, beams = as_commands(forecast, user, power_w, schedule, beams)
        if self._beams.stations.size or guard.out_of_step or guard.forecaster.remembers or failed.size == len(user):
            return guard(obs, schedule, beams)
        if failed.size:
            schedule[failed], beams[failed] = guard(obs.episode(failed), schedule[failed], beams[failed])
        return schedule, beams


class RandomBeams:
    """For stations of continuous power: a random user and direction on each subchannel, at equal power."""

    def __init__(self, network: Network, stations: tuple[int, ...]) -> None:
        self._network, self.stations = network, np.array(stations, int)
        self._scheduler, self._shape = random_scheduler(network, stations), network.command_shapes()["beams"]
        self._antennas = int(network.stations.antennas[~network.stations.jammer].max())  # a jammer changes no draw
        self._each_w = network.stations.subchannel_w

    def draw(self, draws: Draws) -> tuple[np.ndarray, np.ndarray]:
        """A schedule and beams in which the other stations are silent."""
        network, shape = self._network, draws.lead + self._shape
        schedule, beams = np.full(shape[:-1], -1), np.zeros(shape, network.propagation.complex)
        if self.stations.size:
            words = draws.words(*self._scheduler.claims.shape)
            directions = draws.complex_normal(len(self.stations), self._antennas, network.subchannels)
            radios = self._scheduler, self.stations, network.stations.antennas, self._each_w
            _point(draws.lead, words, directions, schedule, beams, *radios)
        return schedule, beams


def _radios(network: Network, stations: tuple[int, ...]) -> tuple[RandomBeams, RandomAllocation | None]:
    with_levels = tuple(levelled(network, np.array(stations, int)).tolist())
    beams = RandomBeams(network, tuple(station for station in stations if station not in with_levels))
    return beams, RandomAllocation(network, with_levels, stations) if with_levels else None


@kernel
def _point(
    words: np.ndarray,
    directions: np.ndarray,
    schedule: np.ndarray,
    beams: np.ndarray,
    /,
    scheduler: RandomScheduler,
    stations: np.ndarray,
    antennas: np.ndarray,
    each_w: np.ndarray,
) -> None:
    """[X, W], [X, A, D] -> [S, D, L], [S, D, L, A]"""
    user = np.empty(schedule.shape[1], np.int64)
    for x, station in enumerate(stations):
        deal(scheduler, x, words[x], user)
        for d in range(len(user)):
            if user[d] < 0:
                continue
            schedule[station, d, 0], size = user[d], 0.0
            for antenna in range(antennas[station]):
                size += abs2(directions[x, antenna, d])
            scale = matched_scale(size, each_w[station])
            for antenna in range(antennas[station]):
                beams[station, d, 0, antenna] = scaled(directions[x, antenna, d], scale)

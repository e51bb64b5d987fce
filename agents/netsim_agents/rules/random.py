"""`random`: random choices that keep protection and arrive."""

import math
from collections.abc import Iterator

import numpy as np

from netsim import Action, Controller, Observation, Setup
from netsim.physics.arrays import Array, as_slice, cast, like, norm2
from netsim.scenario.draws import gaussian, turn, uniform
from netsim_agents.guards import Arrival, Protection
from netsim_agents.rules.link_gains import LinkGains, as_commands, levelled
from netsim_agents.rules.random_allocation import RandomAllocation, RandomScheduler

_WORDS_AHEAD = 20_000


class Random(Controller):
    """Random accelerations, phases, users and beams, kept feasible by the guards.

    Blocks and power levels are drawn again until protection holds, and the guard mends a last try that fails.
    """

    controls = ("flight", "surface", "radio")
    batched = True

    def reset(self, setup: Setup) -> None:
        self._arrival, self._guard = Arrival(setup), Protection(setup)
        stations = levelled(setup.network, setup.stations)
        self._smooth = np.array([station for station in setup.stations if station not in stations], int)
        self._random_allocation = RandomAllocation(setup, self._guard, stations) if stations.size else None
        self._scheduler = RandomScheduler(setup, self._smooth)
        self._drawn: Iterator[tuple[np.ndarray, ...]] = iter(())

    def act(self, obs: Observation) -> Action:
        setup, fields = self.setup, {}
        if (drawn := next(self._drawn, None)) is None:
            self._drawn = zip(*self._draw(obs.slots_left), strict=True)
            drawn = next(self._drawn)
        acceleration_mps2, coefficients, schedule, beams, random_allocation_words = drawn
        if setup.uavs.size:
            fields["acceleration_mps2"] = self._arrival(obs, acceleration_mps2)
        if setup.surfaces.size:
            fields["coefficients"] = setup.merged(
                "surface", like(coefficients, obs.issued.beams), obs.issued.coefficients
            )
            obs = obs.after(coefficients=fields["coefficients"])
        if setup.stations.size:
            fields["schedule"], fields["beams"] = self._protected(obs, schedule, beams, random_allocation_words)
        return Action(**fields)

    def _draw(self, most: int) -> list[np.ndarray]:
        """The next few decisions' choices, [n, ...], in one pass. How many there are changes no value."""
        setup, network, smooth = self.setup, self.setup.network, self._smooth
        shapes: list[tuple[int, ...]] = [
            (len(network.uavs) * ("flight" in setup.parts), 3),
            (len(network.surfaces) * ("surface" in setup.parts), network.elements),
            self._scheduler.shape,
            (len(smooth), network.antennas, network.subchannels),
            self._random_allocation.shape if self._random_allocation else (0,),
        ]
        ends = np.cumsum([math.prod(shape) for shape in shapes]).tolist()
        count = max(1, min(most, _WORDS_AHEAD // (math.prod(setup.lead) * max(ends[-1], 64))))
        words = setup.draws.words(count, ends[-1]).swapaxes(0, len(setup.lead))
        lead = words.shape[:-1]
        pushes, phases, users, directions, random_allocation = (
            words[..., start:end].reshape(lead + shape)
            for start, end, shape in zip([0, *ends], ends, shapes, strict=False)
        )
        limits_mps2 = np.array([uav.max_acceleration_mps2 for uav in network.uavs.specs[: shapes[0][0]]])[:, None]
        schedule = np.full(lead + network.command_shapes()["schedule"], -1)
        beams = np.zeros(
            (*schedule.shape[:-2], network.layers, network.antennas, network.subchannels), network.propagation.complex
        )
        if smooth.size:
            user, rows = self._scheduler.deal(users), as_slice(smooth)
            beam = gaussian(directions) * network.stations.antenna_mask[smooth, :, None]
            each_w = (network.stations.max_power_w[smooth, None] / network.subchannels).astype(np.float32)
            schedule[..., 0][..., rows, :] = user
            beams[..., 0, :, :][..., rows, :, :] = beam * (np.sqrt(each_w / norm2(beam.mT)) * (user >= 0))[..., None, :]
        coefficients = cast(turn(phases), network.propagation.complex)
        return [
            (2 * uniform(pushes) - 1) * limits_mps2,
            coefficients,
            schedule,
            np.moveaxis(beams, -1, -3),
            random_allocation,
        ]

    def _protected(self, obs: Observation, schedule: Array, beams: Array, words: np.ndarray) -> tuple[Array, Array]:
        if self._random_allocation is None:
            return self._guard(obs, schedule, beams)
        forecast = self._guard.forecaster(obs)
        user, power_w, failed = self._random_allocation.draw(LinkGains.of(self._guard, obs, forecast), words)
        schedule, beams = as_commands(
            forecast, user, power_w, like(schedule, forecast.mean), like(beams, forecast.mean)
        )
        if self._smooth.size or self._guard.out_of_step or failed.size == len(user):
            return self._guard(obs, schedule, beams)
        if failed.size:
            schedule[failed], beams[failed] = self._guard(obs.episode(failed), schedule[failed], beams[failed])
        return schedule, beams

"""Both guards round any controller."""

import dataclasses

from netsim import Action, Controller, Observation, Setup, load_controller
from netsim.control.controller import label_of
from netsim.control.loading import source_files
from netsim.physics.arrays import Array
from netsim_agents.common.sequence import InSequence
from netsim_agents.guards.arrival import Arrival
from netsim_agents.guards.channel_forecast import RISK, checked_risk
from netsim_agents.guards.protection import Protection


class Guarded(InSequence):
    """Another controller, with its beams kept within protection and its flight brought home on time.

    `protection=False` or `arrival=False` leaves a guard out. `risk` is the chance of a violation that it accepts under
    late or inexact reports. Other options go to `inner`.
    """

    def __init__(
        self,
        inner: str | Controller,
        protection: bool = True,
        arrival: bool = True,
        risk: float = RISK,
        **options: object,
    ) -> None:
        self.inner = load_controller(inner, **options)
        self.controls, self.devices = self.inner.controls, self.inner.devices
        self.batched, self.oracle, self.files = self.inner.batched, self.inner.oracle, source_files(self.inner)
        self.label = f"guarded {label_of(self.inner)}"
        self._protects, self._arrives, self._risk = protection, arrival, checked_risk(risk)

    def reset(self, setup: Setup) -> None:
        self.inner.setup = setup
        self.inner.reset(setup)
        self.logs = self.inner.logs
        self._arrival = Arrival(setup) if self._arrives and setup.uavs.size else None
        radiates = setup.stations.size or setup.network.surfaces.active[setup.surfaces].any()
        self._protection = Protection(setup, risk=self._risk, own_users=True) if self._protects and radiates else None

    def act(self, obs: Observation) -> Action:
        self._asked = self.setup.checked(self.inner.act(obs))
        guarded = {name: values for name, values in vars(super().act(obs)).items() if values is not None}
        return dataclasses.replace(self._asked, **guarded)

    # Where nothing new is sent, the last command stays in force, so that is what must be guarded.

    def flight(self, obs: Observation) -> Array:
        command = obs.issued if self._asked.acceleration_mps2 is None else self._asked
        return self._arrival(obs, command.acceleration_mps2) if self._arrival else None

    def surface(self, obs: Observation) -> Array:
        asked, standing = self._asked, obs.issued.coefficients
        merged = None if asked.coefficients is None else self.setup.merged("surface", asked.coefficients, standing)
        if not (self._protection and self._protection.gains.any_active):
            return merged
        command = obs.issued if asked.beams is None else asked
        return self._protection.surface(obs, standing if merged is None else merged, (command.schedule, command.beams))

    def radio(self, obs: Observation) -> tuple[Array, Array]:
        command = obs.issued if self._asked.beams is None else self._asked
        return self._protection(obs, command.schedule, command.beams) if self._protection else (None, None)

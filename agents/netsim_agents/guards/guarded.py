"""Both guards round any controller."""

import dataclasses

from netsim import Action, Controller, Observation, Setup, load_controller
from netsim.control.controller import label_of
from netsim.control.loading import source_files
from netsim_agents.guards.arrival import Arrival
from netsim_agents.guards.channel_forecast import RISK, checked_risk
from netsim_agents.guards.protection import Protection


class Guarded(Controller):
    """Another controller, with its beams kept within protection and its flight brought home on time."""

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
        self._protection = Protection(setup, risk=self._risk) if self._protects and setup.stations.size else None

    def act(self, obs: Observation) -> Action:
        action = self.setup.checked(self.inner.act(obs))
        # Where nothing new is sent, the last command stays in force, so that is what must be guarded.
        if self._arrival:
            wanted = obs.issued.acceleration_mps2 if action.acceleration_mps2 is None else action.acceleration_mps2
            action = dataclasses.replace(action, acceleration_mps2=self._arrival(obs, wanted))
        if self._protection:
            if action.coefficients is not None:
                obs = obs.after(coefficients=self.setup.merged("surface", action.coefficients, obs.issued.coefficients))
            radio = obs.issued if action.beams is None else action
            schedule, beams = self._protection(obs, radio.schedule, radio.beams)
            action = dataclasses.replace(action, schedule=schedule, beams=beams)
        return action

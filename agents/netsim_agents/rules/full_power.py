"""`full-power`: no power control at all."""

import numpy as np

from netsim import Action, Controller, InputError, Observation, Setup
from netsim.physics.arrays import to_numpy
from netsim_agents.guards import Protection
from netsim_agents.guards.channel_forecast import RISK, checked_risk
from netsim_agents.guards.serving import silence
from netsim_agents.rules.link_scheduler import LinkScheduler


def secondary_stations(setup: Setup) -> tuple[int, ...]:
    """A controller's secondary stations, or an InputError if the network has none with users."""
    stations = setup.network.stations
    if not setup.network.users.can_join[stations.commanded & stations.secondary].any():
        raise InputError("it needs a secondary station with users to command")
    return tuple(np.intersect1d(setup.stations, np.flatnonzero(stations.secondary)).tolist())


class FullPower(Controller):
    """Every link gets a matched beam and all the power that it may have. The guard then protects primary users.

    `margin` and `risk` go to that guard, as in `greedy`.
    """

    controls = ("radio",)
    batched = True

    def __init__(self, margin: bool = True, risk: float = RISK) -> None:
        self._margin, self._risk = margin, checked_risk(risk)

    def reset(self, setup: Setup) -> None:
        self._scheduler = setup.network.shared(LinkScheduler, secondary_stations(setup))
        self._guard = Protection(setup, self._margin, self._risk)

    def act(self, obs: Observation) -> Action:
        floor_w = to_numpy(obs.users.interference_w) + obs.network.users.noise_w[:, None]
        links = self._scheduler.by_rate(obs, self._guard.forecaster(obs).expected, floor_w)
        schedule, beams = self._guard(obs, *links.commands(links.full_w, *silence(obs)))
        return Action(schedule=schedule, beams=beams)

"""`full-power`: no power control at all."""

from netsim import Action, Controller, Observation, Setup
from netsim.physics.arrays import to_numpy
from netsim_agents.common.commands import silence
from netsim_agents.common.requirements import secondary_stations
from netsim_agents.guards import Protection
from netsim_agents.guards.channel_forecast import RISK, checked_risk
from netsim_agents.rules.link_scheduler import LinkScheduler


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
        self._guard = Protection(setup, self._margin, self._risk, own_users=True)

    def act(self, obs: Observation) -> Action:
        floor_w = to_numpy(obs.users.interference_w) + obs.network.users.noise_w[:, None]
        links = self._scheduler.by_rate(obs, self._guard.forecaster(obs).expected, floor_w)
        schedule, beams = self._guard(obs, *links.commands(links.full_w, *silence(obs)))
        return Action(schedule=schedule, beams=beams)

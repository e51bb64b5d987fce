"""`fp`: power control by fractional programming."""

from netsim import Action, Controller, Observation, Setup
from netsim_agents.common.link import CAP, OWN_MODEL, THRESHOLD, note_ignored, note_unused_sic
from netsim_agents.common.requirements import secondary_stations
from netsim_agents.guards.channel_forecast import RISK, checked_risk
from netsim_agents.optimisers.downlink import Downlink
from netsim_agents.optimisers.power_control import PowerControl
from netsim_agents.optimisers.stopping import checked_stop


class Fp(Controller):
    """Shen and Yu's closed-form updates of every link's power, for the highest weighted sum rate.

    It iterates at most `iterations` times, or until the rest promise under `tolerance` of the value.
    `margin=False` trusts late or inexact reports; `risk` is otherwise the chance of a violation that it accepts.
    """

    controls = ("radio",)
    batched = True

    def __init__(self, iterations: int = 100, tolerance: float = 1e-4, margin: bool = True, risk: float = RISK) -> None:
        self._stop, self._margin, self._risk = checked_stop(iterations, tolerance), margin, checked_risk(risk)

    def reset(self, setup: Setup) -> None:
        secondary_stations(setup)
        self._control = PowerControl(setup, Downlink(setup, self._margin, self._risk), True, *self._stop)
        note_ignored(setup.network, "fp optimises", THRESHOLD, CAP, OWN_MODEL)
        note_unused_sic(setup, "fp")

    def act(self, obs: Observation) -> Action:
        schedule, beams = self._control(obs)
        return Action(schedule=schedule, beams=beams)

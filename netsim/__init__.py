"""netsim: a discrete-event simulator for spectrum-sharing wireless networks."""

from netsim.control import Action, Controller, Observation, Setup, load_controller
from netsim.errors import InputError, RunError
from netsim.learning.registration import register_environment
from netsim.network import Network
from netsim.running import Mismatch, Result, Rollout, replay, rollout, run
from netsim.scenario import Scenario, load_scenario
from netsim.scenario.models.airframe import Airframe
from netsim.scenario.models.mobility import Mobility, Walkers
from netsim.scenario.models.pathloss import LinkGeometry, PathLoss
from netsim.scenario.models.traffic import Sources, Traffic
from netsim.trace import open_trace, recover

__all__ = [
    "Action",
    "Airframe",
    "Controller",
    "InputError",
    "LinkGeometry",
    "Mismatch",
    "Mobility",
    "Network",
    "Observation",
    "PathLoss",
    "Result",
    "Rollout",
    "RunError",
    "Scenario",
    "Setup",
    "Sources",
    "Traffic",
    "Walkers",
    "load_controller",
    "load_scenario",
    "open_trace",
    "recover",
    "replay",
    "rollout",
    "run",
]

register_environment()

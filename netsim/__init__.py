"""netsim: a discrete-event simulator for spectrum-sharing wireless networks.

A name is imported when it is first used, so that a command loads only what it needs, and can catch Ctrl-C meanwhile.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from netsim.registration import is_the_command, register_environment

_NAMES = {
    "control": ("Action", "Controller", "Message", "Metric", "Node", "Observation", "Setup", "load_controller"),
    "errors": ("InputError", "RunError"),
    "learning.multi_agent": ("parallel_env",),
    "network": ("Network",),
    "running": ("Mismatch", "Result", "Rollout", "replay", "rollout", "run"),
    "scenario": ("Scenario", "load_scenario"),
    "scenario.models.activity": ("Activity", "Sources"),
    "scenario.models.airframe": ("Airframe",),
    "scenario.models.link": ("LinkModel",),
    "scenario.models.scattering": ("Aperture", "Correlation", "Fading", "FadingLinks"),
    "scenario.models.mobility": ("Mobility", "Walkers"),
    "scenario.models.pathloss": ("LinkGeometry", "PathLoss"),
    "scenario.models.surface": ("SurfaceModel",),
    "scenario.models.traffic": ("Traffic",),
    "trace": ("open_trace", "recover"),
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = [
    "Action",
    "Activity",
    "Airframe",
    "Aperture",
    "Controller",
    "Correlation",
    "Fading",
    "FadingLinks",
    "InputError",
    "LinkGeometry",
    "LinkModel",
    "Message",
    "Metric",
    "Mismatch",
    "Mobility",
    "Network",
    "Node",
    "Observation",
    "PathLoss",
    "Result",
    "Rollout",
    "RunError",
    "Scenario",
    "Setup",
    "Sources",
    "SurfaceModel",
    "Traffic",
    "Walkers",
    "load_controller",
    "load_scenario",
    "open_trace",
    "parallel_env",
    "recover",
    "replay",
    "rollout",
    "run",
]

if TYPE_CHECKING:
    from netsim.control import Action, Controller, Message, Metric, Node, Observation, Setup, load_controller
    from netsim.errors import InputError, RunError
    from netsim.learning.multi_agent import parallel_env
    from netsim.network import Network
    from netsim.running.replay import replay
    from netsim.running.result import Result
    from netsim.running.rollout import Rollout, rollout
    from netsim.running.run import run
    from netsim.running.tape import Mismatch
    from netsim.scenario import Scenario, load_scenario
    from netsim.scenario.models.activity import Activity, Sources
    from netsim.scenario.models.airframe import Airframe
    from netsim.scenario.models.link import LinkModel
    from netsim.scenario.models.mobility import Mobility, Walkers
    from netsim.scenario.models.pathloss import LinkGeometry, PathLoss
    from netsim.scenario.models.scattering import Aperture, Correlation, Fading, FadingLinks
    from netsim.scenario.models.surface import SurfaceModel
    from netsim.scenario.models.traffic import Traffic
    from netsim.trace import open_trace, recover
else:  # hidden from type checkers, which would otherwise accept any name

    def __getattr__(name: str) -> object:
        if name in _HOMES:
            return getattr(import_module(f"netsim.{_HOMES[name]}"), name)
        if name.isidentifier() and find_spec(f"netsim.{name}"):  # as in `netsim.learning.Learner`
            return import_module(f"netsim.{name}")
        raise AttributeError(f"module 'netsim' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not is_the_command():
    register_environment()

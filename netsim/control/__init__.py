"""What a plug-in touches."""

from netsim.control.action import Action
from netsim.control.controller import Controller, Setup
from netsim.control.loading import ControllerSource, load_controller, registered
from netsim.control.observation import Observation, Reports, UavState

__all__ = [
    "Action",
    "Controller",
    "ControllerSource",
    "Observation",
    "Reports",
    "Setup",
    "UavState",
    "load_controller",
    "registered",
]

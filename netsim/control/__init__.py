"""What a plug-in touches."""

from netsim.control.action import Action
from netsim.control.controller import Controller, Setup
from netsim.control.loading import ControllerSource, load_controller, registered
from netsim.control.message import Message
from netsim.control.metric import Metric
from netsim.control.node import Node
from netsim.control.observation import Observation, Reports, UavState

__all__ = [
    "Action",
    "Controller",
    "ControllerSource",
    "Message",
    "Metric",
    "Node",
    "Observation",
    "Reports",
    "Setup",
    "UavState",
    "load_controller",
    "registered",
]

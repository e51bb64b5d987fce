"""The SimPy processes of a run."""

from netsim.engine.deciding import Remote
from netsim.engine.messages import KINDS, Message
from netsim.engine.simulation import Recorder, Simulation, Slot

__all__ = ["KINDS", "Message", "Recorder", "Remote", "Simulation", "Slot"]

"""The SimPy processes of a run."""

from netsim.engine.deciding import Remote
from netsim.engine.ledger import Recorder, Slots
from netsim.engine.messages import KINDS
from netsim.engine.simulation import Simulation

__all__ = ["KINDS", "Recorder", "Remote", "Simulation", "Slots"]

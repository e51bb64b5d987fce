"""Guards that keep primary users protected and bring UAVs home, round any controller."""

from netsim_agents.guards.arrival import Arrival
from netsim_agents.guards.forecast import Forecaster
from netsim_agents.guards.guarded import Guarded
from netsim_agents.guards.outlook import Outlook
from netsim_agents.guards.protection import Protection

__all__ = ["Arrival", "Forecaster", "Guarded", "Outlook", "Protection"]

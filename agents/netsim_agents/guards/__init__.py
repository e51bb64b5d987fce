"""Guards that keep primary users protected and bring UAVs home, round any controller."""

from netsim_agents.guards.arrival import Arrival
from netsim_agents.guards.channel_forecast import ChannelForecast
from netsim_agents.guards.forecaster import Forecaster
from netsim_agents.guards.guarded import Guarded
from netsim_agents.guards.protection import Protection

__all__ = ["Arrival", "ChannelForecast", "Forecaster", "Guarded", "Protection"]

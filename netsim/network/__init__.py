"""A scenario laid out as arrays, and the world that it describes: users, propagation and fading."""

from netsim.network.channel import Channel
from netsim.network.future import Future
from netsim.network.network import Network

__all__ = ["Channel", "Future", "Network"]

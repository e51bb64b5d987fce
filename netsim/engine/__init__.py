"""Plays a slot: it makes the nodes, announces each step to them, and works out what the air carries."""

from netsim.engine.simulation import Simulation

__all__ = ["Simulation"]

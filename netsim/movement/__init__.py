"""Positions over time, read from ns-2, BonnMotion, SUMO, GPX and table files."""

from netsim.movement.paths import Movement
from netsim.movement.reading import read_movement
from netsim.movement.source import MovementFile

__all__ = ["Movement", "MovementFile", "read_movement"]

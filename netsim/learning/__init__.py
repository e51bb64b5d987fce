"""Training: the learner protocol, the trainer, rewards and Gymnasium environments."""

from importlib import import_module
from typing import TYPE_CHECKING

from netsim.learning.learner import Learner, Task

__all__ = ["Learner", "Task"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """`netsim.learning.sb3` needs no import of its own, and loads Stable-Baselines3 only when it is named."""
        if name == "sb3":
            return import_module("netsim.learning.sb3")
        raise AttributeError(f"module 'netsim.learning' has no attribute {name!r}")

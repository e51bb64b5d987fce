"""Run a scenario, replay a trace, or roll out a batch for training."""

from netsim.running.replay import replay
from netsim.running.result import Result, interval
from netsim.running.rollout import Rollout, rollout
from netsim.running.run import run
from netsim.running.tape import Mismatch

__all__ = ["Mismatch", "Result", "Rollout", "interval", "replay", "rollout", "run"]

"""Training: the learner protocol, the trainer, rewards and Gymnasium environments."""

from netsim.learning.learner import Learner, Task

__all__ = ["Learner", "Task"]

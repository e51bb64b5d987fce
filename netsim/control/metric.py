"""The base class of every figure that a run reports."""

from typing import Any

from netsim.control.slot import Rows
from netsim.network import Network
from netsim.physics.arrays import Array


class Metric:
    """One number for each episode. Write `slot`, and `episode` too unless the figure is its plain mean."""

    units = "1"  #: shown in tables and plots
    differentiable = False  #: True: on torch it gets tensors, and its figure has a gradient
    reads: tuple[str, ...] = ()  #: in place of `slot`: datasets whose means `episode` gets, by name
    network: Network  #: set before the first slot

    def slot(self, rows: Rows, network: Network) -> Array:
        """A value from one slot's true rows, with the batch's leading axes first."""
        raise NotImplementedError(f"{type(self).__name__} must define slot(self, rows, network)")

    def episode(self, mean: Any) -> Array | None:
        """The figure, [...], from the mean of `slot` over the slots that ran; None where it does not apply."""
        return mean

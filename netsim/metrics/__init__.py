"""The built-in figures, each an ordinary Metric, and the sums that metrics are worked out from."""

from netsim.metrics.built_in import BUILT_IN
from netsim.metrics.totals import Totals, metrics_of

__all__ = ["BUILT_IN", "Totals", "metrics_of"]

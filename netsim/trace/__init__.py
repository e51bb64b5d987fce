"""HDF5 traces: one file a run."""

from netsim.trace.reader import Trace, open_trace
from netsim.trace.recover import recover
from netsim.trace.writer import TraceWriter

__all__ = ["Trace", "TraceWriter", "open_trace", "recover"]

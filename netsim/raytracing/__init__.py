"""Traces a scenario in a Sionna RT scene, once. Runs read the file that it writes, and need none of this."""

from netsim.raytracing.tracing import Settings, trace_paths

__all__ = ["Settings", "trace_paths"]

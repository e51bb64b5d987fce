"""Whether a trace's missions were completed."""

import numpy as np

from netsim.trace.file import TraceFile


def completed(trace: TraceFile) -> np.ndarray:
    """[E]: the figure `completed`; NaN in unfinished episodes. Release 0.1.0 stored only what it follows from."""
    finished = trace.read("episodes/finished") > 0
    values = trace.read("summary/completed") if "summary/completed" in trace else _lasted_and_arrived(trace)
    return np.where(finished, values, np.nan)


def _lasted_and_arrived(trace: TraceFile) -> np.ndarray:
    slots = trace.sizes["T"]
    arrived = trace.slots_done == slots
    for index, uav in enumerate(trace.scenario.uavs.values()):
        if uav.destination_m is not None:
            last = slice(None), slots - 1, index
            end_m = (
                trace.read("uavs/position_m", *last) + trace.read("uavs/velocity_mps", *last) * trace.attrs["slot_s"]
            )
            arrived &= np.linalg.norm(end_m - uav.destination_m, axis=-1) <= uav.arrival_tolerance_m
    return arrived

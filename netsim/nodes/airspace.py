"""The process that measures how UAVs keep the airspace."""

import numpy as np

from netsim.control.clock import Process, Step
from netsim.control.dataset import Dataset
from netsim.control.node import Node, World
from netsim.control.slot import Rows
from netsim.physics.airspace import closest_m, share_within
from netsim.physics.arrays import put, to_numpy
from netsim.physics.kinematics import split

_GRAZE_M = 1e-6  # a flight along a limit keeps it, whatever the rounding


class AirspaceMonitor(Node):
    """A UAV flies straight within a slot, so the whole of each step is measured, and not only its ends."""

    def __init__(self, world: World) -> None:
        self.join(world)
        airspace = self.network.scenario.airspace
        assert airspace is not None
        self._slot_s, self._separation_m = self.network.scenario.time.slot_s, airspace.min_separation_m
        self._centres_m, self._radii_m = airspace.circles_m()
        self._pairs = np.triu_indices(len(self.network.uavs), 1)
        self._least_m = np.full(self.lead, np.inf)
        declared = {"airspace/no_fly_s": Dataset("ETV", "f8", "s")} if airspace.no_fly else {}
        if self._pairs[0].size:
            declared["airspace/separation_m"] = Dataset("ET", "f8", "m")
            if self._separation_m:
                declared["airspace/too_close_s"] = Dataset("ET", "f8", "s")
        self.datasets = declared  # type: ignore[misc]

    def run(self) -> Process:
        while True:
            slot = yield self.clock.until(Step.RECEIVE)  # by when it is known whether the batteries last this slot
            position_m, velocity_mps = (to_numpy(slot.rows[f"uavs/{x}"]) for x in ("position_m", "velocity_mps"))
            rows = self._measure(position_m, velocity_mps * self._slot_s)
            apart_m = np.where(slot.running, rows.get("airspace/separation_m", np.inf), np.inf)
            self._least_m = np.minimum(self._least_m, apart_m)
            slot.rows |= {name: put(np.asarray(row), self.world.device) for name, row in rows.items()}

    def _measure(self, position_m: np.ndarray, step_m: np.ndarray) -> Rows:
        """From [..., V, 3] twice."""
        rows = {}
        if "airspace/no_fly_s" in self.datasets:
            start_m, level_m = np.broadcast_arrays(position_m[..., None, :2] - self._centres_m, step_m[..., None, :2])
            rows["airspace/no_fly_s"] = self._time_within_s(start_m, level_m, self._radii_m)
        if "airspace/separation_m" in self.datasets:
            gap_m, change_m = (x[..., self._pairs[0], :] - x[..., self._pairs[1], :] for x in (position_m, step_m))
            (flat_m, above_m), (flat_change_m, rise_m) = split(gap_m), split(change_m)
            rows["airspace/separation_m"] = closest_m(flat_m, flat_change_m, above_m, rise_m).min(-1)
            if self._separation_m:
                rows["airspace/too_close_s"] = self._time_within_s(gap_m, change_m, self._separation_m)
        return rows

    def _time_within_s(self, start_m: np.ndarray, step_m: np.ndarray, radius_m: np.ndarray | float) -> np.ndarray:
        return share_within(start_m, step_m, radius_m - _GRAZE_M) * self._slot_s

    def totals(self) -> Rows:
        least_m = np.where(self._least_m < np.inf, self._least_m, np.nan)
        return {"airspace/least_separation_m": least_m} if self._pairs[0].size else {}

"""The airspace, as limits on the flight that the trajectory step plans."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from netsim import Network
from netsim.physics.airspace import closest_m
from netsim.physics.kinematics import split
from netsim_agents.guards.airspace import has_rules

MARGIN_M = 1.5  # more than the arrival guard's, so that it lets a plan pass


@dataclass(frozen=True)
class KeepOut:
    centres_m: np.ndarray  # [Z], complex
    radii_m: np.ndarray  # [Z]
    separation_m: float
    others_m: np.ndarray | None = None  # [O, T + 1, 3]: the other UAVs' flights

    def among(self, others_m: np.ndarray) -> Self:
        """With the other UAVs' places in each slot, [T, O, 3]. Their last step is taken to repeat the one before."""
        if not (self.separation_m and others_m.size):
            return self
        ends_m = 2 * others_m[-1:] - others_m[-2:][:1]
        return replace(self, others_m=np.concatenate([others_m, ends_m]).swapaxes(0, 1))

    def intrusion_m(self, position_m: np.ndarray, step_m: np.ndarray) -> np.ndarray:
        """How far each step goes into each zone and each UAV's separation: [..., T, 3] twice -> [..., Z + O, T]."""
        position_m, step_m = position_m[..., None, :, :], step_m[..., None, :, :]
        into_m = [self.radii_m[:, None] - closest_m(split(position_m)[0] - self.centres_m[:, None], split(step_m)[0])]
        if self.others_m is not None:
            gap_m, above_m = split(position_m - self.others_m[:, :-1])
            change_m, rise_m = split(step_m - np.diff(self.others_m, axis=1))
            into_m.append(self.separation_m - closest_m(gap_m, change_m, above_m, rise_m))
        return np.concatenate(into_m, -2)


def keep_out_of(network: Network) -> KeepOut | None:
    airspace = network.scenario.airspace
    if airspace is None or not has_rules(network):
        return None
    centres_m, radii_m = airspace.circles_m()
    return KeepOut(centres_m @ np.array([1, 1j]), radii_m, airspace.min_separation_m)

"""The margins that a forecast needs because the ends of a link may not be where they are expected."""

import math

import numpy as np

from netsim.compiled import formula, kernel
from netsim.physics.geometry import SECTOR_DEPTH_DB, SECTOR_WIDTH_RAD
from netsim_agents.guards.channel_forecast import STEEPEST
from netsim_agents.guards.motion import Motion

_SECTOR_SLOPE_DB_PER_RAD = 2 * math.sqrt(12 * SECTOR_DEPTH_DB) / SECTOR_WIDTH_RAD  # where it meets its floor


def pattern_growth(motion: Motion, sector: np.ndarray) -> np.ndarray:
    """[..., U, E]: by how much a sector's amplitude may differ, in a direction that is misjudged by the slack."""
    change_db = _SECTOR_SLOPE_DB_PER_RAD * motion.slack_m / motion.distance_m
    return 10 ** (np.minimum(change_db, SECTOR_DEPTH_DB) * sector / 20)


@kernel
def allow_for_motion(
    gain: np.ndarray,
    los_share: np.ndarray,
    distance_m: np.ndarray,
    moved_m: np.ndarray,
    slack_m: np.ndarray,
    sight_gain: np.ndarray,
    unknown: np.ndarray,
    growth: np.ndarray,
    phase_rad: np.ndarray,
    /,
    ports: np.ndarray,
    shadowing: np.ndarray,
    wavelength_m: float,
    bound: float,
) -> None:
    """It adds to `unknown`. `shadowing` [U, E, 2] holds each link's spread in dB and its decorrelation distance."""
    (users, ends), stations = gain.shape, len(growth)
    for user in range(users):
        widest_m = 0.0
        for end in range(ends):
            apart_m, slack, share = distance_m[user, end], slack_m[user, end], los_share[user, end]
            widest_m = max(widest_m, slack)
            # A misjudged position also misjudges the direction of the line of sight, the more so for a large array.
            misaimed = min(math.pi**2 / 12 * (ports[end] ** 2 - 1) * (slack / apart_m) ** 2, 1.0)
            unknown[user, end] += gain[user, end] * share * misaimed * (ports[end] / bound**2 if end < stations else 1)
            travel_m = slack + moved_m[user, end, 0] + moved_m[user, end, 1]
            correlation = math.exp(-travel_m / shadowing[user, end, 1])
            if share == 0 and _may_find_sight(correlation, bound):
                unknown[user, end] += gain[user, end] * max(sight_gain[user, end] - 1, 0.0)
            if end < stations:
                change_db = bound * shadowing[user, end, 0] * math.sqrt(2 * (1 - correlation))
                growth[end, user] = 10 ** (change_db / 20) * (apart_m / max(apart_m - slack, 1.0)) ** STEEPEST
        phase_rad[user] = min(2 * math.pi * widest_m / wavelength_m, 2.0)


@formula
def _may_find_sight(correlation: float, bound: float) -> bool:
    """Whether a blocked link's chance of a line of sight is worth a margin. It is highest at even odds."""
    return math.acos(correlation) / math.pi > 2 * math.exp(-(bound**2))

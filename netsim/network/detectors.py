"""The users' energy detectors, as arrays."""

import math

import numpy as np

from netsim.network.layout import Users
from netsim.physics.arrays import read_only
from netsim.physics.detection import threshold_for_detection, threshold_for_false_alarms
from netsim.scenario import Scenario
from netsim.scenario.sensing import Sensing


class Detectors:
    """Arrays of shape [U]. Each detector takes `samples` on every subchannel that it senses."""

    def __init__(self, scenario: Scenario, users: Users) -> None:
        self.samples = scenario.sensing_samples
        self.groups = {name: group.sensing for name, group in scenario.users.items() if group.sensing}
        senses, picks, threshold = np.zeros(len(users), bool), np.zeros(len(users), int), np.full(len(users), np.inf)
        for name, sensing in self.groups.items():
            span, level = users.groups[name], self.threshold(sensing)
            if not math.isfinite(level):
                reason = f"no threshold can be worked out for {self.samples:,} samples; give false_alarm"
                raise scenario.fault(("users", name, "sensing"), reason)
            senses[span], picks[span], threshold[span] = True, sensing.subchannels or 0, level
        self.senses = read_only(senses)
        self.picks = read_only(picks)  # how many subchannels a controller picks for it; 0 if it senses all, or none
        self.threshold_w = read_only(threshold * users.noise_w)

    def threshold(self, sensing: Sensing) -> float:
        """In units of the noise power."""
        if sensing.false_alarm is not None:
            return threshold_for_false_alarms(self.samples, sensing.false_alarm)
        assert sensing.detection is not None and sensing.snr_db is not None
        return threshold_for_detection(self.samples, sensing.detection, 10 ** (sensing.snr_db / 10))

    def in_turn(self, users: np.ndarray) -> np.ndarray:
        """[..., U] -> [..., U, K]: 0, 1, 2, ... dealt out to the picks of the marked users, with -1 elsewhere."""
        used = np.arange(self.picks.max()) < (self.picks * users)[..., None]
        return np.where(used, used.reshape(*users.shape[:-1], -1).cumsum(-1).reshape(used.shape) - 1, -1)

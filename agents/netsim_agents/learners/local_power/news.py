"""What a cell may know: its own users' newest reports, and other cells' reports and commands from an earlier slot."""

from typing import NamedTuple

import numpy as np

from netsim import Observation, Setup
from netsim.physics.arrays import abs2, to_numpy


class Reported(NamedTuple):
    """Users' reports, with single antennas."""

    gain: np.ndarray  # [..., U, D, S]: from each station, over the floor
    mean_gain: np.ndarray  # [..., U, D, S]: likewise, without fading
    serving: np.ndarray  # [..., U]: -1 for a user who is idle or unheard of

    @classmethod
    def of(cls, obs: Observation) -> "Reported":
        gain = np.moveaxis(abs2(to_numpy(obs.channels())[..., 0]), -3, -1)
        mean_gain, floor = to_numpy(obs.users.gain)[..., None, : gain.shape[-1]], 1 / floor_w(obs)[..., None]
        serving = np.where(to_numpy(obs.users.active), to_numpy(obs.serving), -1)
        return cls(np.multiply(gain, floor, order="C"), np.multiply(mean_gain, floor, order="C"), serving)


def floor_w(obs: Observation) -> np.ndarray:
    """[..., U, D]: noise, and interference from stations that run themselves."""
    return to_numpy(obs.users.interference_w) + obs.network.users.noise_w[:, None]


class News:
    """Holds back by one decision whatever the view shows at once, so that one controller can stand for many cells."""

    def __init__(self, setup: Setup) -> None:
        self._own = np.isin(np.arange(len(setup.network.stations) + 1), setup.stations)  # the last is for no station
        self._shared = setup.scenario.control.view == "shared"
        self._last: Reported | None = None

    def __call__(self, obs: Observation) -> tuple[Reported, Reported]:
        """The newest reports, of which a cell may read only its own users'; and the old ones."""
        now = Reported.of(obs)
        last, self._last = self._last or Reported(0 * now.gain, 0 * now.gain, 0 * now.serving - 1), now
        if self._shared:
            return now, last
        relayed = ~self._own[to_numpy(obs.serving)]
        gains = (np.where(relayed[..., None, None], new, old) for new, old in zip(now[:2], last[:2], strict=True))
        return now, Reported(*gains, np.where(relayed, now.serving, last.serving))  # type: ignore[call-arg]

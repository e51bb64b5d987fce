"""When packets arrive."""

import itertools
import math
from collections.abc import Iterator
from typing import Literal

import numpy as np

from netsim.scenario.base import Section, key
from netsim.scenario.models.activity import Periods, Sources


class Traffic:
    """A traffic model needs only `packets`."""

    def packets(self, users: Sources) -> Iterator[np.ndarray]:
        """Yield the whole number of packets, [..., n], that join each queue in slots 0, 1, ... without end."""
        raise NotImplementedError


class FullBuffer(Section):
    """There is always data to send."""

    model: Literal["full-buffer"] = "full-buffer"


class _Rated(Section, Traffic):
    rate_bps: float = key("each user's offered rate (while on, for on-off)", ge=0, le=1e12)

    def _per_slot(self, users: Sources) -> float:
        return self.rate_bps * users.slot_s / users.packet_bits

    def _evenly(self, users: Sources, states: Iterator[np.ndarray | bool]) -> Iterator[np.ndarray]:
        owed = users.draws.uniform(users.count)  # users start out of step with each other
        for on in states:
            whole, owed = np.divmod(owed + on * self._per_slot(users), 1)
            yield whole.astype(np.int64)


class Poisson(_Rated):
    """Packets arrive independently of each other."""

    model: Literal["poisson"] = "poisson"

    def packets(self, users: Sources) -> Iterator[np.ndarray]:
        from scipy.special import pdtr

        # By the inverse distribution, so that every slot takes one draw a user.
        mean = self._per_slot(users)
        reach = 8 * math.sqrt(mean) + 12
        counts = np.unique(np.linspace(max(0, mean - reach), mean + reach, min(int(4 * reach), 2**16)).astype(np.int64))
        cumulative = pdtr(counts[:-1], mean)
        while True:
            yield counts[np.searchsorted(cumulative, users.draws.uniform(users.count))]


class ConstantRate(_Rated):
    """Packets arrive at equal intervals."""

    model: Literal["constant"] = "constant"

    def packets(self, users: Sources) -> Iterator[np.ndarray]:
        return self._evenly(users, itertools.repeat(True))


class OnOff(_Rated, Periods):
    """A constant rate during on periods, and nothing between them."""

    model: Literal["on-off"] = "on-off"

    def packets(self, users: Sources) -> Iterator[np.ndarray]:
        return self._evenly(users, self.states(users))

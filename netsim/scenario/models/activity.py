"""When users are on."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from netsim.scenario.base import Positive, Section, key
from netsim.scenario.draws import Draws


@dataclass(frozen=True)
class Sources:
    """One group of users."""

    count: int  #: n, the users in the group
    slot_s: float  #: the length of a slot
    packet_bits: int  #: the size of a packet
    draws: Draws  #: its random stream: `uniform`, `normal` and `complex_normal`


class Activity:
    """An activity model needs only `states`. It sees a whole group, so its users may depend on each other."""

    def states(self, users: Sources) -> Iterator[np.ndarray]:
        """Yield who is on, [..., n], in slots 0, 1, ... without end."""
        raise NotImplementedError


class TwoStates(Section, Activity):
    """Each user follows its own Markov chain, from the steady state."""

    def chain(self, slot_s: float) -> tuple[float, float]:
        """The share of slots that are on, and the correlation between one slot's state and the next's."""
        raise NotImplementedError

    def states(self, users: Sources) -> Iterator[np.ndarray]:
        share, kept = self.chain(users.slot_s)
        on = users.draws.uniform(users.count) < share
        while True:
            yield on
            on = users.draws.uniform(users.count) < share + (on - share) * kept


class Periods(TwoStates):
    mean_on_s: Positive = key("the mean length of an on period")
    mean_off_s: Positive = key("the mean length of an off period")

    def chain(self, slot_s: float) -> tuple[float, float]:
        share = self.mean_on_s / (self.mean_on_s + self.mean_off_s)
        return share, math.exp(-slot_s / self.mean_on_s - slot_s / self.mean_off_s)


class Exponential(Periods):
    """On and off periods of exponential length, sampled at the start of each slot."""

    model: Literal["exponential"] = "exponential"


class Markov(TwoStates):
    """Each user keeps its state from one slot to the next with a given chance."""

    model: Literal["markov"] = "markov"
    stay_on: float = key("the chance that a user who is on stays on", ge=0, le=1)
    stay_off: float = key("the chance that a user who is off stays off", ge=0, le=1)

    @model_validator(mode="after")
    def _has_a_steady_state(self) -> Self:
        if self.stay_on + self.stay_off == 2:
            raise ValueError("stay_on and stay_off cannot both be 1, which leaves the first state open")
        return self

    def chain(self, slot_s: float) -> tuple[float, float]:
        return (1 - self.stay_off) / (2 - (self.stay_on + self.stay_off)), self.stay_on + self.stay_off - 1

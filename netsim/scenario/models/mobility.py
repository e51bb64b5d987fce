"""How users move over the ground."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from netsim.compiled import kernel
from netsim.physics.arrays import scaled
from netsim.physics.ground import Ground, stays_on
from netsim.scenario.base import NotNegative, Positive, Seconds, Section, key
from netsim.scenario.draws import Draws, turn

_TRIES = 5  # headings drawn for each leg of a random walk; a user for whom none fits waits
_LEGS = 24  # legs drawn at a time


@dataclass(frozen=True)
class Walkers:
    """One group of users."""

    start_m: np.ndarray  #: [..., n, 2]
    ground: Ground  #: where they are to stay
    slot_s: float  #: the length of a slot
    draws: Draws  #: its random stream: `uniform`, `normal` and `complex_normal`

    @property
    def low_m(self) -> np.ndarray:
        """[2]: a corner of the rectangle that holds their ground, or -inf."""
        return self.ground.low_m

    @property
    def high_m(self) -> np.ndarray:
        """[2]: the opposite corner, or inf."""
        return self.ground.high_m


class Mobility:
    """A mobility model needs only `positions_m`."""

    def positions_m(self, users: Walkers) -> Iterator[np.ndarray]:
        """Yield x and y, [..., n, 2], for slots 1, 2, ... without end."""
        raise NotImplementedError


class Static(Section, Mobility):
    """Users stay where they are placed."""

    model: Literal["static"] = "static"

    def positions_m(self, users: Walkers) -> Iterator[np.ndarray]:
        return itertools.repeat(users.start_m)


class RandomWalk(Section, Mobility):
    """A uniform heading and speed for each leg; a leg that would leave the area is drawn again."""

    model: Literal["random-walk"] = "random-walk"
    max_speed_mps: NotNegative = key("speeds are uniform from 0 to this", 1.2)
    leg_s: Positive = key("time between turns, rounded to whole slots", 1.0)

    def positions_m(self, users: Walkers) -> Iterator[np.ndarray]:
        slots = max(1, round(self.leg_s / users.slot_s))
        position_m, (*lead, count, _) = users.start_m, users.start_m.shape
        longest_m = self.max_speed_mps * slots * users.slot_s
        while True:
            words, ends_m = users.draws.words(_LEGS, _TRIES, count), np.empty((*lead, _LEGS, count, 2))
            _walk(tuple(lead), position_m.copy(), words, ends_m, users.ground.sites_m, users.ground.limits_m, longest_m)
            for end_m in ends_m.swapaxes(0, -3):
                for slot in range(1, slots):
                    yield position_m + (end_m - position_m) * (slot / slots)
                yield (position_m := end_m)


@kernel
def _walk(
    start_m: np.ndarray,
    words: np.ndarray,
    ends_m: np.ndarray,
    /,
    sites_m: np.ndarray,
    limits_m: tuple[float, ...],
    longest_m: float,
) -> None:
    """Where each leg ends: [n, 2], [leg, try, n] -> [leg, n, 2]. One word holds both a length and a heading."""
    for user in range(len(start_m)):
        x, y = start_m[user, 0], start_m[user, 1]
        for leg in range(_LEGS):
            for attempt in range(_TRIES):
                word = words[leg, attempt, user]
                step_m = scaled(turn(word), (word >> 10) * (longest_m / 2**22))
                if stays_on(complex(x, y), step_m, sites_m, limits_m):
                    x, y = x + step_m.real, y + step_m.imag
                    break
            ends_m[leg, user, 0], ends_m[leg, user, 1] = x, y


class RandomWaypoint(Section, Mobility):
    """Each user heads for a uniform point of the area at a uniform speed, pauses, and picks the next."""

    model: Literal["random-waypoint"] = "random-waypoint"
    min_speed_mps: Positive = key("above 0, or users would slow to a halt over time", 0.5)
    max_speed_mps: Positive = key("the highest speed", 1.5)
    pause_s: Seconds = key("the wait at each waypoint", 0.0)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min_speed_mps > self.max_speed_mps:
            raise ValueError("min_speed_mps is above max_speed_mps")
        return self

    def positions_m(self, users: Walkers) -> Iterator[np.ndarray]:
        position_m = target_m = users.start_m
        speed_mps = wait_s = np.zeros((*position_m.shape[:-1], 1))
        while True:
            drawn = users.draws.uniform(position_m.shape[-2], 3)
            there = (position_m == target_m).all(-1, keepdims=True)
            leaving = there & (wait_s <= 1e-9)
            waypoint_m = users.ground.points_m(drawn[..., :2])
            if not users.ground.is_rectangle:  # one who cannot walk straight there draws again in the next slot
                leaving &= users.ground.allows(position_m, np.where(leaving, waypoint_m, position_m))[..., None]
            target_m = np.where(leaving, waypoint_m, target_m)
            new_mps = self.min_speed_mps + drawn[..., 2:] * (self.max_speed_mps - self.min_speed_mps)
            speed_mps = np.where(leaving, new_mps, speed_mps)
            wait_s = np.where(leaving, self.pause_s, wait_s - there * users.slot_s)
            left_m = np.linalg.norm(target_m - position_m, axis=-1, keepdims=True)
            share = speed_mps * users.slot_s / np.maximum(left_m, 1e-12)
            yield (position_m := np.where(share >= 1, target_m, position_m + share * (target_m - position_m)))


class GaussMarkov(Section, Mobility):
    """Each user's velocity wanders about a mean of its own heading, and is turned back at the area's edge."""

    model: Literal["gauss-markov"] = "gauss-markov"
    mean_speed_mps: NotNegative = key("the length of the mean velocity", 1.0)
    spread_mps: NotNegative = key("the standard deviation of each component", 0.3)
    memory_s: Positive = key("the time in which the velocity's correlation falls to 1/e", 5.0)

    def positions_m(self, users: Walkers) -> Iterator[np.ndarray]:
        position_m, count = users.start_m, users.start_m.shape[-2]
        kept = math.exp(-users.slot_s / self.memory_s)
        heading_rad = 2 * math.pi * users.draws.uniform(count)
        mean_mps = self.mean_speed_mps * np.stack([np.cos(heading_rad), np.sin(heading_rad)], -1)
        wander_mps = self.spread_mps * users.draws.normal(count, 2)
        while True:
            position_m, mirror = _bounced(users.ground, position_m, position_m + (mean_mps + wander_mps) * users.slot_s)
            yield position_m
            fresh_mps = self.spread_mps * math.sqrt(1 - kept**2) * users.draws.normal(count, 2)
            mean_mps, wander_mps = mirror * mean_mps, mirror * kept * wander_mps + fresh_mps


def _bounced(ground: Ground, start_m: np.ndarray, free_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where steps end, and the sign that each component of the velocity takes. A rectangle's sides are mirrors."""
    if ground.is_rectangle:
        edge_m = np.clip(free_m, ground.low_m, ground.high_m)
        return np.clip(2 * edge_m - free_m, ground.low_m, ground.high_m), np.where(edge_m == free_m, 1.0, -1.0)
    allowed = ground.allows(start_m, free_m)[..., None]
    return np.where(allowed, free_m, start_m), np.where(allowed, 1.0, -1.0)

"""The flight policy: a small network that steers one UAV, from the users' reported positions and the way home.

Everything is seen from the UAV's next position, facing along its velocity, in units of its tightest turn at full
speed. So the policy does not depend on where the map's origin or north is, nor on how users are numbered.
For an aim that turns right, it sees the world in a mirror.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from netsim import Network
from netsim.physics.arrays import Array, at_least, at_most, cast, cis, like, namespace, put, stack, where
from netsim.physics.kinematics import arc_angle_rad, direction, spatial, split
from netsim_agents.learners.planner.aims import HARMONICS, Aim, relayed_m, turn_m
from netsim_agents.rules.flying import served_by

_OWN_FEATURES, _USER_FEATURES = 15, 8
_AIM_FEATURES = 2 * _USER_FEATURES + 13  # the target and a relayed station, whether there is one, and the rings
_SPARE = 6  # the feature that holds an eighth of the time to spare
_LOOP = 2 * math.pi  # the time that the tightest loop takes
_ROOM, _TURN_BACK = 8.0, 0.5  # the leash holds with this much time to spare, and pushes this hard
_HORIZON = 25.0  # further time to spare looks the same


@dataclass(frozen=True)
class View:
    """What the policy sees. Any leading axes come first."""

    own: Array  # [..., features]
    users: Array  # [..., n, 8]
    wanting: Array  # [..., n]
    centre: Array = None  # [...]: of the users who want data, ahead + j left


class Policy(nn.Module):
    """Gives the push along the velocity and across it, as shares of the acceleration limit: View -> [..., 2].

    `trim` corrects the trunk once there is no time left for a loop. It alone is tuned by gradients, which say nothing
    useful about how many loops to fly, and would spoil long missions if they could change that.
    """

    def __init__(self, width: int, aimed: bool = False) -> None:
        super().__init__()
        self.aimed, half, own = aimed, width // 2, _OWN_FEATURES + aimed * _AIM_FEATURES
        self.user = nn.Sequential(nn.Linear(_USER_FEATURES, half), nn.SiLU(), nn.Linear(half, half))
        self.context = nn.Linear(own, half)
        self.trunk = nn.Sequential(
            nn.Linear(own + 2 * half, width),
            nn.SiLU(),
            nn.Linear(width, width),
            nn.SiLU(),
            nn.Linear(width, width),
            nn.SiLU(),
            nn.Linear(width, 2),
        )
        self.trim = nn.Sequential(nn.Linear(own + 2 * half, half), nn.SiLU(), nn.Linear(half, 2))
        for values in self.trim[-1].parameters():
            nn.init.zeros_(values)

    def forward(self, view: View) -> Tensor:
        weight = self.context.weight
        own, users, wanting = (
            put(x, weight.device).to(weight.dtype) for x in (view.own, view.users, view.wanting[..., None])
        )
        each = (self.user(users) + self.context(own)[..., None, :]).relu() * wanting
        mean = each.sum(-2) / wanting.sum(-2).clamp(min=1)
        seen, late = torch.cat([own, each.max(-2).values, mean], -1), (_LOOP - 8 * own[..., _SPARE, None]).clamp(0, 1)
        return (self.trunk(seen) + late * self.trim(seen)).tanh()


class Cockpit:
    """Turns one UAV's state into the policy's view, and its pushes into an acceleration."""

    def __init__(self, network: Network, uav: int, slot_s: float | None = None) -> None:
        scenario, spec = network.scenario, network.uavs.specs[uav]
        self._spec, self._slot_s = spec, slot_s or scenario.time.slot_s
        self._step_s = self._slot_s * scenario.time.every(scenario.part("flight").period_s)
        self._unit_m, self._station_m = turn_m(network, uav), network.shared(relayed_m, uav)
        self._unit_s = self._unit_m / spec.max_speed_mps
        self._strength = network.shared(_overhead_snr_db, uav) / 20 - 1.5

    def steer(
        self, policy: Policy, position_m: Array, velocity_mps: Array, slots_left: int, aim: Aim, leash: bool = False
    ) -> Array:
        """The policy's acceleration: [..., 3] twice -> [..., 3]."""
        view = self.view(position_m, velocity_mps, slots_left, aim)
        pushes = like(policy(view), velocity_mps)
        return self._acceleration_mps2(leashed(pushes, view) if leash else pushes, velocity_mps, aim)

    def view(self, position_m: Array, velocity_mps: Array, slots_left: Array, aim: Aim) -> View:
        """[..., 3] twice, and a count that broadcasts to [...]."""
        xp, flat_mps, wanting = namespace(position_m), split(velocity_mps)[0], aim.wanting
        next_m, turned = split(position_m)[0] + flat_mps * self._step_s, direction(flat_mps).conj()

        def seen(places_m: Array) -> Array:
            return _mirrored((places_m - next_m[..., None]) * (turned[..., None] / self._unit_m), aim)

        users = seen(split(aim.users_m)[0])
        speed = abs(flat_mps) / self._spec.max_speed_mps
        zero, centre = 0 * speed, (users * wanting).sum(-1) / at_least(wanting.sum(-1), 1)
        if self._spec.destination_m is None:  # like the start of a long mission that ends among the users
            home, left = centre, zero + _HORIZON
        else:
            home = seen(complex(*self._spec.destination_m[:2]))[..., 0]
            left = at_least(zero + (slots_left * self._slot_s - self._step_s), self._step_s) / self._unit_s
        home_way, known_left = xp.sqrt(home.real**2 + home.imag**2 + 1e-3), at_most(left, _HORIZON)
        spare = at_most(left - home_way, _HORIZON)
        bend = (home - speed * left) * (2 / (left * (left + 0.25)))  # the steady push that would end at home
        own = [
            *_bearing(home, home_way),
            xp.log(home_way) / 2,
            5 * (speed - 1),
            known_left / 8 - 1,
            xp.log(known_left) / 2,
            spare / 8,
            xp.tanh(spare),
            arc_angle_rad(at_most(home_way / left, 0.999)),
            *map(xp.tanh, (2 * bend.real, 2 * bend.imag, home.imag / 2, home.real / 2)),
            zero + self._strength,
            zero + wanting.any(-1),
        ]
        if aim.way is None:
            return View(stack(own, -1), _places(users, home, left), wanting, centre)
        relays = self._station_m is not None
        station = seen(self._station_m) if relays else 0 * home[..., None]
        places = _places(xp.concatenate([seen(aim.target_m[..., None]), station, users], -1), home, left)
        rings = aim.rings * stack([turned**harmonic for harmonic in HARMONICS.tolist()], -1)[..., None, :]
        rings = _mirrored(rings.reshape(*speed.shape, -1), aim)
        aimed = stack([*own, zero + relays], -1), places[..., 0, :], places[..., 1, :] * relays, rings.real, rings.imag
        return View(xp.concatenate(aimed, -1), places[..., 2:, :], wanting, centre)

    def _acceleration_mps2(self, pushes: Array, velocity_mps: Array, aim: Aim) -> Array:
        """[..., 2], [..., 3] -> [..., 3]. A push across turns the velocity and leaves the speed alone."""
        spec, (flat_mps, climb_mps) = self._spec, split(velocity_mps)
        change_mps, speed_mps = cast(pushes, float) * (spec.max_acceleration_mps2 * self._step_s), abs(flat_mps)
        next_mps = at_most(at_least(speed_mps + change_mps[..., 0], spec.min_speed_mps), spec.max_speed_mps)
        next_mps = direction(flat_mps) * next_mps * cis(_way(aim) * change_mps[..., 1] / self._lever_mps(speed_mps))
        return spatial((next_mps - flat_mps) / self._step_s, -climb_mps / self._step_s)

    def pushes(self, velocity_mps: np.ndarray, next_mps: np.ndarray, aim: Aim) -> np.ndarray:
        """The pushes that lead from one slot's velocity to the next: [..., 3] twice -> [..., 2]."""
        now, then = split(velocity_mps)[0], split(next_mps)[0]
        most_mps = self._spec.max_acceleration_mps2 * self._slot_s
        # At full speed it leans on the limit, so that a small error does not slow it down.
        along = (abs(then) - abs(now)) / most_mps + 0.2 * (abs(then) > 0.999 * self._spec.max_speed_mps)
        across = np.angle(then * direction(now).conj()) * self._lever_mps(abs(now)) / most_mps
        return np.stack([along, _way(aim) * across], -1).clip(-0.98, 0.98)

    def _lever_mps(self, speed_mps: Array) -> Array:
        return at_least(speed_mps, self._spec.max_acceleration_mps2 * self._step_s / math.pi)


def leashed(pushes: Array, view: View) -> Array:
    """While there is time for loops, turn back once the users are behind.

    Between two equally good ways round, the network can settle on neither and fly straight on.
    """
    across, side = pushes[..., 1], view.centre.imag
    behind = (view.centre.real < 0) & (abs(view.centre) > 1)
    strays = behind & (8 * view.own[..., _SPARE] > _ROOM) & (abs(across) < _TURN_BACK)
    leftward = where(abs(across) > 0.5 * _TURN_BACK, across, side) > 0
    return stack([pushes[..., 0], where(strays, (2 * cast(leftward, float) - 1) * _TURN_BACK, across)], -1)


def _places(places: Array, home: Array, left: Array) -> Array:
    """Where each place is, and what a visit leaves of the way home: [..., n], [...], [...] -> [..., n, 8]."""
    xp, onward = namespace(places), home[..., None] - places
    way, onward_way = (xp.sqrt(x.real**2 + x.imag**2 + 0.25) for x in (places, onward))
    each = [
        *_bearing(places, way),
        xp.log(way),
        xp.tanh(places.real / 3),
        xp.tanh(places.imag / 3),
        *_bearing(onward, onward_way),
        xp.tanh((left[..., None] - way - onward_way) / 4),
    ]
    return stack(each, -1)


def _way(aim: Aim) -> Array:
    return 1.0 if aim.way is None else aim.way


def _mirrored(places: Array, aim: Aim) -> Array:
    return places if aim.way is None else places.real + 1j * (places.imag * aim.way[..., None])


def _bearing(place: Array, way: Array) -> tuple[Array, Array]:
    return place.real / way, place.imag / way


def _overhead_snr_db(network: Network, uav: int) -> float:
    """The direct path's SNR at a user right below the UAV's start, which tells how much a detour can gain."""
    below_m = np.tile(network.start_m()[uav] * [1, 1, 0], (len(network.users), 1))
    ends_m = network.start_ends_m()
    user = served_by(network, uav).argmax()
    station = network.users.station[user]
    gain = network.propagation.mean_gain(ends_m[None], below_m)[0][user, station]
    each_w = network.stations.subchannel_w[station]
    return float(np.clip(10 * np.log10(each_w * gain / network.users.noise_w[user] + 1e-30), 0, 60))

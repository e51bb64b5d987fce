"""The flight policy: a small network that steers one UAV, from the users' reported positions and the way home.

Everything is seen from the UAV's next position, facing along its velocity, in units of its tightest turn at full
speed. So the policy does not depend on where the map's origin or north is, nor on how users are numbered.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from netsim import Network
from netsim.physics.kinematics import arc_angle_rad, direction, spatial, split

_OWN_FEATURES, _USER_FEATURES = 15, 8
_SPARE = 6  # the feature that holds an eighth of the time to spare
_LOOP = 2 * math.pi  # the time that the tightest loop takes
_HORIZON = 25.0  # further time to spare looks the same


@dataclass(frozen=True)
class View:
    """What the policy sees. Any leading axes come first."""

    own: Tensor  # [..., 15]
    users: Tensor  # [..., n, 8]
    wanting: Tensor  # [..., n]


class Policy(nn.Module):
    """Gives the push along the velocity and across it, as shares of the acceleration limit: View -> [..., 2].

    `trim` corrects the trunk once there is no time left for a loop. It alone is tuned by gradients, which say nothing
    useful about how many loops to fly, and were seen to spoil long missions when they could change that.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        half = width // 2
        self.user = nn.Sequential(nn.Linear(_USER_FEATURES, half), nn.SiLU(), nn.Linear(half, half))
        self.context = nn.Linear(_OWN_FEATURES, half)
        self.trunk = nn.Sequential(
            nn.Linear(_OWN_FEATURES + 2 * half, width),
            nn.SiLU(),
            nn.Linear(width, width),
            nn.SiLU(),
            nn.Linear(width, width),
            nn.SiLU(),
            nn.Linear(width, 2),
        )
        self.trim = nn.Sequential(nn.Linear(_OWN_FEATURES + 2 * half, half), nn.SiLU(), nn.Linear(half, 2))
        for values in self.trim[-1].parameters():
            nn.init.zeros_(values)

    def forward(self, view: View) -> Tensor:
        dtype = self.context.weight.dtype
        own, wanting = view.own.to(dtype), view.wanting.to(dtype)[..., None]
        each = (self.user(view.users.to(dtype)) + self.context(own)[..., None, :]).relu() * wanting
        mean = each.sum(-2) / wanting.sum(-2).clamp(min=1)
        seen, late = torch.cat([own, each.max(-2).values, mean], -1), (_LOOP - 8 * own[..., _SPARE, None]).clamp(0, 1)
        return (self.trunk(seen) + late * self.trim(seen)).tanh()


class Cockpit:
    """Turns one UAV's state into the policy's view, and its pushes into an acceleration. Tensors only."""

    def __init__(self, network: Network, uav: int) -> None:
        scenario, spec = network.scenario, network.uavs.specs[uav]
        self._spec, self._slot_s = spec, scenario.time.slot_s
        self._step_s = self._slot_s * scenario.time.every(scenario.part("flight").period_s)
        self._unit_s = spec.max_speed_mps / spec.max_acceleration_mps2
        self._unit_m = spec.max_speed_mps * self._unit_s
        carried = network.stations.uav[network.users.station] == uav
        self.served = np.flatnonzero(carried if carried.any() else ~network.users.primary)
        self._strength = _overhead_snr_db(network, uav, self.served) / 20 - 1.5

    def view(
        self, position_m: Tensor, velocity_mps: Tensor, slots_left: Tensor, users_m: Tensor, active: Tensor
    ) -> View:
        """[..., 3] twice, a count that broadcasts to [...], then every user's [..., U, 3] and [..., U]."""
        flat_mps, wanting = split(velocity_mps)[0], active[..., self.served]
        next_m, turned = split(position_m)[0] + flat_mps * self._step_s, direction(flat_mps).conj() / self._unit_m
        users = (split(users_m[..., self.served, :])[0] - next_m[..., None]) * turned[..., None]
        speed = abs(flat_mps) / self._spec.max_speed_mps
        if self._spec.destination_m is None:  # like the start of a long mission that ends among the users
            home, left = (users * wanting).sum(-1) / wanting.sum(-1).clamp(min=1), 0 * speed + _HORIZON
        else:
            home = (complex(*self._spec.destination_m[:2]) - next_m) * turned
            left = 0 * speed + (slots_left * self._slot_s - self._step_s).clamp(min=self._step_s) / self._unit_s
        home_way = (home.real**2 + home.imag**2 + 1e-3).sqrt()
        spare = (left - home_way).clamp(max=_HORIZON)
        bend = (home - speed * left) * (2 / (left * (left + 0.25)))  # the steady push that would end at home
        own = [
            *_bearing(home, home_way),
            home_way.log() / 2,
            5 * (speed - 1),
            left.clamp(max=_HORIZON) / 8 - 1,
            left.clamp(max=_HORIZON).log() / 2,
            spare / 8,
            spare.tanh(),
            arc_angle_rad((home_way / left).clamp(max=0.999)),
            (2 * bend.real).tanh(),
            (2 * bend.imag).tanh(),
            (0.5 * home.imag).tanh(),
            (0.5 * home.real).tanh(),
            0 * speed + self._strength,
            0 * speed + wanting.any(-1),
        ]
        way, onward = (users.real**2 + users.imag**2 + 0.25).sqrt(), home[..., None] - users
        onward_way = (onward.real**2 + onward.imag**2 + 0.25).sqrt()
        each = [
            *_bearing(users, way),
            way.log(),
            (users.real / 3).tanh(),
            (users.imag / 3).tanh(),
            *_bearing(onward, onward_way),
            ((left[..., None] - way - onward_way) / 4).tanh(),
        ]
        return View(torch.stack(own, -1), torch.stack(each, -1), wanting)

    def acceleration_mps2(self, pushes: Tensor, velocity_mps: Tensor) -> Tensor:
        """[..., 2], [..., 3] -> [..., 3]. A push across turns the velocity and leaves the speed alone."""
        spec, (flat_mps, climb_mps) = self._spec, split(velocity_mps)
        change_mps, speed_mps = pushes.double() * (spec.max_acceleration_mps2 * self._step_s), abs(flat_mps)
        next_mps = (speed_mps + change_mps[..., 0]).clamp(spec.min_speed_mps, spec.max_speed_mps)
        next_mps = direction(flat_mps) * torch.polar(next_mps, change_mps[..., 1] / self._lever_mps(speed_mps))
        return spatial((next_mps - flat_mps) / self._step_s, -climb_mps / self._step_s)

    def pushes(self, velocity_mps: Tensor, next_mps: Tensor) -> Tensor:
        """The pushes that lead from one slot's velocity to the next: [..., 3] twice -> [..., 2]."""
        now, then, most_mps = (
            split(velocity_mps)[0],
            split(next_mps)[0],
            self._spec.max_acceleration_mps2 * self._slot_s,
        )
        # At full speed it leans on the limit, so that a small error does not slow it down.
        along = (abs(then) - abs(now)) / most_mps + 0.2 * (abs(then) > 0.999 * self._spec.max_speed_mps)
        across = (then * direction(now).conj()).angle() * self._lever_mps(abs(now)) / most_mps
        return torch.stack([along, across], -1).clamp(-0.98, 0.98)

    def _lever_mps(self, speed_mps: Tensor) -> Tensor:
        return speed_mps.clamp(min=self._spec.max_acceleration_mps2 * self._step_s / math.pi)


def _bearing(place: Tensor, way: Tensor) -> tuple[Tensor, Tensor]:
    return place.real / way, place.imag / way


def _overhead_snr_db(network: Network, uav: int, served: np.ndarray) -> float:
    """The direct path's SNR at a user right below the UAV's start, which tells how much a detour can gain."""
    below_m = np.tile(network.start_m()[uav] * [1, 1, 0], (len(network.users), 1))
    ends_m = network.propagation.ends_m(network.start_m())
    user, station = served[0], network.users.station[served[0]]
    gain = network.propagation.mean_gain(ends_m[None], below_m)[0][user, station]
    each_w = network.stations.max_power_w[station] / network.subchannels
    return float(np.clip(10 * np.log10(each_w * gain / network.users.noise_w[user] + 1e-30), 0, 60))

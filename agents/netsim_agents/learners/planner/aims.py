"""What a flight can aim at: a place to circle, and a way round it. Horizontal vectors are complex numbers."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from netsim import Network
from netsim.physics.arrays import TINY, Array, cis
from netsim.physics.kinematics import doubles, spatial, split
from netsim_agents.rules.flying import served_by

_MOST_USERS = 4  # who are tried as targets
_RADII, _BEARINGS = np.array([1.0, 2.5]), 8  # of the rings round a target, in tightest turns
_HARMONICS = np.arange(3)

Rate = Callable[[np.ndarray], np.ndarray]  # bit/s with the UAV at each of X places: [B, X, 3] -> [B, X]


class Aim(NamedTuple):
    """All that the policy knows of the world, which stays as it is for as long as the aim is kept."""

    users_m: Array  # [..., n]: those whom the UAV flies for
    wanting: Array  # [..., n]
    centre_m: Array  # [...]: of the users who want data
    target_m: Array  # [...]
    way: Array  # [...]: 1 for left turns round the target, and -1 for right ones
    rings: Array  # [..., radii, harmonics]: how the rate falls away from the target, by bearing

    def at(self, *index: Array) -> "Aim":
        return Aim(*(x[index] for x in self))


def users_only(network: Network, uav: int, users_m: np.ndarray, wanting: np.ndarray) -> Aim:
    """No target yet, or none for a policy that takes none. From all users' [..., U, 3] and [..., U]."""
    served = served_by(network, uav)
    places_m, wanting = split(doubles(users_m).compress(served, -2))[0], wanting.compress(served, -1)
    centre_m = (places_m * wanting).sum(-1) / np.maximum(wanting.sum(-1), 1)
    rings = np.zeros((*centre_m.shape, len(_RADII), len(_HARMONICS)), complex)
    return Aim(places_m, wanting, centre_m, 0 * centre_m, np.ones(centre_m.shape), rings)


def turn_m(network: Network, uav: int) -> float:
    """The radius of the tightest turn at full speed."""
    spec = network.uavs.specs[uav]
    return spec.max_speed_mps**2 / spec.max_acceleration_mps2


def relayed_m(network: Network, uav: int) -> complex | None:
    """Where the station of a UAV's users is, unless the UAV carries it or it is portable."""
    station = network.users.station[served_by(network, uav)][0]
    moves = network.stations.uav[station] == uav or network.stations.portable[station]
    return None if moves else complex(*network.start_ends_m()[station, :2])


def aims_of(
    network: Network, uav: int, position_m: np.ndarray, users_m: np.ndarray, wanting: np.ndarray, rate_bps: Rate
) -> Aim:
    """Each way round the users' centre, those nearest to the way home, and a relayed station.

    [B, 3], and all users' [B, U, 3] and [B, U] -> leading axes [B, K]
    """
    users, destination_m = users_only(network, uav, users_m, wanting), network.uavs.specs[uav].destination_m
    places_m, wanting, centre_m = users.users_m, users.wanting, users.centre_m[:, None]
    here_m, height_m = split(position_m[:, None])
    home_m = here_m if destination_m is None else complex(*destination_m[:2])
    detour_m = np.where(wanting, abs(places_m - here_m) + abs(places_m - home_m), np.inf)
    nearest = detour_m.argsort(kind="stable")[:, :_MOST_USERS]
    targets_m = [centre_m, np.take_along_axis(np.where(wanting, places_m, centre_m), nearest, 1)]
    if (station_m := relayed_m(network, uav)) is not None:
        targets_m.append(np.full(centre_m.shape, station_m))
    target_m = np.concatenate(targets_m, 1)
    rings = _rings(target_m, height_m, turn_m(network, uav), rate_bps)
    aims = Aim(*(x[:, None].repeat(2 * target_m.shape[1], 1) for x in users))
    aims.way[:, 1::2] = -1
    return aims._replace(target_m=target_m.repeat(2, 1), rings=rings.repeat(2, 1))


def _rings(target_m: np.ndarray, height_m: np.ndarray, unit_m: float, rate_bps: Rate) -> np.ndarray:
    """Fourier terms of the rate on each ring, as a share of the best nearby: [B, K] -> [B, K, radii, harmonics]."""
    bearings = cis(np.arange(_BEARINGS) * (2 * np.pi / _BEARINGS))
    probes_m = target_m[..., None] + np.append(0, _RADII[:, None] * bearings) * unit_m
    rates_bps = rate_bps(spatial(probes_m.reshape(len(target_m), -1), height_m)).reshape(probes_m.shape)
    change = (rates_bps[..., 1:] - rates_bps[..., :1]) / (rates_bps.max(-1, keepdims=True) + TINY)
    terms = change.reshape(*target_m.shape, len(_RADII), _BEARINGS) @ bearings[:, None] ** _HARMONICS / _BEARINGS
    # A strong link's rate falls by a few percent, and a relay's to nothing, so sizes are compressed.
    return terms * np.arcsinh(30 * abs(terms)) / (3 * abs(terms) + TINY)

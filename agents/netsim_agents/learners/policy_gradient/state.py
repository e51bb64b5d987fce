"""The state: distances, movement and block occupation, with a vertex for each link. No channel is read."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from netsim import InputError, Network, Observation
from netsim.physics.geometry import distances_m
from netsim_agents.common.batches import flattened

_TYPICAL_M = 300.0  # about the distance that maps to 0
_TYPICAL_MPS = 1.0


class Shape(NamedTuple):
    """What a network's weights are tied to. Listeners and jammers are no part of it."""

    users: list[int]  # of each station
    primary: list[bool]  # of each station
    blocks: int
    levels: int

    @classmethod
    def of(cls, network: Network) -> "Shape":
        stations, name = network.stations, network.scenario.name
        cells = np.flatnonzero(~stations.jammer)
        levels = [len(stations.levels_w[cell]) for cell in cells]
        plain = stations.commanded & (stations.antennas == 1) & (stations.layers == 1) & (stations.uav < 0)
        plain &= ~stations.portable
        if not (plain[cells].all() and all(levels)) or network.surfaces:
            raise InputError(
                f"{name} does not fit a policy-gradient agent: every station must be commanded and fixed, "
                "with one antenna, one layer and power_levels_dbm, and there can be no surface, as in crn"
            )
        users = [len(stations.members[cell]) for cell in cells]
        return cls(users, stations.primary[cells].tolist(), network.subchannels, max(levels))

    @property
    def features(self) -> int:
        return len(self.users) + 4 + self.blocks

    def __str__(self) -> str:
        cells = " + ".join(
            f"{count}{' primary' * first}" for count, first in zip(self.users, self.primary, strict=True)
        )
        return f"{cells} users on {self.blocks} blocks with {self.levels} power levels"


@dataclass(frozen=True)
class State:
    """Vertices are grouped by station, and listeners have none. B is the batch, flattened."""

    user: np.ndarray  # [B, U]: the user at each vertex
    features: np.ndarray  # [B, U, F]
    distances: np.ndarray  # [B, U, U]: between users, on a log scale
    edges: np.ndarray  # [B, U, U]: nearness of the links that shared a block, and otherwise 0
    wanting: np.ndarray  # [B, U]: who is to be served


def observe(obs: Observation, nearest_first: bool) -> State:
    """With `nearest_first`, a cell's vertices run outwards from its station, so that a vertex has a steady role."""
    users, reports, lead = obs.network.users, obs.users, obs.users.slot.shape[:-1]
    reported = reports.position_m, reports.velocity_mps, reports.active, reports.known
    position_m, velocity_mps, active, known, stations_m, schedule = (
        flattened(array, lead) for array in (*reported, obs.station_positions_m, obs.issued.schedule)
    )
    everyone, rows = np.arange(len(users)), np.arange(len(active))[:, None]
    to_stations_m = distances_m(position_m, stations_m)
    own_m = to_stations_m[:, everyone, users.station]
    user = np.lexsort((own_m * nearest_first, np.broadcast_to(users.station, own_m.shape)))
    user = user[:, users.listener.sum() :]  # their station of -1 sorts them first
    holds = (schedule[..., 0][:, users.station] == everyone[:, None]).astype(np.float32)
    speed_mps = np.hypot(velocity_mps[..., :1], velocity_mps[..., 1:2])
    columns = (
        _scaled(own_m[..., None]),
        _scaled(to_stations_m[..., ~obs.network.stations.jammer]),
        velocity_mps[..., :2] / (speed_mps + _TYPICAL_MPS),
        np.broadcast_to(users.primary[:, None], speed_mps.shape),
        holds,
    )
    features = np.concatenate(columns, -1, dtype=np.float32) * known[..., None]
    position_m, holds = position_m[rows, user], holds[rows, user]
    between_m = distances_m(position_m, position_m).astype(np.float32)
    # Before the first allocation, any link might interfere with any other.
    joined = (holds @ holds.mT > 0) | (obs.slot == 0)
    edges = (joined & ~np.eye(user.shape[1], dtype=bool)) / (1 + between_m / _TYPICAL_M)
    wanting = active | users.primary & ~known
    return State(user, features[rows, user], _scaled(between_m), edges, wanting[rows, user])


def _scaled(distance_m: np.ndarray) -> np.ndarray:
    """Path loss follows the logarithm of distance."""
    return np.log(distance_m / _TYPICAL_M + 0.03)

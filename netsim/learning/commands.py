"""From a policy's numbers to the fields of an Action, whichever space they came from."""

import math
from typing import Any

import numpy as np

from netsim.compiled import kernel
from netsim.control import Action, Observation
from netsim.errors import InputError
from netsim.learning.orders import OrderChoices
from netsim.learning.roster import Roster
from netsim.learning.surface_settings import SurfaceSettings
from netsim.network import Network
from netsim.physics.arrays import abs2, norm2, scaled
from netsim.physics.kinematics import direction, split, store


class Commands:
    """For the devices in `indices`, which lists them for each part. V, R and S count only those.

    With `agents`, they are the devices of that many like agents, one after another. A space is then one agent's, and
    choices have an axis of agents after the leading ones.
    """

    def __init__(
        self, network: Network, indices: dict[str, np.ndarray], roster: Roster | None = None, agents: int | None = None
    ) -> None:
        self.network, self.roster = network, roster or Roster(network, indices)
        self.orders, self.agents = OrderChoices(self.roster), () if agents is None else (agents,)
        self.uavs, self.surfaces, self.stations = indices["flight"], indices["surface"], indices["radio"]
        self.settings = SurfaceSettings(network, self.surfaces)
        specs = [network.uavs.specs[uav] for uav in self.uavs]
        self.climbs = any(spec.altitude_m for spec in specs)
        self._limits_mps2 = np.array([spec.max_acceleration_mps2 for spec in specs], float)
        # With `layers: all`, each of the roster's users has a layer, so nobody need be chosen.
        self.paired = network.stations.all_layers[self.stations]
        self.layers = np.where(self.paired, self.roster.counts.clip(1), network.stations.layers[self.stations])
        padded = self.roster.pads_layers and not network.stations.all_layers.any()
        self.depth = network.layers if padded else int(self.layers.max(initial=1))  # L in the spaces

    def of_one(self, rows: np.ndarray) -> np.ndarray:
        """The first agent's share of an array's rows."""
        return rows[: len(rows) // math.prod(self.agents)]

    def acceleration_mps2(self, obs: Observation, steering: np.ndarray) -> np.ndarray:
        """`steering` [..., V, 2 or 3] is ahead, left and up, in units of the limit."""
        acceleration_mps2 = obs.issued.acceleration_mps2.copy()
        own = np.ascontiguousarray(steering), obs.uavs.velocity_mps, acceleration_mps2
        _steer(steering.shape[:-2], *own, self.uavs, self._limits_mps2)
        return acceleration_mps2

    def steering(self, obs: Observation, acceleration_mps2: np.ndarray) -> np.ndarray:
        """The inverse of `acceleration_mps2`, for one episode."""
        flat, up = split(acceleration_mps2[self.uavs] / self._limits_mps2[:, None])
        flat = flat / direction(split(obs.uavs.velocity_mps[self.uavs])[0])
        return np.stack([flat.real, flat.imag, up], -1)[:, : 2 + self.climbs]

    def coefficients(self, obs: Observation, phases: np.ndarray, split: Any = None, gain: Any = None) -> np.ndarray:
        """From what `SurfaceSettings.decode` takes."""
        coefficients = obs.issued.coefficients.copy()
        coefficients[..., self.surfaces, :] = (
            phases if self.network.surfaces.plain else self.settings.decode(obs, phases, split, gain)
        )
        return coefficients

    def radio(self, obs: Observation, user: np.ndarray, power_w: np.ndarray, aim: np.ndarray) -> dict[str, np.ndarray]:
        """From each transmission's user or -1 and its power, [..., S, D, L], and its direction, [..., S, D, L, A]."""
        schedule, beams = obs.issued.schedule.copy(), np.zeros(obs.issued.beams.shape, obs.issued.beams.dtype)
        if self.depth < self.network.layers:
            schedule[..., self.stations, :, :] = -1
        schedule[..., self.stations, :, : self.depth] = user
        aim = np.ascontiguousarray(aim, complex)
        _form_beams(user.shape[:-3], power_w, aim, beams, self.stations, self.network.stations.antennas)
        return {"schedule": schedule, "beams": beams}

    def transmissions(self, obs: Observation, action: Action) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One episode's `user` and `power_w`, as `radio` takes them, and their beams."""
        beams = action.beams[self.stations]
        user = np.where(self.roster.jams[:, None, None], 0, action.schedule[self.stations])
        for row, users in zip(np.flatnonzero(self.paired), self.roster.users(obs)[self.paired], strict=True):
            own = users[: self.layers[row], None]
            is_for = (user[row, :, None, :] == own) & (own >= 0)  # [D, K, L]
            beams[row, :, : len(own)], beams[row, :, len(own) :] = is_for @ beams[row], 0
            user[row, :, : len(own)] = own[:, 0]
        power_w = norm2(beams[:, :, : self.depth])
        return np.where(power_w > 0, user[..., : self.depth], -1), power_w, beams[:, :, : self.depth]


def numbers(name: str, given: Any, shape: tuple[int, ...]) -> np.ndarray:
    try:
        values = np.asarray(given, float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of numbers") from None
    if values.shape != shape:
        raise InputError(f"{name} has shape {values.shape}; expected {shape}")
    if np.count_nonzero(np.isnan(values)):
        raise InputError(f"{name} holds NaN")
    return values


def are_choices(values: np.ndarray, counts: Any) -> bool:
    """Whether each is a whole number from 0 to its count, less 1."""
    return bool(((values >= 0) & (values < counts) & (values == values.round())).all())


@kernel
def _steer(
    steering: np.ndarray,
    velocity_mps: np.ndarray,
    acceleration_mps2: np.ndarray,
    /,
    uavs: np.ndarray,
    limits_mps2: np.ndarray,
) -> None:
    for row, uav in enumerate(uavs):
        flat = complex(steering[row, 0], steering[row, 1]) * direction(split(velocity_mps[uav])[0])
        up = steering[row, 2] if steering.shape[1] > 2 else 0.0
        store(acceleration_mps2[uav], flat * limits_mps2[row], up * limits_mps2[row])


@kernel
def _form_beams(
    power_w: np.ndarray, aim: np.ndarray, beams: np.ndarray, /, stations: np.ndarray, antennas: np.ndarray
) -> None:
    """A transmission with no direction is sent equally from every antenna."""
    for row, station in enumerate(stations):
        for d in range(power_w.shape[1]):
            for layer in range(power_w.shape[2]):
                count, size = antennas[station], 0.0
                for antenna in range(count if count > 1 else 0):
                    size += abs2(aim[row, d, layer, antenna])
                aimed = size > 1e-12
                scale = np.sqrt(power_w[row, d, layer] / (size if aimed else count))
                for antenna in range(count):
                    beams[station, d, layer, antenna] = scaled(aim[row, d, layer, antenna] if aimed else 1 + 0j, scale)

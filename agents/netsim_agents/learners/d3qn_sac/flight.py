"""The mission as seen from the UAV, and accelerations in its own frame.

Horizontal vectors are complex numbers here, so that dividing by the heading turns them into that frame.
"""

import numpy as np

from netsim import Network, Observation, Rollout, Setup
from netsim.physics.arrays import Array, gather, length, to_numpy
from netsim.physics.kinematics import direction, feasible_acceleration, spatial, split
from netsim_agents.common.flight import economical_speed_mps
from netsim_agents.guards import Arrival

RANKED_USERS = 4
MISSION_FEATURES = 26 + 4 * RANKED_USERS
_UNIT_S = 10.0  # distances are in the ground covered in this time at top speed
_MEMORY = 0.8  # of the moving average of efficiency


def level(ratio: Array) -> np.ndarray:
    """A power ratio as a feature: 0 at 10 dB, 1 for each further 20 dB, and within -2 and 5."""
    return np.log10(np.minimum(ratio, 1e11) + 1e-3) / 2 - 0.5


def _flat(vector: Array) -> np.ndarray:
    return split(to_numpy(vector))[0]


class Flight:
    def __init__(self, setup: Setup, station: int, guard: bool) -> None:
        self._network, self._station, self._spec = setup.network, station, setup.network.uavs.specs[0]
        self._slot_s, self._unit_m = setup.scenario.time.slot_s, self._spec.max_speed_mps * _UNIT_S
        self._arrival = Arrival(setup) if guard else None
        self._efficiency = np.zeros(setup.lead)

    def features(self, obs: Observation, ranked: np.ndarray) -> np.ndarray:
        """[..., MISSION_FEATURES]. `ranked` [..., RANKED_USERS] lists the users, most promising first."""
        network, spec, users = self._network, self._spec, self._network.users
        here, velocity = _flat(obs.uavs.position_m), _flat(obs.uavs.velocity_mps)
        heading = direction(velocity)

        def seen(points_m: Array) -> np.ndarray:
            return (_flat(points_m) - here) / heading / self._unit_m

        everyone = seen(obs.users.position_m) * to_numpy(obs.users.known)
        wanting = to_numpy(obs.users.active) & users.secondary
        centre = (everyone * wanting).sum(-1, keepdims=True) / np.maximum(wanting.sum(-1, keepdims=True), 1)
        nearest = np.where(users.primary, abs(everyone), np.inf).argmin(-1)[..., None]
        victim = gather(everyone * users.primary, nearest, -1)
        home = 0 * here if spec.destination_m is None else seen(np.array(spec.destination_m))
        station = seen(obs.station_positions_m[..., self._station, None, :])
        places = np.concatenate([gather(everyone, ranked, -1), centre, victim, station, home], -1)
        directions = np.concatenate(
            [heading, direction(home), _flat(obs.uavs.acceleration_mps2) / heading / spec.max_acceleration_mps2], -1
        )

        each_w = network.stations.max_power_w[self._station] / network.subchannels
        snr = gather(to_numpy(obs.users.gain)[..., self._station] * each_w / users.noise_w, ranked, -1)
        left, zero = obs.slots_left * self._slot_s / _UNIT_S, 0 * here.real
        spare = left - abs(home)
        scalars = [
            4 * abs(velocity) / spec.max_speed_mps - 3,
            zero + min(left / 2 - 1, 4),
            zero + 2 / (1 + obs.slots_left / 3),
            np.clip(spare, -2, 4),
            2 * np.tanh(3 * spare),
            2 * np.minimum(abs(home) / left, 2) - 1,
            zero + level(each_w / 1e-3),
            level(self.moving_efficiency(obs) / 1e5)[..., None],
        ]
        parts = [places.real, places.imag, abs(places) - 1, directions.real, directions.imag, level(snr) - 1, *scalars]
        return np.concatenate(parts, -1).clip(-8, 8).astype(np.float32)

    def moving_efficiency(self, obs: Observation, memory: float = _MEMORY) -> np.ndarray:
        velocity_mps, pushed_mps2 = (
            to_numpy(x)[..., 0, :] for x in (obs.uavs.velocity_mps, obs.uavs.acceleration_mps2)
        )
        power_w = self._network.propulsion_w(0, velocity_mps - pushed_mps2 * self._slot_s, pushed_mps2)
        rate_bps = (to_numpy(obs.users.rate_bps) * self._network.users.secondary).sum(-1)
        self._efficiency = memory * self._efficiency + (1 - memory) * rate_bps / np.maximum(power_w, 1e-9)
        return self._efficiency

    def asked(self, obs: Observation, raw: np.ndarray) -> np.ndarray:
        """Ahead and to the left, in units of the limit: [..., 1, 2] -> [..., 1, 3]."""
        push = (raw[..., 0] + 1j * raw[..., 1]) * direction(_flat(obs.uavs.velocity_mps))
        return spatial(push * self._spec.max_acceleration_mps2, 0.0)

    def raw(self, obs: Observation, acceleration_mps2: Array) -> np.ndarray:
        """The inverse of `asked`."""
        push = _flat(acceleration_mps2) / direction(_flat(obs.uavs.velocity_mps)) / self._spec.max_acceleration_mps2
        return np.stack([push.real, push.imag], -1)

    def command(self, obs: Observation, asked_mps2: np.ndarray) -> np.ndarray:
        return to_numpy(self._arrival(obs, asked_mps2)) if self._arrival else self._projected(obs, asked_mps2)

    def _projected(self, obs: Observation, asked_mps2: np.ndarray) -> np.ndarray:
        position_m, velocity_mps = to_numpy(obs.uavs.position_m), to_numpy(obs.uavs.velocity_mps)
        return feasible_acceleration(asked_mps2, position_m, velocity_mps, self._spec.limits, self._slot_s)

    def penalties(self, obs: Observation, asked_mps2: np.ndarray, sent_mps2: np.ndarray) -> dict[str, np.ndarray]:
        """Eqs. 22 and 23, and the size of the arrival guard's correction: [..., 1] each."""
        spec = self._spec
        speed_mps = length(to_numpy(obs.uavs.velocity_mps) + asked_mps2 * self._slot_s)
        too_slow = (spec.min_speed_mps - speed_mps).clip(0) / (spec.min_speed_mps or 1)
        return {
            "speed": (speed_mps / spec.max_speed_mps - 1).clip(0) + too_slow,
            "acceleration": (length(asked_mps2) / spec.max_acceleration_mps2 - 1).clip(0),
            "correction": length(sent_mps2 - self._projected(obs, asked_mps2)) / spec.max_acceleration_mps2,
        }


def best_users(members: np.ndarray, promise: np.ndarray) -> np.ndarray:
    """The most promising of `members` in order, padded with the last: [K], [..., K] -> [..., RANKED_USERS]."""
    order = np.argsort(-promise, -1, kind="stable")
    return members[order[..., np.minimum(np.arange(RANKED_USERS), len(members) - 1)]]


def least_power_w(network: Network) -> float:
    """The UAV's, in straight and level flight."""
    cruise_mps = np.array([network.shared(economical_speed_mps, 0), 0, 0])
    return max(float(network.propulsion_w(0, cruise_mps, 0 * cruise_mps)), 1e-9)


def missed_share(network: Network, rollout: Rollout) -> np.ndarray:
    """Eq. 25, [B]. The arrival tolerance is its epsilon, which keeps a round trip's penalty finite."""
    uav = network.uavs.specs[0]
    if uav.destination_m is None:
        return np.zeros(len(rollout.summary["sum_rate_bps"]))
    way_m = np.linalg.norm(uav.destination_m - network.start_m()[0])
    return to_numpy(rollout.summary["arrival_error_m"]) / (way_m + uav.arrival_tolerance_m)

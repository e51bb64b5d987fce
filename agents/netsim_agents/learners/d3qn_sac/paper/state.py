"""The state of eq. 14, scaled. The paper's channels have no subcarrier index, so they are taken at the band's mean."""

import numpy as np

from netsim import Observation
from netsim.physics.arrays import norm2, to_numpy
from netsim_agents.learners.d3qn_sac.flight import level
from netsim_agents.learners.d3qn_sac.radio import Radio, unit

STATE = ("motion", "users", "subcarriers", "elements", "allowed")
MOTION_FEATURES = 7
_UNIT_M, _UNIT_BIT_PER_J = 200.0, 2e5


def item_features(antennas: int, users: int) -> dict[str, int]:
    return {"users": 2 * antennas + 2, "subcarriers": 2 * antennas + 1, "elements": 2 * (antennas + users + 1)}


def state_of(obs: Observation, station: int, radio: Radio, efficiency: np.ndarray) -> dict[str, np.ndarray]:
    """A channel is given as its direction and its gain in decibels. `radio` is under the last surface setting."""
    spec, uav = obs.network.uavs.specs[0], obs.uavs
    place = (to_numpy(uav.position_m) - np.array(spec.destination_m or spec.start_m)) / _UNIT_M
    velocity = to_numpy(uav.velocity_mps) / spec.max_speed_mps * 2
    acceleration = to_numpy(uav.acceleration_mps2) / spec.max_acceleration_mps2
    motion = [x[..., 0, :2] for x in (place, velocity, acceleration)] + [efficiency[..., None] / _UNIT_BIT_PER_J - 1]

    channel, propagation = obs.users.channel.on_numpy().narrowband(), obs.network.propagation
    ports = slice(station * propagation.antennas, station * propagation.antennas + radio.antennas)
    taps = channel.taps[..., radio.members, :, :]
    paths = taps[..., 0, :] if obs.network.channel_file else propagation.response.mean(-1) @ taps
    direct, onward = paths[..., ports], paths[..., propagation.station_ports :]
    incident = channel.incident[..., ports]  # type: ignore[index]
    incident = incident[..., radio.members[0] % incident.shape[-3], :, :]
    per_noise = radio.each_w / obs.network.users.noise_w[radio.members]
    gains = [2 * level(norm2(x) * per_noise)[..., None] - shift for x, shift in ((direct, 3), (onward, 4))]
    leak = level(radio.most_leak)[..., None]
    setting = to_numpy(obs.issued.coefficients).mT
    elements = [unit(incident), unit(onward).mT * onward.shape[-1] ** 0.5 / 2, setting / 2]
    parts = {
        "motion": motion,
        "users": [*_reals(unit(direct)), *gains],
        "subcarriers": [*_reals(unit(radio.victim)), 3 * leak],
        "elements": _reals(np.concatenate(elements, -1)),
    }
    state = {name: np.concatenate(values, -1).astype(np.float32) for name, values in parts.items()}
    return state | {"allowed": radio.allowed[..., 0, :]}


def _reals(values: np.ndarray) -> list[np.ndarray]:
    return [values.real, values.imag]

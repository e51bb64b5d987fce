"""What each head sees: gains, interference, places and queues. None of it is a rate, or a rule's choice."""

import numpy as np

from netsim import Observation
from netsim.network import Channel
from netsim.physics.arrays import abs2, dot, gather, norm2, to_numpy
from netsim_agents.learners.d3qn_sac.flight import MISSION_FEATURES, RANKED_USERS, Flight, best_users, level
from netsim_agents.learners.d3qn_sac.radio import Radio, unit
from netsim_agents.learners.d3qn_sac.tuned.backlog import BACKLOG_FEATURES, backlog_features

FLIGHT_FEATURES = MISSION_FEATURES + RANKED_USERS + 8
_OWN_FEATURES = 3 + BACKLOG_FEATURES
USER_FEATURES = 3 * _OWN_FEATURES
LINK_FEATURES = 4
BEAM_FEATURES = LINK_FEATURES + 2


def flight_features(
    flight: Flight, obs: Observation, station: int, due: np.ndarray, so_far: list[np.ndarray]
) -> np.ndarray:
    """[..., 1, FLIGHT_FEATURES]. Users come in order of their mean gain. `so_far` is three numbers on the mission."""
    stations, gain = obs.network.stations, to_numpy(obs.users.gain)
    ranked = best_users(stations.members[station], gain[..., stations.members[station], station])
    primary_w = gain[..., : len(stations)] @ (stations.max_power_w * stations.primary) / obs.network.subchannels
    way_m = to_numpy(obs.station_positions_m)[..., station, :] - to_numpy(obs.uavs.position_m)[..., 0, :]
    parts = [
        flight.features(obs, ranked),
        3 * level(1 + gather(primary_w / obs.network.users.noise_w, ranked, -1)) + 1,
        2 / (1 + norm2(way_m)[..., None] / 100**2) - 1,
        np.minimum(due.sum(-2) / 24, 2) - 2,
        np.stack(so_far, -1),
    ]
    return np.concatenate(parts, -1).astype(np.float32)[..., None, :]


def user_features(obs: Observation, channel: Channel, station: int, due: np.ndarray) -> np.ndarray:
    """[..., K, USER_FEATURES]: each user's direct and reflected gains, interference and queue, beside the others'."""
    network, propagation, channel = obs.network, channel.propagation, channel.on_numpy()
    members, ports = network.stations.members[station], slice(*propagation.antennas * np.array([station, station + 1]))
    noise_w = network.users.noise_w[members]
    per_gain = network.stations.max_power_w[station] / network.subchannels / noise_w
    gain = abs2(propagation.response).mean(-1) @ abs2(channel.taps[..., members, :, :])
    incident = channel.narrowband().incident[..., ports]  # type: ignore[index]
    lit = np.sqrt(norm2(incident[..., members % incident.shape[-3], :, :] if incident.shape[-3] > 1 else incident))
    reflected = (np.sqrt(gain[..., propagation.station_ports :]) * lit).sum(-1) ** 2
    interference = level(1 + to_numpy(obs.users.interference_w)[..., members, :] / noise_w[:, None]).mean(-1)
    levels = np.stack([level(gain[..., ports].sum(-1) * per_gain), level(reflected * per_gain), interference], -1)
    own = np.concatenate([levels - np.array([0.7, 0.7, 0]), backlog_features(due)], -1)
    lead = (own - own.mean(-2, keepdims=True)) * np.where(np.arange(_OWN_FEATURES) < 3, 6, 1)
    ordered = np.sort(lead, -2)
    most, second = ordered[..., -1:, :], ordered[..., -min(len(members), 2), None, :]
    return np.concatenate([own, lead, np.where(lead == most, second, most)], -1).astype(np.float32)


def link_features(radio: Radio) -> np.ndarray:
    """[..., D, K, LINK_FEATURES]: SNR, interference, likeness to the victim's channel, and the most that could leak."""
    gain, noise_w = norm2(radio.channels), radio.noise_w
    likeness = abs2(dot(radio.channels, unit(radio.victim).conj()[..., None, :, :])) / np.maximum(gain, 1e-30)
    columns = [
        2 * level(gain * (radio.each_w / noise_w)) - 1.5,
        2 * level(radio.noise_and_interference_w / noise_w) + 0.5,
        -np.log10(1.01 - np.minimum(likeness, 1)) * 2 - 0.5,
        3 * level(radio.most_leak)[..., None, :].clip(-1),
    ]
    return np.stack(np.broadcast_arrays(*columns), -1).swapaxes(-2, -3).astype(np.float32)


def beam_features(links: np.ndarray, choice: np.ndarray) -> np.ndarray:
    """[..., D, BEAM_FEATURES]: the scheduled link, and the mean SNR and interference of all that share the power."""
    own, used = gather(links, (choice - 1).clip(0)[..., None, None], -2)[..., 0, :], (choice > 0)[..., None]
    mean = (own[..., :2] * used).sum(-2, keepdims=True) / np.maximum(used.sum(-2, keepdims=True), 1)
    return np.concatenate([own, 3 * (own[..., :2] - mean)], -1).astype(np.float32)

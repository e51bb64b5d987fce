"""Each surface co-phased for one user."""

import numpy as np

from netsim import Observation, Setup
from netsim.network import Channel
from netsim.physics.arrays import Array, abs2, cis, gather, like, stack, to_numpy
from netsim.physics.beams import co_phased


def nearest_setting(setup: Setup, surface: int, wanted: Array) -> Array:
    """For each element, the command whose real coefficient reaches furthest along the wanted one: [..., N]."""
    hardware = list(setup.scenario.surfaces.values())[surface]
    if hardware.amplitude is None:
        return wanted  # rounding to the nearest phase is already the best
    count = 2 ** min(hardware.phase_bits or 5, 5)
    commands = cis(np.arange(count) * 2 * np.pi / count).astype(setup.network.propagation.complex)
    real = setup.network.surfaces.applied(surface, commands[:, None] + np.zeros(wanted.shape[-1], commands.dtype))[0]
    return like(commands[(real * to_numpy(wanted).conj()[..., None, :]).real.argmax(-2)], wanted)


def favoured_user(setup: Setup, obs: Observation, channel: Channel, surface: int, priority: Array) -> Array:
    """[...]: the user whose weighted rate would be highest with this surface co-phased for it."""
    network, gain = setup.network, to_numpy(obs.users.gain)
    users, stations = network.users, len(network.stations)
    incident = to_numpy(channel.incident)[..., surface * network.elements : (surface + 1) * network.elements, :]
    lit = np.sqrt(abs2(incident).reshape(*incident.shape[:-1], stations, -1).sum(-1)).sum(-2)  # [..., 1 or U, S]
    everyone = np.arange(len(users))
    lit = np.broadcast_to(lit, (*gain.shape[:-1], stations))[..., everyone, users.station]
    direct, reflected = (
        np.sqrt(gain[..., everyone, users.station] * network.stations.antennas[users.station]),
        np.sqrt(gain[..., stations + surface]) * lit,
    )
    snr = network.stations.max_power_w[users.station] / network.subchannels / users.noise_w
    rate = np.log1p((direct + reflected) ** 2 * snr) * to_numpy(priority) * to_numpy(obs.users.active) * ~users.primary
    # Only a station's best user gets most of its subchannels; of those, take the one that the surface adds most to.
    best_of_station = np.stack([rate[..., members].max(-1, initial=0) for members in network.stations.members], -1)
    added = rate - np.log1p(direct**2 * snr) * to_numpy(priority)
    return like(
        np.where((rate > 0) & (rate == best_of_station[..., users.station]), added, -1).argmax(-1), obs.users.gain
    )


def co_phased_for(setup: Setup, channel: Channel, surface: int, user: Array) -> Array:
    """[..., N]: the setting that adds this surface's paths in phase for `user` [...], from its own station."""
    network = setup.network
    direct, cascade = channel.band_mean(user)
    station = like(network.users.station, direct)[user]
    cascade = cascade[..., surface * network.elements : (surface + 1) * network.elements, :, :]
    direct, cascade = (
        gather(direct, station[..., None, None], -2)[..., 0, :],
        gather(cascade, station[..., None, None, None], -2)[..., 0, :],
    )
    return nearest_setting(setup, surface, co_phased(direct, cascade))


def co_phase(setup: Setup, obs: Observation, channel: Channel, priority: Array) -> Array:
    """[..., R, N]: this controller's surfaces co-phased, and the others as issued. `priority` [..., U] weighs users."""
    rows = [obs.issued.coefficients[..., surface, :] for surface in range(len(setup.network.surfaces))]
    for surface in setup.surfaces.tolist():
        rows[surface] = co_phased_for(setup, channel, surface, favoured_user(setup, obs, channel, surface, priority))
    return stack(rows, -2)

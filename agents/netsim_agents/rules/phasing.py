"""Each surface co-phased for one user."""

import numpy as np

from netsim import Network, Observation, Setup
from netsim.compiled import formula, kernel
from netsim.network import Channel
from netsim.network.subchannels import fill_turn
from netsim.physics.arrays import Array, abs2, gather, is_numpy, like, stack, to_numpy
from netsim.physics.beams import co_phased, fill_co_phased, fill_co_phased_over_band
from netsim.physics.signal import spectral_efficiency
from netsim_agents.common.link import Link, kernel_link, planned_sinr
from netsim_agents.common.phases import nearest_setting


def co_phase(setup: Setup, obs: Observation, channel: Channel, priority: Array) -> Array:
    """[..., R, N]: this controller's surfaces co-phased, and the others as issued. `priority` [..., U] weighs users."""
    rows = [obs.issued.coefficients[..., surface, :] for surface in range(setup.network.propagation.surfaces)]
    for surface in setup.surfaces.tolist():
        user = favoured_user(setup, obs, channel, surface, priority)
        rows[surface] = co_phased_for(setup, channel, surface, user, obs.serving)
    return stack(rows, -2)


def favoured_user(setup: Setup, obs: Observation, channel: Channel, surface: int, priority: Array) -> Array:
    """[...]: the user whose weighted rate would be highest with this surface co-phased for it."""
    network, reports = setup.network, obs.users
    claim = to_numpy(priority) * to_numpy(reports.active)
    layout = network.shared(_layout)
    known = to_numpy(reports.gain), to_numpy(channel.narrowband().incident), claim, to_numpy(obs.serving)
    user = _favoured(claim.shape[:-1], *known, surface, *layout)
    return like(np.array(user, int), reports.gain)


def co_phased_for(setup: Setup, channel: Channel, surface: int, user: Array, serving: Array = None) -> Array:
    """[..., N]: the setting that adds this surface's paths in phase for `user` [...], from its own station.

    `serving` [..., U] is needed where users change station.
    """
    network, propagation, link = setup.network, channel.propagation, np.empty((*user.shape, 2), int)
    link[..., 0] = to_numpy(user)
    if network.users.any_roam and serving is not None:
        link[..., 1:] = gather(to_numpy(serving), link[..., :1], -1).clip(0)
    else:
        link[..., 1] = network.users.station[link[..., 0]]
    if network.channel_file:
        wanted = np.empty((*user.shape, network.elements), propagation.complex)
        _co_phased_over_band(user.shape, *channel.on_numpy().paths, link, wanted, surface, network.antennas)
        wanted = like(wanted, channel.taps)
    elif is_numpy(channel.taps):
        wanted = np.empty((*user.shape, network.elements), propagation.complex)
        paths = channel.taps, channel.incident, channel.delay_s
        band = propagation.response, propagation.offset_hz
        _co_phased_for(user.shape, *paths, link, wanted, surface, *band)
    else:
        direct, cascade = channel.band_mean(user)
        station = like(link[..., 1:, None], direct)
        cascade = cascade[..., surface * network.elements : (surface + 1) * network.elements, :, :]
        wanted = co_phased(gather(direct, station, -2)[..., 0, :], gather(cascade, station[..., None], -2)[..., 0, :])
    return nearest_setting(setup, surface, wanted)


def _layout(network: Network) -> tuple[np.ndarray, np.ndarray, Link | None]:
    """For `_favoured`. The SNR [S, U] is for equal power on every subchannel, and 0 for all but secondary users."""
    users, stations = network.users, network.stations
    snr_per_gain = stations.subchannel_w[:, None] / users.noise_w * users.secondary
    return stations.antennas, snr_per_gain, kernel_link(network)


@kernel
def _favoured(
    gain: np.ndarray,
    incident: np.ndarray,
    claim: np.ndarray,
    station_of: np.ndarray,
    /,
    surface: int,
    antennas: np.ndarray,
    snr_per_gain: np.ndarray,
    link: Link | None,
) -> int:
    """Only a station's best user gets most of its subchannels; of those, take the one that the surface adds most to."""
    stations, favoured, most_added = len(antennas), 0, -1.0
    while station_of[favoured] < 0 and favoured + 1 < len(claim):  # a listener has no station to be co-phased from
        favoured += 1
    elements, padded = incident.shape[1] // (gain.shape[1] - stations), incident.shape[2] // stations
    for station in range(stations):
        best, best_rate, best_snr, added, lit = -1, 0.0, 0.0, 0.0, -1.0
        for user in range(len(claim)):
            if station_of[user] != station or claim[user] * snr_per_gain[station, user] == 0:
                continue
            if lit < 0 or len(incident) > 1:
                lit = _lit(incident[user % len(incident)], surface * elements, elements, station * padded, padded)
            direct = np.sqrt(gain[user, station] * antennas[station])
            reflected = np.sqrt(gain[user, stations + surface]) * lit
            snr = (direct + reflected) ** 2 * snr_per_gain[station, user]
            rate = claim[user] * spectral_efficiency(planned_sinr(snr, link))
            if rate > best_rate or (rate == best_rate and snr > best_snr):  # users tie in outage, and at a cap
                best, best_rate, best_snr = user, rate, snr
                unaided = planned_sinr(direct**2 * snr_per_gain[station, user], link)
                added = rate - claim[user] * spectral_efficiency(unaided)
        if best >= 0 and added > most_added:
            favoured, most_added = best, added
    return favoured


@formula
def _lit(incident: np.ndarray, first_element: int, elements: int, first_antenna: int, antennas: int) -> float:
    """The sum of the amplitudes that one station's matched beams would bring to each element of one surface."""
    amplitude = 0.0
    for element in range(first_element, first_element + elements):
        gain = 0.0
        for antenna in range(first_antenna, first_antenna + antennas):
            gain += abs2(incident[element, antenna])
        amplitude += np.sqrt(gain)
    return amplitude


@kernel
def _co_phased_for(
    taps: np.ndarray,
    incident: np.ndarray,
    delay_s: np.ndarray,
    chosen: np.ndarray,
    wanted: np.ndarray,
    /,
    surface: int,
    response: np.ndarray,
    offset_hz: np.ndarray,
) -> None:
    """`chosen` [2] is a user and its station. Their paths are averaged over the band, as in `Channel.band_mean`."""
    user, (tap_count, subchannels), elements = chosen[0], response.shape, len(wanted)
    station, antennas = chosen[1], incident.shape[2] // delay_s.shape[2]
    first_antenna, first_element = station * antennas, surface * elements
    direct, onward = np.zeros(antennas, np.complex128), np.zeros(elements, np.complex128)
    turn = np.empty(subchannels, taps.dtype)
    fill_turn(turn, delay_s[user, surface, station], offset_hz)
    for tap in range(tap_count):
        straight = delayed = 0j
        for d in range(subchannels):
            straight, delayed = straight + response[tap, d], delayed + response[tap, d] * turn[d]
        for antenna in range(antennas):
            direct[antenna] += straight * taps[user, tap, first_antenna + antenna]
        for element in range(elements):
            onward[element] += delayed * taps[user, tap, incident.shape[2] + first_element + element]
    cascade, row = np.empty((antennas, elements), np.complex128), user % len(incident)
    for antenna in range(antennas):
        for element in range(elements):
            cascade[antenna, element] = (
                onward[element] * incident[row, first_element + element, first_antenna + antenna]
            )
    fill_co_phased(wanted, direct, cascade)


@kernel
def _co_phased_over_band(
    taps: np.ndarray, incident: np.ndarray, chosen: np.ndarray, wanted: np.ndarray, /, surface: int, antennas: int
) -> None:
    """`_co_phased_for`, for a channel that is known on each subchannel."""
    user, subchannels, elements = chosen[0], taps.shape[1], len(wanted)
    first_antenna, first_element = chosen[1] * antennas, surface * elements
    direct = np.empty((subchannels, antennas), taps.dtype)
    cascade = np.empty((subchannels, antennas, elements), taps.dtype)
    for d in range(subchannels):
        onward = taps[user, d, incident.shape[3] + first_element :]
        for antenna in range(antennas):
            direct[d, antenna] = taps[user, d, first_antenna + antenna]
            lit = incident[user % len(incident), d % incident.shape[1], first_element:, first_antenna + antenna]
            for element in range(elements):
                cascade[d, antenna, element] = onward[element] * lit[element]
    fill_co_phased_over_band(wanted, direct, cascade)

"""The least and the most power that can arrive over a channel that is known only so well.

For one episode, `mean` and its line of sight `los` are [S, U, D, A]. `spread` and `growth` [S, U], and `phase_rad` [U],
are those of an `Uncertainty`.
"""

import numpy as np

from netsim.compiled import formula, kernel
from netsim.network.reception import fill_amplitudes
from netsim.physics.arrays import Array, abs2, at_least, at_most, modulus

Known = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # mean, los, spread, phase_rad, growth


@formula
def bounds_w(mean: Array, los: Array, scatter: Array, spread: Array, phase_rad: Array, growth: Array) -> tuple:
    """The least and the most power, from the amplitudes of the forecast, of its two parts, and of what is unknown."""
    least = at_least(at_least(mean - phase_rad * los, abs(los - scatter)) - spread, 0.0) / growth
    most = (at_most(mean + phase_rad * los, los + scatter) + spread) * growth
    return least**2, most**2


@formula
def _beam_bounds_w(known: Known, station: int, user: int, d: int, beams: np.ndarray, layer: int) -> tuple:
    """Of what one user gets from one beam."""
    mean, los, spread, phase_rad, growth = known
    by_mean, by_los, sent_w = 0j, 0j, 0.0
    for antenna in range(beams.shape[3]):
        weight = beams[station, d, layer, antenna]
        by_mean += mean[station, user, d, antenna] * weight
        by_los += los[station, user, d, antenna] * weight
        sent_w += abs2(weight)
    unknown = spread[station, user] * np.sqrt(sent_w)
    by_scatter = by_mean - by_los
    return bounds_w(
        modulus(by_mean), modulus(by_los), modulus(by_scatter), unknown, phase_rad[user], growth[station, user]
    )


@kernel
def fill_exact_w(
    mean: np.ndarray, beams: np.ndarray, received_w: np.ndarray, /, stations: np.ndarray, users: np.ndarray
) -> None:
    """Add to `received_w` [X, Y, D] what these users get from these stations, where nothing is uncertain."""
    amplitude = np.empty(beams.shape[1], beams.dtype)
    for x, station in enumerate(stations):
        for y, user in enumerate(users):
            for layer in range(beams.shape[2]):
                fill_amplitudes(amplitude, mean[station, user], beams[station], layer)
                for d in range(len(amplitude)):
                    received_w[x, y, d] += abs2(amplitude[d])


@kernel
def fill_bounds_w(
    mean: np.ndarray,
    los: np.ndarray,
    spread: np.ndarray,
    phase_rad: np.ndarray,
    growth: np.ndarray,
    schedule: np.ndarray,
    beams: np.ndarray,
    signal_w: np.ndarray,
    others_w: np.ndarray,
    /,
    stations: np.ndarray,
    users: np.ndarray,
) -> None:
    """Add up, [X, Y, D] each, the least that these users get of their own transmissions, and the most of the rest."""
    known = mean, los, spread, phase_rad, growth
    for x, station in enumerate(stations):
        for y, user in enumerate(users):
            for d in range(beams.shape[1]):
                for layer in range(beams.shape[2]):
                    least_w, most_w = _beam_bounds_w(known, station, user, d, beams, layer)
                    if schedule[station, d, layer] == user:
                        signal_w[x, y, d] += least_w
                    else:
                        others_w[x, y, d] += most_w


@kernel
def fill_gain_bounds(
    mean: np.ndarray,
    los: np.ndarray,
    spread: np.ndarray,
    phase_rad: np.ndarray,
    growth: np.ndarray,
    least: np.ndarray,
    most: np.ndarray,
    /,
) -> None:
    """[S, U, D] each, for a beam of unit power that is matched to the forecast."""
    stations, users, subchannels, antennas = mean.shape
    for station in range(stations):
        for user in range(users):
            margins = spread[station, user], phase_rad[user], growth[station, user]
            for d in range(subchannels):
                mean_gain = los_gain = scatter_gain = 0.0
                for antenna in range(antennas):
                    mean_gain += abs2(mean[station, user, d, antenna])
                    los_gain += abs2(los[station, user, d, antenna])
                    scatter_gain += abs2(mean[station, user, d, antenna] - los[station, user, d, antenna])
                least[station, user, d], most[station, user, d] = bounds_w(
                    np.sqrt(mean_gain), np.sqrt(los_gain), np.sqrt(scatter_gain), *margins
                )

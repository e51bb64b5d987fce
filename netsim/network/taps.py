"""From mean gains and unit-power scattering to the taps of every link to every user."""

import numpy as np

from netsim.compiled import formula, kernel
from netsim.network.propagation import Propagation
from netsim.physics.arrays import Array, is_numpy, like, root, scaled


def rician_taps(propagation: Propagation, scatter: Array, gain: Array, los_share: Array, phasors: Array) -> Array:
    """[..., U, K, M], [..., U, E] twice, [..., U, M] -> [..., U, K, M], with the line of sight on tap 0."""
    if is_numpy(gain):
        taps = np.empty(scatter.shape, propagation.complex)
        layout = propagation.tap_amplitude, propagation.end_of_port, propagation.port_mask
        _rician_taps(gain.shape[:-2], scatter, gain, los_share, phasors, taps, *layout)
        return taps
    direct, spread = map(propagation.at_ports, _amplitudes(gain, los_share))
    taps = like(scatter, gain) * (spread[..., None, :] * like(propagation.tap_amplitude, gain))
    taps[..., 0, :] += direct * phasors
    return taps


def rayleigh_taps(propagation: Propagation, scatter: Array, gain: Array) -> Array:
    """Scattering alone, with each link's delay profile: [..., U, K, M], [..., U, E] -> [..., U, K, M]."""
    no_phasors = like(np.zeros(scatter[..., 0, :].shape, propagation.complex), gain)
    return rician_taps(propagation, scatter, gain, 0 * gain, no_phasors)


@formula
def _amplitudes(gain: Array, los_share: Array) -> tuple[Array, Array]:
    """Of the line of sight, and of the scattering."""
    return root(gain * los_share), root(gain * (1 - los_share))


@kernel
def _rician_taps(
    scatter: np.ndarray,
    gain: np.ndarray,
    los_share: np.ndarray,
    phasors: np.ndarray,
    taps: np.ndarray,
    /,
    tap_amplitude: np.ndarray,
    end_of_port: np.ndarray,
    port_mask: np.ndarray,
) -> None:
    (users, count, ports), ends = taps.shape, gain.shape[1]
    by_end, by_port = np.empty((2, ends), tap_amplitude.dtype), np.empty((2, ports), tap_amplitude.dtype)
    for user in range(users):
        for end in range(ends):
            by_end[0, end], by_end[1, end] = _amplitudes(gain[user, end], los_share[user, end])
        for port, end in enumerate(end_of_port):
            by_port[0, port], by_port[1, port] = by_end[0, end] * port_mask[port], by_end[1, end]
        for tap in range(count):
            for port in range(ports):
                spread = by_port[1, port] * tap_amplitude[user, tap, port]
                taps[user, tap, port] = scaled(scatter[user, tap, port], spread)
        for port in range(ports):
            taps[user, 0, port] += scaled(phasors[user, port], by_port[0, port])

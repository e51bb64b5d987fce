"""The energy detector. Energies are mean powers over its window, in units of the noise power.

From n complex samples of a constant-modulus signal, 2 n times the energy is chi-square with 2 n degrees of freedom and
non-centrality 2 n SNR. SciPy is imported only by a scenario that senses.
"""

import numpy as np


def drawn_energy(samples: int, snr: np.ndarray, luck: np.ndarray) -> np.ndarray:
    """[...], and two uniform draws for each, [..., 2] -> [...]. One degree of freedom carries the whole signal."""
    from scipy.special import gammaincinv, ndtri

    along = ndtri(luck[..., 0]) + np.sqrt(2.0 * samples * snr.astype(float))
    return (along**2 / 2 + gammaincinv(samples - 0.5, luck[..., 1])) / samples


def threshold_for_false_alarms(samples: int, false_alarm: float) -> float:
    from scipy.special import gammainccinv

    return float(gammainccinv(samples, false_alarm)) / samples


def threshold_for_detection(samples: int, detection: float, snr: float) -> float:
    """That which a signal of this SNR passes with this probability."""
    from scipy.special import chndtrix

    return float(chndtrix(1 - detection, 2 * samples, 2 * samples * snr)) / (2 * samples)


def false_alarm_probability(samples: int, threshold: float) -> float:
    from scipy.special import gammaincc

    return float(gammaincc(samples, samples * threshold))

"""The tapped delay lines of 3GPP TR 38.901 V16.1.0, Tables 7.7.2-1 to 7.7.2-5."""

import numpy as np

# Delays in units of the delay spread, then powers in dB. D and E open with their line of sight.
# fmt: off
_TABLES = {
    "a": (
        (0, 0.3819, 0.4025, 0.5868, 0.461, 0.5375, 0.6708, 0.575, 0.7618, 1.5375, 1.8978, 2.2242, 2.1718, 2.4942,
         2.5119, 3.0582, 4.081, 4.4579, 4.5695, 4.7966, 5.0066, 5.3043, 9.6586),
        (-13.4, 0, -2.2, -4, -6, -8.2, -9.9, -10.5, -7.5, -15.9, -6.6, -16.7, -12.4, -15.2, -10.8, -11.3, -12.7,
         -16.2, -18.3, -18.9, -16.6, -19.9, -29.7),
    ),
    "b": (
        (0, 0.1072, 0.2155, 0.2095, 0.287, 0.2986, 0.3752, 0.5055, 0.3681, 0.3697, 0.57, 0.5283, 1.1021, 1.2756,
         1.5474, 1.7842, 2.0169, 2.8294, 3.0219, 3.6187, 4.1067, 4.279, 4.7834),
        (0, -2.2, -4, -3.2, -9.8, -1.2, -3.4, -5.2, -7.6, -3, -8.9, -9, -4.8, -5.7, -7.5, -1.9, -7.6, -12.2, -9.8,
         -11.4, -14.9, -9.2, -11.3),
    ),
    "c": (
        (0, 0.2099, 0.2219, 0.2329, 0.2176, 0.6366, 0.6448, 0.656, 0.6584, 0.7935, 0.8213, 0.9336, 1.2285, 1.3083,
         2.1704, 2.7105, 4.2589, 4.6003, 5.4902, 5.6077, 6.3065, 6.6374, 7.0427, 8.6523),
        (-4.4, -1.2, -3.5, -5.2, -2.5, 0, -2.2, -3.9, -7.4, -7.1, -10.7, -11.1, -5.1, -6.8, -8.7, -13.2, -13.9,
         -13.9, -15.8, -17.1, -16, -15.7, -21.6, -22.8),
    ),
    "d": (
        (0, 0, 0.035, 0.612, 1.363, 1.405, 1.804, 2.596, 1.775, 4.042, 7.937, 9.424, 9.708, 12.525),
        (-0.2, -13.5, -18.8, -21, -22.8, -17.9, -20.1, -21.9, -22.9, -27.8, -23.6, -24.8, -30, -27.7),
    ),
    "e": (
        (0, 0, 0.5133, 0.544, 0.563, 0.544, 0.7112, 1.9092, 1.9293, 1.9589, 2.6426, 3.7136, 5.4524, 12.0034,
         20.6519),
        (-0.03, -22.03, -15.8, -18.1, -19.8, -22.9, -22.4, -18.6, -20.8, -22.6, -22.3, -25.6, -20.2, -29.8, -29.2),
    ),
}
# fmt: on


def tdl_profile(letter: str, spread_s: float) -> tuple[np.ndarray, np.ndarray, float]:
    """Delays [K], scattered powers [K] that sum to 1, and the line of sight's share of all power."""
    delays, powers_db = np.array(_TABLES[letter])
    powers = 10 ** (powers_db / 10)
    first = int(letter in "de")
    return delays[first:] * spread_s, powers[first:] / powers[first:].sum(), float(powers[:first].sum() / powers.sum())


def rms_spread_s(delays_s: np.ndarray, powers: np.ndarray, los_share: float) -> float:
    """Of scattered taps whose powers sum to 1, together with a line of sight at delay 0."""
    weights = powers * (1 - los_share)
    return float(np.sqrt(weights @ delays_s**2 - (weights @ delays_s) ** 2))

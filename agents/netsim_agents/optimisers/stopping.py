"""When `wmmse` and `fp` stop iterating."""

import math

from netsim import InputError
from netsim.compiled import formula
from netsim.errors import require_whole


def checked_stop(iterations: int, tolerance: float) -> tuple[int, float]:
    require_whole("iterations", iterations, 0, 100_000)
    if not 0 <= tolerance < 1:
        raise InputError(f"tolerance must be at least 0 and below 1, not {tolerance}")
    return iterations, float(tolerance)


@formula
def has_settled(change: float, last_change: float, growth: float, steps_left: float, negligible: float) -> bool:
    """Whether the value's changes are shrinking, and at this pace would stay `negligible` and double no power.

    At high SNR one step says little: strong links move slowly, and a link that is coming back adds nothing for long.
    `growth` is the highest factor by which the last step raised a power.
    """
    return not (change > last_change or change * steps_left > negligible or (growth - 1) * steps_left > math.log(2))

"""Proportional fairness does not depend on the unit of rate."""

import numpy as np
import pytest
from support import one_link, play


@pytest.mark.parametrize("levels", [{}, {"power_levels_dbm": [20, 30]}])
def test_fair_shares_are_the_same_at_any_bandwidth(levels):
    scenario = one_link() | {"users": {"ue": {"station": "bs", "positions_m": [[100, 0], [3000, 0]], "noise_dbm": -70}}}
    scenario["stations"]["bs"] |= levels

    def served(bandwidth_hz):
        settings = {"spectrum.bandwidth_hz": bandwidth_hz, "time.duration_s": 100}
        return play(scenario, "greedy,fair=true", settings)["radio/schedule"].ravel()

    np.testing.assert_array_equal(served(1), served(1e6))
    assert 0.4 < served(1).mean() < 0.6

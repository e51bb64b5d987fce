import re
import runpy
from pathlib import Path

import netsim

EXAMPLE = Path(__file__).parents[2] / "examples" / "gradients.py"


def test_the_example_learns_a_precoder_that_beats_the_built_in_rzf(capsys):
    precoder = runpy.run_path(str(EXAMPLE))["precoder"]
    first_mbps, *_, last_mbps = map(float, re.findall(r"([\d.]+) Mbit/s", capsys.readouterr().out))
    assert last_mbps > 1.1 * first_mbps
    unseen = {"batch": 32, "training": False, "overrides": {"time.duration_s": 0.001}}
    learned, fixed = (
        netsim.rollout("mu-miso", one, **unseen).summary["sum_rate_bps"].mean() for one in (precoder, "rzf")
    )
    assert learned > fixed

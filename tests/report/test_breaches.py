"""A flight that breaks the airspace is marked wherever it is shown."""

import re

from matplotlib.patches import Circle
from support import SMALL

from netsim.report.maps import map_figure

RULES = "airspace={min_separation_m: 50, no_fly: {school: {centre_m: [180, 0], radius_m: 30}}}"


def test_check_states_the_rules_and_those_that_do_nothing(cli):
    out = cli("check", "irs-uav", "--set", RULES).out
    assert "Airspace: 1 no-fly zone, and UAVs at least 50 m apart." in out
    assert "min_separation_m: has no effect: it takes two UAVs" in out


def test_inspect_shows_the_run_and_the_slot(cli, trespass):
    out = cli("inspect", trespass).out
    assert re.search(r"100%\s+broke\s+the\s+airspace", out)
    assert re.search(r"Time in no-fly zones +4 ", out)
    assert re.search(r"Least separation +30 ", out)
    assert re.search(r"uav in no-fly zones +1 ", cli("inspect", trespass, "--slot", 11).out)
    assert re.search(r"uav in no-fly zones +0 ", cli("inspect", trespass, "--slot", 15).out)


def test_a_comparison_marks_only_the_controller_that_broke_it(cli, tmp_path):
    (tmp_path / "blind.py").write_text(
        "import netsim\nclass Blind(netsim.Controller):\n    controls = ('flight',)\n"
        "    def act(self, obs):\n        return netsim.Action()\n"
    )
    settings = SMALL | {"time.duration_s": 25, "uavs.uav.destination_m": [375, 0, 100]}
    options = [text for key, value in settings.items() for text in ("--set", f"{key}={value}")]
    out = cli(
        "compare", "irs-uav", "-c", "greedy", "-c", "blind.py:Blind", "--episodes", 2, "--set", RULES, *options
    ).out
    assert "Blind (100% broke the airspace)" in out
    assert "greedy (" not in out
    assert "In zones" in out


def test_the_map_draws_the_zones(trespass):
    figure = map_figure(trespass)
    (circle,) = (patch for patch in figure.axes[0].patches if isinstance(patch, Circle))
    assert (*circle.center, circle.radius) == (180, 0, 30)
    assert any("broke the airspace" in text.get_text() for text in figure.legends[0].get_texts())

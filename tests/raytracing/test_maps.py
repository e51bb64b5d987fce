import json
import re
from pathlib import Path

import numpy as np

import netsim
from netsim.report.maps import map_figure


def test_the_map_and_the_page_hold_the_buildings(cli):
    trace = netsim.run("canyon", overrides={"time.duration_s": 0.01}).trace
    (drawn,) = (one for one in map_figure(trace).axes[0].collections if one.get_label() == "buildings")
    sight_m = np.linspace([-45, -5], [23, 28])  # from the mast to the middle of the hidden users' area
    assert sorted(path.contains_points(sight_m).any() for path in drawn.get_paths()) == [False] * 5 + [True]
    assert cli("view", trace, "-o", "page.html").status == 0
    page = Path("page.html").read_text(encoding="utf-8")
    assert np.shape(json.loads(re.search(r'"buildings": (\[.*?\]\]\])', page)[1])) == (6, 5, 2)

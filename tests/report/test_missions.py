"""A mission that fails is marked wherever its score is shown, and figures are found from the results at hand."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from support import ROOT, SMALL

import netsim
from netsim.cli.common import show
from netsim.learning import Learner
from netsim.learning.curves import COUNTERS, Curves
from netsim.report import curves
from netsim.report.comparison import comparison_tables
from netsim.report.plotting import Options, make_figure
from netsim.report.tables import result_table
from netsim.study import open_sweep, sweep

AWAY = """
import netsim
class Away(netsim.Controller):
    controls = ("flight",)
    def act(self, obs):
        return netsim.Action()
"""
SETTINGS = [word for key, value in SMALL.items() for word in ("--set", f"{key}={value}")]


@pytest.fixture(scope="module")
def flights(tmp_path_factory):
    """`home` arrives unless its battery is small, and `away` flies straight past."""
    folder = tmp_path_factory.mktemp("flights")
    (folder / "away.py").write_text(AWAY)
    methods = {"away": f"{folder}/away.py:Away", "home": "greedy"}
    vary = {"uavs.uav.battery_j": [1e5, 900]}
    return sweep("irs-uav", methods, folder / "out", vary=vary, overrides=SMALL, episodes=2, batch=2)


def traces(flights, battery_j=1e5):
    return [flights.folder / name for name in flights.at({"uavs.uav.battery_j": battery_j}).frame["trace"].unique()]


def test_tables_mark_it(cli, flights):
    Path("away.py").write_text(AWAY)
    common = "irs-uav", *SETTINGS, "--episodes", 2, "-c", "away.py:Away"
    means, differences = cli("compare", *common, "-c", "greedy").out.split("Paired differences from")
    swept = cli("sweep", *common, "-c", "greedy", "-o", "out").out.split("Paired differences from")
    for text in (means, differences, *swept, cli("run", *common).out):
        assert "away.py:Away (100% not completed)" in " ".join(text.split()) and "greedy (" not in text
    assert "+100" in differences and "+100" in swept[1]
    assert ["(100% not" in cli("inspect", path).out for path in traces(flights)] == [True, False]
    assert "Completed" not in cli("compare", "crn", "-c", "random", "--set", "time.duration_s=2").out


def test_bars_and_lines_mark_it(flights):
    for source, options in ((traces(flights), None), (flights.folder, Options(where={"uavs.uav.battery_j": ["1e5"]}))):
        (axes,) = make_figure(source, "bars", options).axes
        assert ["100% not completed" in text.get_text() for text in axes.get_yticklabels()] == [True, False]
        assert [bar.get_facecolor()[3] < 1 for bar in axes.patches] == [True, False]
    rates, *_, completed = make_figure(flights.folder).axes
    assert [list(line.get_xdata()) for line in rates.lines if line.get_marker() == "x"] == [[900, 1e5], [900]]
    assert [list(line.get_ydata()) for line in completed.lines if line.get_label() == "home"] == [[0, 100]]


@pytest.mark.parametrize("kind", ["overview", "map", "energy"])
def test_plots_of_traces_mark_it(flights, kind):
    away, home = traces(flights)
    for sources, marks in (([away, home], 1), ([away], 1), ([home], 0)):
        texts = [text.get_text() for legend in make_figure(sources, kind).legends for text in legend.texts]
        assert any("not completed" in text for text in texts) == marks
        assert not any("greedy (" in text for text in texts)


def test_learning_curves_show_it():
    for name, completed in (("always", 1.0), ("sometimes", 0.5)):
        recorded = Curves()
        recorded.add("evaluation", dict.fromkeys(COUNTERS, 1), {"sum_rate_bps": 1.0, "completed": completed})
        Path(name).mkdir()
        recorded.write(Path(name), {})
        Path(name, "training.json").write_text('{"netsim_training": 2, "settings": {}}')
        titles = [axes.get_ylabel() for axes in curves.curve_figure({name: [name]}).axes]
        assert ("Completed (%)" in titles) == (completed < 1)


def test_a_checkpoint_that_stays_away_loses_to_one_that_comes_home():
    result = netsim.run("irs-uav", overrides=SMALL, episodes=2, record="none")

    def score(efficiency, completed):
        figures = {"energy_efficiency_bit_per_j": np.full(2, efficiency), "completed": np.array(completed, float)}
        return Learner().score(replace(result, figures=result.figures | figures))

    assert score(10, [1, 1]) > score(15, [1, 0]) > score(90, [0, 0]) > score(80, [0, 0])


@pytest.mark.parametrize("name", ["battery", "two-uavs", "fly-by", "rotor", "levels"])
def test_a_trace_of_the_first_release_has_the_figure(cli, name):
    path = ROOT / "traces/v1/traces" / f"{name}.h5"
    with netsim.open_trace(path) as trace:
        lasted = trace.slots_done == trace.sizes["T"]
        arrived = ~(trace.figures()["arrival_error_m"] > 5)
    assert json.loads(cli("inspect", path, "--json").out)["completed"] == np.mean(lasted & arrived)


def test_a_sweep_without_the_figure_gets_it_where_its_traces_remain(flights):
    shutil.copytree(flights.folder, "old")
    pd.read_csv("old/results.csv").drop(columns="completed").to_csv("old/results.csv", index=False)
    for path in Path("old/traces").iterdir():
        with h5py.File(path, "r+") as file:
            del file["summary/completed"]
    assert list(open_sweep("old").frame["completed"]) == list(flights.frame["completed"]) == [0] * 4 + [1, 1, 0, 0]
    shutil.rmtree("old/traces")
    assert open_sweep("old").frame["completed"].isna().all()
    assert open_sweep(ROOT / "traces/v1/sweep").frame["completed"].eq(1).all()


def test_a_figure_that_netsim_does_not_know_is_shown_under_a_plain_label(flights, capsys):
    shutil.copytree(flights.folder, "more")
    table = pd.read_csv("more/results.csv")
    table.insert(len(table.columns) - 1, "weakest_link_bps", 4321.0)
    table.to_csv("more/results.csv", index=False)
    point = open_sweep("more").at({"uavs.uav.battery_j": 900})
    assert point.summary["home"]["weakest_link_bps"] == 4321
    result = netsim.run("irs-uav", overrides=SMALL, record="none")
    result.figures["weakest_link_bps"] = np.array([4321.0])
    for grid in (comparison_tables(point)[0], result_table(result)):
        show(grid)
        out = capsys.readouterr().out
        assert "Weakest link" in out and "4,321" in out
    assert make_figure("more", None, Options(["weakest_link_bps"])).axes[0].get_ylabel() == "Weakest link (bit/s)"

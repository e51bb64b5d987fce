"""A user's metrics and logs, and listeners and jammers, wherever results are read."""

import json
import re
from pathlib import Path

import h5py
import jsonschema
import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML
from scipy.io import loadmat
from support import Scripted, one_link, radio

import netsim
from netsim.report import timelines
from netsim.report.budget import link_budget
from netsim.report.plotting import Options, make_figure
from netsim.study import open_sweep

UNIT = "=<b>kbit</b>"  # of the metric debt_s


def row(text, first):
    """The cells of the first line of a printed table that starts so."""
    return next(cells for line in text.splitlines() if (cells := re.split(r"\s{2,}", line.strip()))[0] == first)


def lines(axes):
    return {line.get_label(): line.get_ydata() for line in axes.lines}


def test_a_metric_keeps_its_declared_unit_in_runs_and_comparisons(cli, own_files, watched):
    assert row(cli("run", "watched.yaml", "--record", "none").out, "debt_s")[-1] == UNIT
    assert row(cli("inspect", watched).out, "debt_s")[-1] == UNIT
    command = "compare", "watched.yaml", "-c", "greedy", "-c", "random", "--episodes", 3
    shown, entries = cli(*command).out, json.loads(cli(*command, "--json", "--intervals").out)["random"]
    first, second = (
        netsim.run("watched.yaml", name, episodes=3, record="none").figures for name in ("greedy", "random")
    )
    for name in ("debt_s", "min_rate_bps", "p5_rate_bps", "secrecy_rate_bps"):
        gaps = second[name] - first[name]
        assert entries[name]["difference"] == pytest.approx(gaps.mean())
        assert entries[name]["difference_ci95"] == pytest.approx(4.303 * gaps.std(ddof=1) / 3**0.5, rel=1e-3)
    debt = entries["debt_s"]
    assert debt["units"] == UNIT and f"{debt['difference']:+,.0f} ± {debt['difference_ci95']:,.0f}" in shown
    assert all(heading in shown for heading in (UNIT, "Weakest user", "5th percentile", "Secrecy rate"))
    assert all(UNIT in table for table in shown.split("Means ±")[0].split("Paired differences from"))
    assert "goes with --json" in cli(*command, "--intervals").err


def test_a_sweep_shows_a_metric_and_measures_again_when_its_file_changes(cli, own_files):
    Path("study.yaml").write_text(
        "scenario: watched.yaml\nepisodes: 2\nvary: {link.gap_db: [0, 6]}\ncontrollers: [random]\nfigures:\n"
        "  debt.svg: {draw: lines, x: link.gap_db, y: debt_s, y_label: Owed}\n  cdf.svg: {draw: cdf, y: sinr}\n"
    )
    assert UNIT in cli("sweep", "study.yaml", "-o", "out").out
    before = open_sweep("out")
    assert "Source: out (sweep study). Statistic: the mean of debt_s" in Path("out/debt.svg").read_text()
    assert "<!-- Owed -->" in Path("out/debt.svg").read_text()
    assert "<!-- random, gap_db=6 -->" in Path("out/cdf.svg").read_text()
    assert make_figure("out", "lines", Options(["debt_s"])).axes[0].get_ylabel() == f"debt_s ({UNIT})"
    (steps,) = make_figure("out", "cdf", Options(["rate"], where={"link.gap_db": ["6"]})).axes[0].lines
    assert steps.get_xdata()[0] == pytest.approx(before.at({"link.gap_db": 6}).frame.min_rate_bps.min() / 1e6)

    Path("mine.py").write_text(Path("mine.py").read_text().replace("/ 1e3", "/ 1e6").replace(UNIT, "1"))
    assert "2 cells to do" in cli("sweep", "study.yaml", "-o", "out").err
    np.testing.assert_allclose(pd.read_csv("out/results.csv").debt_s, before.frame.debt_s / 1e3)
    assert make_figure("out", "bars", Options(["debt_s"])).axes[0].get_xlabel() == "debt_s"


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_an_infinite_figure_is_shown_and_leaves_json_valid(cli, own_files):
    given = "watched.yaml", "--set", "metrics.level=mine.py:Level", "--episodes", 2
    assert json.loads(cli("run", *given, "--json", "-o", "run.h5").out)["level"] is None
    assert row(cli("inspect", "run.h5").out, "level") == ["level", "-inf", "dB"]
    assert cli("plot", "run.h5", "--kind", "bars", "--metric", "level", "-o", "bars.svg").status == 0
    assert "<!-- -inf -->" in Path("bars.svg").read_text()


def test_a_metric_cannot_take_another_columns_name(cli, own_files):
    varied = "--set", "metrics.precision=mine.py:Debt", "--vary", "precision=single,double"
    assert "rename the metric" in cli("sweep", "watched.yaml", *varied, "-o", "out").err
    assert "column has this name" in cli("check", "watched.yaml", "--set", "metrics.fairness_ci95=mine.py:Debt").err


def test_logs_are_labelled_arrays_and_tables(watched):
    netsim.recover(watched, "copy.h5")
    with netsim.open_trace("copy.h5") as trace:
        grid = trace["log/_grid"]
        assert grid[1, 3, 1, 2] == 3.5 and grid[1, 2].isnull().all() and grid[0, :, [1], :2].values.shape == (8, 1, 2)
        assert trace["log/slot"].sel(episode=0, slot=4) == 40 == trace["log"].slot_[0, 4]
        assert trace["metrics"].debt_s.units == UNIT
        slots, entries = trace.frame("slots", 1), trace.frame("log/wide", 1, slice(2, 4))
        assert set(trace.frame("log/_grid").slot) == {1, 3, 5, 7}
    np.testing.assert_array_equal(slots["log/_grid[1,0]"][:4], [np.nan, 1.3, np.nan, 3.3])
    np.testing.assert_allclose(slots["log/total_bps"], slots.sum_rate_bps + slots.primary_rate_bps)
    assert not slots.columns.str.contains("wide").any() and len(entries) == 400
    assert (entries.value == entries.slot + 20 * entries.axis0 + entries.axis1).all()


def test_exports_hold_metrics_and_logs_and_keep_text_as_text(cli, watched):
    for name in ("figures", "metrics/debt_s", "messages"):
        assert cli("export", watched, "--table", name, "-o", f"{Path(name).name}.csv").status == 0
    figures, values = pd.read_csv("figures.csv").query("figure == 'debt_s'"), pd.read_csv("debt_s.csv")
    np.testing.assert_allclose(figures.value, values.groupby("episode").value.mean())
    assert {*figures.units, *values.units} == {f"'{UNIT}"}
    assert set(pd.read_csv("messages.csv").query('kind == "\'-load"').sender) == {"'=<i>watcher"}
    cli("export", watched, "-o", "run.mat")
    content = loadmat("run.mat", simplify_cells=True)
    assert content["log"]["x_grid"][1, 3, 1, 2] == 3.5 and content["units"]["summary"]["debt_s"] == UNIT


def test_inspect_shows_what_plug_ins_did(cli, watched):
    with netsim.open_trace(watched) as trace:
        sent = trace.frame("messages").query("kind == '-load'")
    whole, early, late = (cli("inspect", watched, *slot).out for slot in ([], ["--slot", 2], ["--slot", 5]))
    assert row(whole, "-load") == ["-load", "8", str(sent.lost.sum()), "0.002"]
    assert (row(whole, "sbs"), row(whole, "Users")) == (["sbs", "4"], ["Users", "8, and 1 listener"])
    assert row(early, "log/_grid")[1] == "not logged" and row(late, "log/slot")[1] == "50"
    assert row(early, "su.1 (off)") and row(late, "su.1") and row(late, "eve.0 (listener)")
    assert row(late, "sbs (off)")[-2:] == ["0", "0"] and row(late, "jam")[-2:] == ["6", "1"]
    assert row(late, "constructor")[1:3] == ["=<i>watcher", "greedy"]


def test_a_replay_s_trace_keeps_the_plug_ins_messages(watched):
    def sent(path):
        with netsim.open_trace(path) as trace:
            rows = trace.frame("messages").query("kind in ('-load', 'constructor')").astype(object)
        return rows.sort_values(["episode", "slot"], ignore_index=True)

    first = netsim.replay(watched, output="first.h5").trace
    alone = netsim.replay(first, verify=True, overrides={"csi.interference": False}, output="alone.h5").trace
    assert len(sent(watched)) == 16 and 0 < sent(watched).lost.sum() < 16
    for path in (first, alone):
        pd.testing.assert_frame_equal(sent(path), sent(watched))


def test_listeners_and_jammers_have_roles_of_their_own(watched):
    with netsim.open_trace(watched) as trace:
        assert trace["users/rate_bps"].role.sel(user="eve.0") == "listener"
        assert trace["stations/consumed_w"].station_role.values.tolist() == ["primary", "secondary", "jammer"]
        users, stations, beams, slots = map(trace.frame, ("users", "stations", "transmissions", "slots"))
        np.testing.assert_allclose(
            slots.groupby("episode").secrecy_rate_bps.mean(), trace.figures()["secrecy_rate_bps"]
        )
    eve, jamming = users.query("user == 'eve.0'"), beams.query("role == 'jammer'")
    assert set(eve.role) == {"listener"} and eve.station.isna().all() and not eve.subchannels.any()
    assert len(jamming) == 2 * 8 * 6 and jamming[["user", "sinr", "margin_db"]].isna().all(axis=None)
    np.testing.assert_allclose(stations.query("station == 'jam'").radiated_w, 1e-3, 1e-5)
    assert set(stations.query("not on").slot) == {4, 5}
    each_slot = users.query("role == 'secondary'").groupby(["episode", "slot"]).rate_bps
    np.testing.assert_allclose(slots.min_rate_bps, each_slot.min())
    np.testing.assert_allclose(slots.p5_rate_bps, each_slot.quantile(0.05))


def test_plots_tell_listeners_and_jammers_from_the_secondary_network(watched):
    marks = lines(make_figure(watched, "map").axes[0])
    assert (list(marks["listeners"]), list(marks["jammer"]), len(marks["secondary users"])) == ([50], [250], 4)
    spectrum = {axes.get_title("left"): axes for axes in make_figure(watched, "spectrum").axes}
    assert spectrum["jam"].images[0].get_array().all()
    assert (spectrum["all stations"].images[0].get_array()[:, 4:6] == 1).all()  # only primary users, while sbs is off
    for kind in ("overview", "walks", "rate", "energy", "queues", "interference", "bars"):
        assert "eve" not in str(
            [axes.get_legend() and axes.get_legend().texts for axes in make_figure(watched, kind).axes]
        )

    jammer = {"role": "jammer", "position_m": [0, 9, 9], "max_power_dbm": 50}
    result = netsim.run("crn", "random", overrides={"time.duration_s": 3, "stations.jam": jammer})
    energy_kj = make_figure(result.trace, "energy").axes[1].lines[0].get_ydata()[-1]
    assert 1e3 * energy_kj == pytest.approx(result.summary["total_energy_j"])


def test_slot_values_are_drawn_over_time(cli, watched, monkeypatch):
    with h5py.File(watched) as file:
        debt = file["metrics/debt_s"][()].mean(0)
    one, grid, wide = make_figure(watched, options=Options(["debt_s", "log/_grid", "wide"])).axes
    np.testing.assert_allclose(lines(one)["greedy"], debt)
    assert one.get_ylabel() == f"debt_s\n({UNIT})" and one.get_ylim()[0] < debt.min()
    np.testing.assert_array_equal(lines(grid)["[1,2]"][:4], [np.nan, 1.5, np.nan, 3.5])
    assert [line.get_ydata()[2] for line in wide.lines[:3]] == [101.5, 2, 201]
    monkeypatch.setattr(timelines, "MAX_BINS", 2)
    assert list(lines(make_figure(watched, "values", Options(["_grid"])).axes[0])["[0,0]"]) == [2, 6]
    assert len(make_figure(watched, "values").axes) == 6
    assert "--kind bars" in cli("plot", watched, "--metric", "fairness").err
    assert "log/total_bps" in cli("plot", watched, "--metric", "totl").err


def test_check_lists_plug_ins_and_counts_jamming_apart(cli, own_files):
    shown = cli("check", "watched.yaml").out
    for text in (
        "8 users, 1 jammer, 1 listener",
        "a gap of 3 dB",
        f"debt_s ({UNIT})",
        "watcher (Watcher)",
        "40% are lost",
    ):
        assert text in shown
    assert "your own, Staircase" in cli("check", "crn", "--set", "link=mine.py:Staircase").out

    def budget(*overrides):
        twin = "users.twin={station: sbs, positions_m: [[300, 50]]}"  # a served user where the listener is
        return link_budget(netsim.Network(netsim.load_scenario("watched.yaml", [twin, *overrides])), 0)

    quiet, jammed = budget("stations.jam=null"), budget("stations.jam.max_power_dbm=60")
    np.testing.assert_allclose(jammed["secondary_w"], quiet["secondary_w"])
    assert jammed["jamming_w"].all() and not quiet["jamming_w"].any()
    assert jammed["direct_w"][-1] == pytest.approx(4 * jammed["direct_w"][-2])  # the gain of a beam of four antennas


def test_init_copies_the_new_keys_and_its_schema_knows_them(cli, own_files):
    cli("init", "watched.yaml", "-o", "elsewhere/copy.yaml")
    assert cli("check", "elsewhere/copy.yaml").out.removeprefix("copy") == cli(
        "check", "watched.yaml"
    ).out.removeprefix("watched")
    validator = jsonschema.Draft202012Validator(json.loads(Path("elsewhere/netsim.schema.json").read_text()))
    written, copied = (YAML(typ="safe").load(Path(name)) for name in ("watched.yaml", "elsewhere/copy.yaml"))
    for good in (
        written,
        copied,
        {"link": "mine.py:Staircase"},
        {"metrics": {"debt_s": None}},
        {"nodes": {"=<i>watcher": {"model": "a.py:B", "k": 1}}},
    ):
        validator.validate(good)
    for bad in (
        {"link": {"gap": 3}},
        {"users": {"eve": {"role": "spy"}}},
        {"metrics": {"a": 3}},
        {"metrics": {"a-b": "a.py:B"}},
    ):
        assert not validator.is_valid(bad), bad


def test_a_slot_of_many_users_is_listed_whole_in_even_columns(cli):
    result = netsim.run("mu-miso", "random", overrides={"users.ue.count": 400, "time.duration_s": 0.001})
    lines = cli("inspect", result.trace, "--slot", 0).out.splitlines()
    users = [line for line in lines if line.startswith(" ue.")]
    assert [line.split()[0] for line in users] == [f"ue.{index}" for index in range(400)]
    assert len({len(line) for line in users}) == 1 and sum(line.startswith(" report") for line in lines) == 400


def test_a_log_that_every_cell_keeps_is_drawn_under_one_name():
    class Logger(netsim.Controller):
        controls, logs = ("radio",), {"own": ()}

        def act(self, obs):
            self.log("own", self.setup.stations[0])
            return netsim.Action()

    settings = "stations.bs={position_m: null, layout: {hex: 3, spacing_m: 300}}", "control.view=local"
    trace = netsim.run(one_link(), Logger(), overrides=settings).trace
    for options in (Options(metrics=["own"]), Options()):
        (axes,) = make_figure(trace, "values", options).axes
        assert {name: set(values) for name, values in lines(axes).items()} == {f"bs.{i}": {i} for i in range(3)}


def test_a_listeners_sinr_follows_from_recorded_channels(cli):
    settings = ["users.eve={role: listener, positions_m: [[200, 0]]}", "channels.ground_ground.path_loss.exponent=2"]
    full = Scripted(("radio",), radio(0, 1.0))
    trace = netsim.run(one_link(), full, overrides=settings, record="channels").trace
    with netsim.open_trace(trace) as opened:
        users = opened.frame("users").groupby("user", observed=True).first()
    sinr = users["worst_sinr"]["ue.0"]
    assert users["overheard_sinr"]["eve.0"] == pytest.approx(sinr / 4, rel=1e-4)  # at twice the distance
    shown = row(cli("inspect", trace, "--slot", 0).out, "eve.0 (listener)")[4]
    assert float(shown) == pytest.approx(10 * np.log10(sinr / 4), abs=0.05)


def test_a_slot_shows_surfaces_and_the_overview_secrecy(cli, watched):
    out = cli("inspect", watched, "--slot", 1).out
    assert row(out, "irs")[2:] == ["6", "1"] and "needs --record channels" in out
    assert "Secrecy rate\n(Mbit/s)" in [axes.get_ylabel() for axes in make_figure(watched).axes]
    assert "whose users have `sensing`" in cli("export", watched, "--table", "sensing", "-o", "x.csv").err

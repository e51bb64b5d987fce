import json
import re
from pathlib import Path

import h5py
import matplotlib
import numpy as np
import pandas as pd
import pytest

import netsim
from netsim.learning.curves import Curves
from netsim.report import charts, curves, style, timelines
from netsim.report.plotting import Options, make_figure
from netsim.study import sweep
from netsim.trace import selection

T_2, T_3 = 4.303, 3.182  # Student's t at 97.5%, from a table


def line(axes, label):
    (found,) = [line for line in axes.lines if line.get_label() == label]
    return found


def labels(figure):
    return [text.get_text() for text in figure.legends[0].texts]


def band_at(axes, x):
    corners = axes.collections[0].get_paths()[0].vertices
    return sorted(set(corners[corners[:, 0] == x, 1]))


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        ("flight", "overview"),
        ("hostile", "overview"),
        ("city", "spectrum"),
        ("early", "queues"),
        ("cells", "energy"),
        ("hostile", "walks"),
        ("cells", "bars"),
    ],
)
def test_kinds_of_plot_are_written_under_a_numbered_name(cli, request, source, kind):
    assert cli("plot", request.getfixturevalue(source), "--kind", kind).out == f"Wrote run-{kind}-1.pdf\n"
    pdf = Path(f"run-{kind}-1.pdf").read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf


@pytest.mark.parametrize("suffix", ["pdf", "svg", "png"])
def test_the_same_data_give_the_same_bytes_whatever_the_users_settings(cli, hostile, suffix, monkeypatch):
    cli("plot", hostile, "--kind", "map", "-o", f"a.{suffix}")
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "0")
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "red"}):
        cli("plot", hostile, "--kind", "map", "-o", f"b.{suffix}")
    assert Path(f"a.{suffix}").read_bytes() == Path(f"b.{suffix}").read_bytes()


def test_names_are_not_read_as_mathematics(cli, hostile, names):
    assert cli("plot", hostile, "--kind", "spectrum", "--title", names["scenario"], "-o", "a.svg").status == 0
    assert "<img" not in Path("a.svg").read_text().replace("<!-- </script><img", "")
    assert any(names["uav"] in label for label in labels(make_figure(hostile, "map")))


def test_the_map_shows_whole_flights_and_only_the_walks_of_those_present(flight, hostile):
    path_m = line(make_figure(flight, "map", Options(episode=1)).axes[0], "uav2").get_xydata()
    assert len(path_m) == 41 and list(path_m[0]) == [400, -800] and np.hypot(*(path_m[-1] - [0, -800])) <= 5
    axes = make_figure(hostile, "map").axes[0]
    assert line(axes, "secondary users").get_xydata().tolist() == [[60, 0], [0, 70]]


def test_traces_of_one_controller_and_one_file_name_stay_apart(cells, lossy):
    figure = make_figure([cells, lossy], "rate")
    assert [len(one.get_xdata()) for one in figure.axes[0].lines] == [6, 40] and len(labels(figure)) == 2


def test_the_rate_is_a_mean_over_episodes_with_its_interval(cells):
    with h5py.File(cells) as file:
        rates = file["users/rate_bps"][:, :, 4:].sum(-1) / 1e6
    axes = make_figure(cells, "rate").axes[0]
    assert axes.lines[0].get_ydata() == pytest.approx(rates.mean(0))
    half = T_2 * rates[:, 3].std(ddof=1) / 3**0.5
    assert band_at(axes, 3) == pytest.approx([rates[:, 3].mean() - half, rates[:, 3].mean() + half], abs=1e-3 * half)


def test_bins_and_blocks_keep_the_energy_and_the_worst_interference(early, lossy, monkeypatch):
    monkeypatch.setattr(timelines, "MAX_BINS", 6)
    monkeypatch.setattr(selection, "_BLOCK_VALUES", 3300)
    with netsim.open_trace(early) as trace:
        energy_kj = trace.figures()["energy_j"].mean() / 1e3
    assert make_figure(early, "energy").axes[1].lines[0].get_ydata()[-1] == pytest.approx(energy_kj)
    with h5py.File(lossy) as file:
        heard_w = file["radio/secondary_interference_w"][0, :, 0]
    axes = make_figure(lossy, "interference").axes[0]
    worst_dbm = [10 * np.log10(1e3 * heard_w[first : first + 7].max()) for first in range(0, 40, 7)]
    assert line(axes, "worst user").get_ydata() == pytest.approx(worst_dbm, abs=1e-4)
    assert line(axes, "limit").get_ydata() == pytest.approx([-90, -90])


def test_an_episode_that_was_cut_off_lowers_no_mean(flight):
    Path("cut.h5").write_bytes(flight.read_bytes())
    with h5py.File("cut.h5", "r+") as file:
        file["slots_done"][1], file["episodes/finished"][1] = 5, 0
        energy_kj = file["summary/energy_j"][0] / 1e3
    assert make_figure("cut.h5", "energy").axes[1].lines[0].get_ydata()[-1] == pytest.approx(energy_kj)
    bars = make_figure([flight, "cut.h5"], "bars").axes[0]
    assert [text.get_text() for text in bars.get_yticklabels()] == ["run (2 episodes)", "cut (1 episode)"]


def test_the_spectrum_shows_the_schedule(cells):
    with h5py.File(cells) as file:
        schedule = file["radio/schedule"][2, :, 1, :, 0]
    axes = make_figure(cells, "spectrum", Options(episode=2)).axes[1]
    assert [text.get_text() for text in axes.get_legend().texts] == ["su1.0", "su1.1"]
    assert np.array_equal(axes.images[0].get_array(), np.where(schedule < 0, 0, schedule - 3).T)


@pytest.fixture
def rows():
    table = [
        (name, name == "seer", "", power, 1e6 * (power + noise), 0.02 * (name == "rash" and power == 30))
        for name in ("rash", "seer")
        for power in (30, 10)
        for noise in (-3, -1, 1, 3)
    ]
    return pd.DataFrame(
        table, columns=["controller", "oracle", "training", "a.power_dbm", "sum_rate_bps", charts.VIOLATIONS]
    )


def test_lines_have_intervals_and_mark_oracles_and_violations(rows):
    figure = charts.metric_figure(rows, "a.power_dbm")
    rates, violations = figure.axes
    assert labels(figure) == ["rash", "seer (oracle)"] and line(rates, "seer (oracle)").get_linestyle() == "--"
    assert line(rates, "rash").get_xydata().tolist() == [[10, 10], [30, 30]]
    half = T_3 * (20 / 3) ** 0.5 / 2
    assert rates.collections[0].get_segments()[0][:, 1] == pytest.approx([10 - half, 10 + half], abs=1e-2)
    hollow = [
        point for one in rates.lines if one.get_markerfacecolor() == "white" for point in one.get_xydata().tolist()
    ]
    assert hollow == [[30, 30]] and list(line(violations, "rash").get_ydata()) == [0, 2]
    assert (violations.get_xlabel(), rates.get_ylabel()) == ("a.power (dBm)", "Secondary sum rate (Mbit/s)")


def test_bars_state_violations_and_hatch_oracles(rows):
    (axes,) = charts.bar_figure(rows).axes
    assert [(bar.get_width(), bool(bar.get_hatch())) for bar in axes.patches] == [(20, False), (20, True)]
    assert [text.get_text() for text in axes.texts] == ["20\n1% violated", "20"]


@pytest.mark.parametrize(("values", "ticks"), [((1e-3, 1), "0.001"), (("[4, 4]", "$\\a$"), "$\\a$")])
def test_keys_can_span_decades_or_be_text(rows, values, ticks):
    rows["key"] = rows["a.power_dbm"].map(dict(zip((10, 30), values, strict=True)))
    assert f"<!-- {ticks} -->" in style.save(charts.metric_figure(rows, "key"), "a.svg").read_text()


@pytest.mark.parametrize(
    ("values", "joined"), [(("fixed", "jakes"), False), (("[4, 4]", "[8, 8]"), True), ((-1e-5, "null"), True)]
)
def test_no_line_joins_words(rows, values, joined):
    rows["key"] = rows["a.power_dbm"].map(dict(zip((10, 30), values, strict=True)))
    rash, seer = (line(charts.metric_figure(rows, "key").axes[0], name) for name in ("rash", "seer (oracle)"))
    assert (rash.get_linestyle() == "-") == joined == (list(rash.get_xdata()) == list(seer.get_xdata()))


def test_labels_replace_the_titles_of_axes_in_order(cli, rows, flight):
    style.relabel(figure := charts.metric_figure(rows, "a.power_dbm"), ["Power"], ["Rate"])
    assert [(axes.get_xlabel(), axes.get_ylabel()) for axes in figure.axes] == [
        ("", "Rate"),
        ("Power", "Violations (%)"),
    ]
    assert cli("plot", flight, "--x-label", "East", "--y-label", "North", "-o", "a.svg").status == 0
    assert re.findall(r"<!-- (East|North|. \(m\)) -->", Path("a.svg").read_text()) == ["East", "North"]
    assert "has 1 x label, not 2" in cli("plot", flight, "--kind", "map", *["--x-label", "East"] * 2).err


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    vary = ["csi.loss=0,0.5", "spectrum.subchannels=5,8"]
    output = tmp_path_factory.mktemp("grid") / "grid"
    return sweep("crn", ["random"], output, vary=vary, episodes=2, overrides=["time.duration_s=2"], record="none")


def test_a_sweep_is_drawn_against_one_key_with_a_line_for_each_value_of_the_other(grid):
    assert labels(make_figure(grid.folder)) == ["random, subchannels=5", "random, subchannels=8"]
    axes = make_figure(grid.folder, options=Options(where={"csi.loss": ["5e-1"]})).axes[0]
    table = pd.read_csv(grid.folder / "results.csv").query("`csi.loss` == 0.5")
    assert list(line(axes, "random").get_xdata()) == [5, 8]
    assert line(axes, "random").get_ydata() == pytest.approx(
        table.groupby("spectrum.subchannels").sum_rate_bps.mean() / 1e6
    )


def training(name, seed, rewards, rate=0.1):
    folder, recorded = Path(name), Curves()
    folder.mkdir()
    for step, reward in enumerate(rewards, 1):
        recorded.add(
            "train", {"step": step, "episodes": 8 * step, "slots": 0, "wall_s": 0, "cpu_s": 0}, {"reward": reward}
        )
    recorded.write(folder, {})
    record = {"netsim_training": 1, "learner": f"toy,rate={rate}", "settings": {"seed": seed, "rate": rate}}
    (folder / "training.json").write_text(json.dumps(record))
    return folder


def test_folders_that_differ_only_in_seed_are_one_curve_with_an_interval():
    seeds = [training(f"s{seed}", seed, np.arange(4 + seed) + seed) for seed in range(3)]
    figure = make_figure(
        [*seeds, training("other", 0, [4, np.nan, 8, 0], rate=1)], options=Options(x="episodes", smooth=2)
    )
    (axes,) = figure.axes
    assert line(axes, "toy,rate=0.1 (3 seeds)").get_xydata().tolist() == [[8, 1], [16, 1.5], [24, 2.5], [32, 3.5]]
    assert band_at(axes, 24) == pytest.approx([2.5 - T_2 / 3**0.5, 2.5 + T_2 / 3**0.5], abs=1e-3)
    assert line(axes, "toy,rate=1").get_xydata().tolist() == [[8, 4], [24, 6], [32, 4]]
    with pytest.raises(netsim.InputError, match="there are: train/reward"):
        curves.curve_figure({"toy": seeds}, ["loss"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("TRACE -o a.jpg", ".png, .svg or .pdf"),
        ("TRACE -o kept.pdf", "--force"),
        ("TRACE --kind lines", "overview, map"),
        ("TRACE --kind queues", "full buffers"),
        ("TRACE --kind map --metric fairness", "--metric does not apply"),
        ("TRACE --episode 3", "episodes 0 to 2"),
        ("TRACE --slots 9:", "none of the 6 slots"),
        ("TRACE --width-in nan", "2.5 to 20"),
        ("TRACE GRID", "one sweep folder"),
        ("GRID --metric energy_j", "they have sum_rate_bps"),
        ("GRID --x csi.delay_s", "csi.loss, spectrum.subchannels"),
        ("GRID --where csi.loss=0.3", "there are: 0, 0.5"),
        ("GRID --where loss=0", "controller, csi.loss"),
        ("GRID --kind curves", "no finished training"),
        ("kept.pdf", "not a netsim trace"),
        ("nothing", "no such file"),
        (".", "neither"),
    ],
)
def test_bad_requests_write_nothing(cli, cells, grid, arguments, message):
    Path("kept.pdf").write_text("mine")
    outcome = cli("plot", *({"TRACE": cells, "GRID": grid.folder}.get(word, word) for word in arguments.split()))
    assert outcome.status == 2 and message in outcome.err
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("kept.pdf", "mine")]

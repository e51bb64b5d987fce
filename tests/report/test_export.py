import csv
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat

import netsim
from netsim.report import exporting
from netsim.trace import selection


@pytest.mark.parametrize("table", ["episodes", "slots", "users", "uavs", "transmissions", "messages"])
def test_a_csv_holds_the_table(cli, early, table, monkeypatch):
    monkeypatch.setattr(selection, "_BLOCK_VALUES", 10_000)
    assert cli("export", early, "--table", table, "-o", "out/table.csv").status == 0
    with netsim.open_trace(early) as trace:
        expected = trace.frame(table)
    written = pd.read_csv("out/table.csv").astype(expected.dtypes.to_dict())
    pd.testing.assert_frame_equal(written, expected, rtol=1e-12)


def test_names_stay_text_in_a_spreadsheet(cli, hostile, names):
    cli("export", hostile, "--table", "users", "-o", "users.csv")
    with open("users.csv", encoding="utf-8", newline="") as file:
        row = next(csv.DictReader(file))
    assert (row["station"], row["user"], row["active"]) == (f"'{names['station']}", f"'{names['users']}.a", "1")


def test_a_mat_file_holds_the_arrays_with_names_and_units(cli, flight):
    assert cli("export", flight, "-o", "run.mat").status == 0
    mat = loadmat("run.mat", simplify_cells=True)
    with h5py.File(flight) as file:
        for name in ("users/rate_bps", "radio/beams", "radio/schedule", "events/sent_ns", "summary/energy_j"):
            group, leaf = name.split("/")
            assert np.array_equal(mat[group][leaf], file[name][()].squeeze())
    assert list(mat["uavs"]["name"]) == ["uav", "uav2"] and mat["info"]["controller"] == "greedy"
    assert (mat["units"]["users"]["rate_bps"], mat["dims"]["users"]["rate_bps"]) == ("bit/s", "episode slot user")


def test_a_mat_file_can_hold_a_part(cli, early, hostile, names):
    cli(
        "export",
        early,
        "-o",
        "part.mat",
        "--only",
        "users/rate_bps",
        "--only",
        "events",
        "--episode",
        2,
        "--slots",
        "3:6",
    )
    mat = loadmat("part.mat", simplify_cells=True)
    with h5py.File(early) as file:
        assert np.array_equal(mat["users"]["rate_bps"], file["users/rate_bps"][2, 3:6])
    assert "radio" not in mat and list(mat["time_s"]) == [3, 4, 5]
    assert (set(mat["events"]["episode"]), set(mat["events"]["slot"])) == ({2}, {3, 4, 5})
    cli("export", hostile, "-o", "names.mat")
    assert loadmat("names.mat", simplify_cells=True)["users"]["name"][0] == f"{names['users']}.a"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "a.xlsx"], ".csv or .mat"),
        (["-o", "a.csv", "--only", "users"], "--table chooses"),
        (["-o", "a.mat", "--table", "users"], "--table chooses"),
        (["-o", "a.csv", "--table", "links"], "no table 'links'"),
        (["-o", "a.mat", "--only", "user"], "no 'user'"),
        (["-o", "a.csv", "--slots", "7"], "FIRST:END"),
        (["-o", "a.mat"], "choose less with --only"),
        (["-o", "kept.csv"], "--force"),
    ],
)
def test_bad_requests_write_nothing(cli, flight, options, message, monkeypatch):
    monkeypatch.setattr(exporting, "MAX_MAT_BYTES", 10_000)
    Path("kept.csv").write_text("mine")
    outcome = cli("export", flight, *options)
    assert outcome.status == 2 and message in outcome.err
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("kept.csv", "mine")]

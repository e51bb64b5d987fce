import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import netsim
from netsim.trace import Trace, selection

TABLES = ("episodes", "slots", "users", "uavs", "transmissions", "messages")


def test_arrays_are_labelled_and_equal_the_file(flight):
    with netsim.open_trace(flight) as trace, h5py.File(flight) as file:
        rate = trace["users/rate_bps"]
        assert (rate.dims, rate.units) == (("episode", "slot", "user"), "bit/s")
        assert np.array_equal(rate.sel(episode=1, user="su2.1"), file["users/rate_bps"][1, :, 9])
        assert list(rate.user[rate.role == "primary"]) == ["pu.0", "pu.1", "pu.2", "pu.3"]
        assert trace["uavs"].position_m.sel(uav="uav2", slot=0, episode=0, xyz="y") == -800
        assert trace["uavs"].time_s[7] == 7
        for name in trace.datasets.keys() - {name for name in trace.datasets if name.endswith("/name")}:
            assert np.array_equal(trace[name], file[name][()], equal_nan=True), name


def test_only_the_values_asked_for_are_read(flight, monkeypatch):
    sizes, read = {}, Trace.read

    def counted(self, name, *index):
        values = read(self, name, *index)
        sizes[name] = sizes.get(name, 0) + np.size(values)
        return values

    monkeypatch.setattr(Trace, "read", counted)
    with netsim.open_trace(flight) as trace:
        beams = trace["radio"].beams.sel(station="sbs", episode=1).isel(slot=[3, 30]).copy()
        assert "radio/beams" not in sizes
        assert beams.values.size == sizes["radio/beams"] == 2 * 16 * 4
    with pytest.raises(netsim.InputError, match="closed"):
        trace.frame()


@pytest.mark.parametrize(
    "index", [(), (1,), (2, -1), ([2, 0], slice(3, None, 4)), (slice(None), [1, 9, 5]), (slice(None, None, -1), -2, 3)]
)
def test_arrays_are_nan_after_an_early_end_however_they_are_indexed(early, index):
    with netsim.open_trace(early) as trace, h5py.File(early) as file:
        done = file["slots_done"][()]
        assert len(set(done)) > 1 and done.max() < 40
        expected = file["users/rate_bps"][:, : done.max()]
        for episode, count in enumerate(done):
            expected[episode, count:] = np.nan
        assert np.array_equal(trace["users/rate_bps"][index], expected[index], equal_nan=True)


@pytest.mark.parametrize("source", ["early", "flight", "cells", "lossy"])
def test_tables_add_up_to_the_figures_of_the_run(source, request):
    with netsim.open_trace(request.getfixturevalue(source)) as trace:
        figures, slot_s = trace.figures(), trace.attrs["slot_s"]
        slots, users, sent = (trace.frame(table) for table in ("slots", "users", "transmissions"))
        by_episode = slots.groupby("episode")
        assert list(by_episode.size()) == list(trace.slots_done) == list(trace.frame("episodes").slots)
        assert list(by_episode.sum_rate_bps.mean()) == pytest.approx(figures["sum_rate_bps"], rel=1e-5)
        if "uavs/name" in trace:
            energy_j = trace.frame("uavs").groupby("episode").power_w.sum() * slot_s
            assert list(energy_j) == pytest.approx(figures["energy_j"])
        # Shannon's formula on the transmissions gives the users' rates back.
        sent["rate_bps"] = np.log2(1 + sent.sinr.astype(float)) * trace.attrs["subchannel_hz"]
        assert sent.rate_bps.sum() == pytest.approx(users.rate_bps.sum(), rel=1e-5)
        assert (users.subchannels.sum(), users.power_w.sum()) == pytest.approx((len(sent), sent.power_w.sum()))


@pytest.mark.parametrize("source", ["lossy", "cells"])
def test_negative_margins_are_the_violations_that_the_engine_counted(source, request):
    with netsim.open_trace(request.getfixturevalue(source)) as trace:
        slots, users, sent = (trace.frame(table) for table in ("slots", "users", "transmissions"))
    unserved = len(users.query("role == 'primary' and active and subchannels == 0"))
    assert 0 < (sent.margin_db < -5e-4).sum() == slots.pu_violations.sum() - unserved
    assert slots.pu_margin_db.min() == pytest.approx(sent.margin_db.min())


def test_messages_have_names_delays_and_losses(lossy):
    with netsim.open_trace(lossy) as trace:
        messages = trace.frame("messages")
        assert set(trace.frame("messages", 0, slice(5, 7)).slot) == {5, 6}
    reports = messages[messages.kind == "report"]
    assert reports.groupby("sender", observed=True).size().to_dict() == {
        f"{group}.{index}": 40 for group in ("su", "pu") for index in range(4)
    }
    assert 0.2 < reports.lost.mean() < 0.4 and reports.delay_s.isna().equals(reports.lost)
    assert reports.delay_s.dropna().between(1e-3, 3e-3).all()
    assert dict(zip(messages.kind, messages.receiver, strict=True)) == {
        "slot": "everyone",
        "report": "controllers",
        "flight": "uav",
        "surface": "irs",
        "radio": "sbs",
    }


def test_an_absent_user_has_no_rows(hostile, names):
    with netsim.open_trace(hostile) as trace:
        users = trace.frame("users")
        assert trace["movement"].position_m.dims == ("sample", "node", "xyz")
    late = users[users.user == f"{names['users']}.b"]
    assert (list(late.slot), list(late.y_m)) == ([2, 3, 4], [50, 60, 70])


@pytest.mark.parametrize("table", TABLES)
def test_the_size_of_a_block_changes_no_table(early, table, monkeypatch):
    with netsim.open_trace(early) as trace:
        whole = trace.frame(table)
        monkeypatch.setattr(selection, "_BLOCK_VALUES", 5000)
        pd.testing.assert_frame_equal(trace.frame(table), whole)
        if table != "episodes":
            some = whole.query("episode == 1 and 2 <= slot < 5").reset_index(drop=True)
            pd.testing.assert_frame_equal(trace.frame(table, 1, slice(2, 5)), some)


def test_a_trace_with_no_slot_gives_empty_tables(flight, tmp_path, cli):
    (tmp_path / "new.h5").write_bytes(flight.read_bytes())
    with h5py.File("new.h5", "r+") as file:
        file["slots_done"][:], file["episodes/finished"][:] = 0, 0
    with netsim.open_trace("new.h5") as trace:
        assert all(trace.frame(table).empty and "episode" in trace.frame(table) for table in TABLES)
        assert trace["users/rate_bps"].values.shape == (0, 0, 15)
    assert [cli(command, "new.h5").status for command in ("plot", "view")] == [2, 2]


def test_choices_that_make_no_sense_are_named(flight, cli):
    assert "whole episodes" in cli("export", flight, "--table", "episodes", "--slots", "0:5", "-o", "a.csv").err
    assert not Path("a.csv").exists()
    assert "is a folder" in cli("inspect", flight.parent).err
    with netsim.open_trace(flight) as trace, pytest.raises(netsim.InputError, match=r"slice\(5, 6\), not 5"):
        trace.frame("slots", slots=5)


def test_inspect_gives_no_position_for_an_absent_user(hostile, cli):
    assert [cli("inspect", hostile, "--slot", slot).out.count("absent") for slot in (0, 3)] == [1, 0]


def test_a_trace_can_be_open_twice(long):
    with netsim.open_trace(long) as first, netsim.open_trace(long) as second:
        held = first.file["users/present"]
        assert all(trace["users/present"].all() for trace in (first, second, first)) and held[0].all()


def test_wrong_names_say_what_there_is(flight, cells):
    with netsim.open_trace(flight) as trace, netsim.open_trace(cells) as grounded:
        for ask, message in [
            (lambda: trace["users/rate"], "users/rate_bps"),
            (lambda: trace["channels"], "--record channels"),
            (lambda: trace.frame("user"), "slots, users"),
            (lambda: trace.frame("slots", 2), "episodes 0 to 1"),
            (lambda: trace.frame("slots", 0, slice(40, 50)), "none of the 40 slots"),
            (lambda: grounded.frame("uavs"), "needs a trace with UAVs"),
        ]:
            with pytest.raises(netsim.InputError, match=message):
                ask()


def assert_plain_xarray_names_every_axis(path):
    with netsim.open_trace(path) as trace:
        names = trace.datasets
    assert names["radio/beams"].dimensions == ["episode", "slot", "station", "subchannel", "layer", "antenna"]
    for group in {name.rpartition("/")[0] for name in names}:
        with xr.open_dataset(path, group=group or None, engine="h5netcdf") as dataset:
            for name in (name for name in names if name.rpartition("/")[0] == group):
                variable = dataset[name.rpartition("/")[2]]
                assert variable.dims == tuple(names[name].dimensions)
                assert variable[(slice(2),) * variable.ndim].values.size


@pytest.mark.parametrize("source", ["early", "cells", "hostile"])
def test_plain_xarray_opens_every_group(source, request):
    assert_plain_xarray_names_every_axis(request.getfixturevalue(source))


def test_a_run_is_read_while_it_writes_and_after_it_is_killed(writer, cli):
    process, path = writer
    with netsim.open_trace(path) as trace:
        before = trace["users/rate_bps"]
        while trace.slots_done[0] == before.sizes["slot"]:
            time.sleep(0.1)
        after = trace["users/rate_bps"]
        assert before.sizes["slot"] < after.sizes["slot"] < 10**6
        assert np.array_equal(before, after[:, : before.sizes["slot"]]) and (after.sum("user") > 0).all()
        assert list(trace.frame("episodes").finished) == [False]
        with netsim.open_trace(path) as again:
            assert all(one["users/present"].all() for one in (again, trace, again))
    assert cli("view", path, "-o", "live.html").status == 0
    process.kill()
    process.wait()
    assert cli("plot", path, "--kind", "rate", "-o", "killed.svg").status == 0
    assert cli("export", path, "-o", "killed.csv").status == 0
    assert netsim.recover(path, "whole.h5") == len(pd.read_csv("killed.csv"))
    assert_plain_xarray_names_every_axis("whole.h5")


def test_the_libraries_are_imported_only_on_use(flight):
    code = "import sys, netsim, netsim.cli.plots, netsim.report.viewer; netsim.open_trace(sys.argv[1]).figures()\n"
    code += "print({'pandas', 'xarray', 'matplotlib', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code, flight], text=True) == "set()\n"

"""What the viewer shows."""

import re
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import EXAMPLES, Scripted, one_link
from viewer_support import amount, in_view, marks, overprinted, table, texts, tip

import netsim
from netsim.report import viewer


def test_the_page_shows_what_the_trace_holds(show, flight):
    page = show(flight, "--episode", 1, slot=17)
    with h5py.File(flight) as file:
        rate, schedule = file["users/rate_bps"][1, 17], file["radio/schedule"][1, 17]
        users, energy_j = file["users/name"].asstr()[()], file["uavs/power_w"][1, :18].sum()
        phase_deg = np.angle(file["surfaces/coefficients"][1, 17, 0, 9], deg=True)
    assert np.delete(rate, range(4, 8)).sum() == amount(page.text_content("#sum-rate"))
    assert energy_j == amount(page.text_content("#energy"))
    assert len(table(page, "secondary")) == 11
    for name, held, _, shown in table(page, "secondary"):
        user = list(users).index(name)
        assert held == f"{(schedule == user).sum()} subch."
        assert rate[user] == (0 if shown == "unserved" else amount(shown))
    width = page.locator("#spectrum").bounding_box()["width"]
    title, first, *others = tip(page, "#spectrum", width - 5, 5).splitlines()
    assert first.startswith("▸ pbs → pu.3, 28.0 dBm")  # 40 dBm over 16
    everyone = users[schedule[:, 15][schedule[:, 15] >= 0]]
    assert title == f"Subchannel 15: {len(everyone)} transmissions" and len(everyone) > 2
    assert sorted(re.search(r"→ (\S+),", line)[1] for line in [first, *others]) == sorted(everyone)
    shown_deg = int(re.fullmatch(r"irs on \w+, element 9\n(\d+)°, amplitude 1.00", tip(page, "#surfaces", 20, 20))[1])
    assert abs((shown_deg - phase_deg + 180) % 360 - 180) < 1.3


def test_messages_and_violations_are_those_of_the_slot(show, lossy):
    with netsim.open_trace(lossy) as trace:
        slots, users = trace.frame("slots", slots=slice(10, 30)), trace.frame("users").query("role == 'primary'")
        slot = slots.slot[slots.pu_violations.idxmax()]
        messages = trace.frame("messages").query("slot == @slot and kind != 'slot'")
    page = show(lossy, "--slots", "10:30", slot=slot)
    assert page.text_content("#messages-note").startswith(f"11 sent, {messages.lost.sum()} lost")
    assert messages.lost.any() and not messages.lost.is_monotonic_decreasing
    messages = messages.sort_values("lost", ascending=False, kind="stable")
    for (kind, route, _, delay), message in zip(table(page, "messages"), messages.itertuples(), strict=True):
        assert (kind, route) == (message.kind, f"{message.sender} → {message.receiver}")
        assert delay == "✕ lost" if message.lost else message.delay_s == amount(delay.removeprefix("late "))
    margins = users[users.slot == slot].margin_db
    shown = [float(row[3].strip("✕ dB").replace("\N{MINUS SIGN}", "-")) for row in table(page, "primary")]
    assert shown == pytest.approx([*sorted(margins[margins < 0]), *margins[margins >= 0]], abs=0.06)
    assert page.locator("#primary tr.bad").count() == (margins < 0).sum() > 0


def test_names_stay_text_and_absent_parts_are_hidden(show, hostile, names):
    page = show(hostile)
    assert page.text_content("#scenario") == names["scenario"] and page.title().startswith(names["scenario"])
    assert [row[0] for row in table(page, "secondary")] == [f"{names['users']}.{node}" for node in "ab"]
    assert table(page, "secondary")[1][3] == "absent" and f"random → {names['uav']}" in page.text_content("#messages")
    page.click("#secondary td")
    page.wait_for_url(re.compile("user="))
    page.reload()
    page.hover("#messages td")
    assert page.text_content("#pinned-text").startswith(f"{names['users']}.a, of {names['station']} on {names['uav']}")
    assert names["users"] in page.text_content("#tip")
    assert page.locator("img, td b, #pinned b, #tip b b, #tip p b").count() == 0
    assert page.is_hidden("#primary") and page.is_hidden("#surfaces") and page.is_visible("#energy")


def test_plug_ins_and_outsiders_are_shown(show, watched):
    with netsim.open_trace(watched) as trace:
        slots, sent = trace.frame("slots", 0), trace.frame("messages", 0).query("sender == '=<i>watcher'")
    page = show(watched, slot=2)
    assert [(row[0], row[-1] == "off") for row in table(page, "secondary")] == [(f"su.{i}", i == 1) for i in range(4)]
    assert slots.secrecy_rate_bps[2] == amount(page.text_content("#secrecy-rate"))
    values = dict(table(page, "values"))
    assert values["metrics/debt_s"] == f"{slots['metrics/debt_s'][2]:,.0f} =<b>kbit</b>"
    assert (values["log/_grid[1,2]"], values["log/wide[1,0]"], values["log/wide"]) == (
        "not logged",
        "22",
        "and 168 more",
    )
    width, height = (page.locator("#spectrum").bounding_box()[side] for side in ("width", "height"))
    assert "▸ jam jamming, -7.8 dBm" in tip(page, "#spectrum", width - 5, height - 30)  # 0 dBm over 6
    assert sent.lost.any() and not sent.lost.all()
    for message in sent.itertuples():
        page.locator("#slider").fill(str(message.slot))
        assert table(page, "messages")[0] == [
            message.kind,
            "=<i>watcher → greedy",
            "",
            "✕ lost" if message.lost else "2 ms",
        ]
        assert (table(page, "secondary")[0][-1] == "station off") == (message.slot in (4, 5))
    page.click("#values td:text-is('log/slot')")
    assert "log/slot, from 0 to 70" in page.evaluate("[...written]")
    assert page.locator("td b, td > i").count() == 0
    assert page.evaluate("document.documentElement.scrollHeight") == 720


def test_ten_thousand_slots(show, long):
    page = show(long)
    assert Path("page.html").stat().st_size < 1.5e6
    page.keyboard.press("End")
    with h5py.File(long) as file:
        assert file["users/rate_bps"][0, -1, 4:].sum() == amount(page.text_content("#sum-rate"))
    assert page.text_content("#time") == "9999 s"


def test_a_page_past_the_limit_is_refused_with_a_range_that_fits(cli, flight, monkeypatch):
    monkeypatch.setattr(viewer, "MAX_DATA_BYTES", 20_000)
    refusal = cli("view", flight, "--slots", "5:")
    assert refusal.status == 2 and not list(Path().iterdir())
    assert cli("view", flight, "--slots", re.search(r"--slots (5:\d+)", refusal.err)[1]).out == "Wrote run-1.html\n"
    assert "--force" in cli("view", flight, "-o", "run-1.html").err
    assert ".html" in cli("view", flight, "-o", flight, "--force").err


def test_the_page_shows_breaches_of_the_airspace(show, trespass):
    page = show(trespass)
    assert "4 s in no-fly zones · 2.67 s too close" in page.text_content("#facts")
    assert {"school", "uav with sbs, irs", "other"} <= set(texts(page)) and "sbs on uav" in texts(page, "#spectrum")
    page.keyboard.press("n")
    assert page.input_value("#slot") == "10" and texts(page).count("in a no-fly zone") == 1
    assert "too close to another UAV" not in texts(page)
    page.locator("#slider").fill("12")
    assert texts(page).count("too close to another UAV") == 2 and not overprinted(page)


def test_the_page_plot_and_tables_show_who_serves_whom(show, cli):
    result = netsim.run("uav-fleet", overrides={"time.duration_s": 40})
    with netsim.open_trace(result.trace) as trace:
        serving, names = trace.read("users/serving", 0), trace.names("stations")
    slot, user = np.argwhere(np.diff(serving, axis=0))[-1] + [1, 0]
    page = show(result.trace, slot=slot)
    name, station, *_, doing = table(page, "secondary")[user]
    assert (name, station, doing) == (f"su.{user}", names[serving[slot, user]], "handing over")
    page.hover(f"#secondary td:text-is('{name}')")
    assert f"handed over from {names[serving[slot - 1, user]]}" in page.text_content("#tip")
    assert {f"uav{n} with sbs{n}" for n in (1, 2, 3)} <= set(texts(page))
    assert len(texts(page)) > 18 and not overprinted(page)
    assert float(page.text_content("#handovers")) == result.summary["handovers"]
    line = next(line for line in cli("inspect", result.trace, "--slot", slot).out.splitlines() if f"su.{user} " in line)
    assert f"{names[serving[slot, user]]} (new) (interrupted)" in line


def test_a_portable_station_is_drawn_where_it_is_in_each_slot(show):
    Path("car.csv").write_text("id,time_s,x_m,y_m\na,0,-100,0\na,4,100,0\n")
    scenario = one_link() | {"stations": {"bs": {"count": 1, "movement": "car.csv", "max_power_dbm": 20}}}
    trace = netsim.run(scenario, overrides={"time.duration_s": 5}).trace
    page = show(trace, slot=2)  # when it passes the middle of the map
    box = page.locator("#map").bounding_box()
    assert tip(page, "#map", box["width"] / 2, box["height"] / 2 + 6).startswith("bs.0\n")
    page.keyboard.press("Home")
    assert page.is_hidden("#tip")


def test_a_star_shows_both_sides_and_an_amplifier_its_gain(show):
    amplifier = {
        "position_m": [9, 0, 3],
        "normal": [0, 1, 0],
        "elements": 4,
        "mode": {"model": "active", "max_gain_db": 20},
    }
    settings = {"surfaces.amp": amplifier, "surfaces.window.elements": 4, "time.duration_s": 0.002}
    sent = Scripted(("surface",), lambda obs: {"coefficients": np.array([[0.6] * 4 + [0.8j] * 4, [-10] * 4 + [0] * 4])})
    page = show(netsim.run(EXAMPLES / "surfaces" / "star.yaml", sent, overrides=settings).trace)
    box, said = page.locator("#surfaces").bounding_box(), set()
    for x, y in ((10, 10), (125, 10), (10, 135)):
        page.mouse.move(box["x"] + x, box["y"] + y)
        said.add(page.text_content("#tip"))
    assert "window front, element 0\n0°, amplitude 0.60" in said
    assert "window back, element 0\n90°, amplitude 0.80" in said
    assert "amp, element 0\n180°, amplitude 10.00" in said


def test_a_report_is_late_if_the_decision_went_without_it_and_a_queue_has_its_own_bar(show):
    settings = ["time.duration_s=0.006", "csi.delay_s=0", "csi.jitter_s=9e-4", "time.report_wait_s=4e-4"]
    settings += ["users.su.traffic={model: poisson, rate_bps: 4e7}"]
    spy = Scripted(("radio",))
    path = netsim.run("irs-uav-stale", spy, overrides=settings).trace
    with netsim.open_trace(path) as trace:
        names, queue = np.array(trace.names("users")), trace.read("traffic/queue_bits", 0)[:, :4]
    page, missed = show(path, slot=4), names[np.ravel(spy.seen[4].users.slot) < 4]
    late = [route.split()[0] for _, route, _, delay in table(page, "messages") if delay.startswith("late")]
    assert late == list(missed) and 0 < len(late) < len(names)
    page.hover("#messages td")
    assert page.text_content("#tip").endswith("acts 1 slot late")
    bars = page.eval_on_selector_all("#secondary .queue i", "bars => bars.map(bar => parseFloat(bar.style.width))")
    assert bars == pytest.approx(100 * queue[4] / queue.max(), abs=0.01)
    assert list(queue[4]) == [amount(row[2]) for row in table(page, "secondary")]


def test_many_layers_share_a_lane_and_relayed_messages_come_last(show):
    settings = {"time.duration_s": 0.04, "control.view": "delayed", "users.ue.count": 90, "csi.loss": 0.05}
    path = netsim.run("hex-power", "full-power", overrides=settings).trace
    with netsim.open_trace(path) as trace:
        on_air = (np.abs(trace.read("radio/beams", 0, 1)) > 0).sum()
    page = show(path, slot=1)
    assert [text for text in texts(page, "#spectrum") if "cell" in text] == [f"cell.{n}" for n in range(20)]
    assert len(set(re.findall(r"ue\.\d+", tip(page, "#spectrum", 80, 5)))) == on_air > 60
    box = page.locator("#tip").bounding_box()
    assert box["x"] + box["width"] < 1280 and box["y"] + box["height"] < 720
    rows = [(delay != "✕ lost", kind.startswith("relayed")) for kind, *_, delay in table(page, "messages")]
    assert rows == sorted(rows) and len(set(rows)) == 4 and len(rows) == 200
    page.evaluate("location.hash = 'slot=1&user=ue.89'")
    page.wait_for_selector("#pinned")
    assert in_view(page, "ue.89") == ["secondary", "messages", "messages"]


def test_with_wraparound_a_link_comes_from_the_nearest_copy_of_its_station(show):
    grid = {"layout": {"hex": 7, "spacing_m": 500, "wraparound": True}, "max_power_dbm": 30}
    users = {"ue": {"station": "cell.4", "positions_m": [[700, 150]]}}  # in the far east, and cell.4 is in the west
    page = show(netsim.run(one_link() | {"stations": {"cell": grid}, "users": users}).trace)
    copy, centre, east, *_ = marks(page)
    # Seven cells repeat two sites east and one north-east, which takes the site at (-1, 0) to this one.
    assert (copy - centre) / (east - centre)[0] == pytest.approx([1.5, -(3**0.5) / 2], abs=0.01)
    assert "copy of cell.4" in texts(page)

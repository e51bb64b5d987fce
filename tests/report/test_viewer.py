import re
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import EXAMPLES, Scripted, one_link

import netsim
from netsim.report import viewer

PREFIXES = {"n": 1e-9, "µ": 1e-6, "m": 1e-3, "": 1, "k": 1e3, "M": 1e6, "G": 1e9}


@pytest.fixture(scope="module")
def browser():
    playwright, chromium = pytest.importorskip("playwright.sync_api"), shutil.which("chromium")
    if not chromium:
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as tools:
        yield tools.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, cli):
    """Open a trace's page offline. Any error, dialog or request for anything else fails the test."""
    page, faults = browser.new_page(offline=True, viewport={"width": 1280, "height": 720}), []
    page.set_default_timeout(120_000)
    for event in ("pageerror", "console", "dialog"):
        page.on(event, lambda fault: faults.append(str(fault)))
    page.on("request", lambda request: "/page.html" in request.url or faults.append(request.url))

    def show(trace, *options, slot=0):
        assert cli("view", trace, "-o", "page.html", *options).status == 0
        page.goto(f"{Path('page.html').resolve().as_uri()}#slot={slot}")
        page.wait_for_selector("body[data-ready]")
        return page

    yield show
    page.close()
    assert not faults


def amount(text):
    value, prefix = re.fullmatch(r"([\d.]+) (\w??)(?:bit/s|s|J)", text).groups()
    return pytest.approx(float(value) * PREFIXES[prefix], rel=6e-3)


def table(page, name):
    return page.eval_on_selector_all(
        f"#{name} tr", "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )


def tip(page, canvas, x, y):
    page.hover(canvas, position={"x": x, "y": y})
    return page.text_content("#tip")


def picture(page, canvas):
    return page.eval_on_selector(canvas, "canvas => canvas.toDataURL()")


def test_the_page_shows_what_the_trace_holds(show, flight):
    page = show(flight, "--episode", 1, slot=17)
    with h5py.File(flight) as file:
        rate, schedule = file["users/rate_bps"][1, 17], file["radio/schedule"][1, 17]
        users, energy_j = file["users/name"].asstr()[()], file["uavs/power_w"][1, :18].sum()
        phase_deg = np.angle(file["surfaces/coefficients"][1, 17, 0, 9], deg=True)
    assert np.delete(rate, range(4, 8)).sum() == amount(page.text_content("#sum-rate"))
    assert energy_j == amount(page.text_content("#energy"))
    assert len(table(page, "secondary")) == 11
    for name, _, held, shown in table(page, "secondary"):
        user = list(users).index(name)
        assert held == f"{(schedule == user).sum()} subch."
        assert rate[user] == (0 if shown == "unserved" else amount(shown))
    width = page.locator("#spectrum").bounding_box()["width"]
    assert tip(page, "#spectrum", width - 5, 5).startswith("pbs, subchannel 15\npu.3, 28.0 dBm")  # 40 dBm over 16
    shown_deg = int(re.fullmatch(r"irs, element 9\n(\d+)°, amplitude 1.00", tip(page, "#surfaces", 20, 20))[1])
    assert abs((shown_deg - phase_deg + 180) % 360 - 180) < 1.3


def test_messages_and_violations_are_those_of_the_slot(show, lossy):
    with netsim.open_trace(lossy) as trace:
        slots, users = trace.frame("slots", slots=slice(10, 30)), trace.frame("users").query("role == 'primary'")
        slot = slots.slot[slots.pu_violations.idxmax()]
        messages = trace.frame("messages").query("slot == @slot and kind != 'slot'")
    page = show(lossy, "--slots", "10:30", slot=slot)
    assert page.text_content("#messages-note") == f"11 sent, {messages.lost.sum()} lost" and messages.lost.any()
    for (kind, route, _, delay), message in zip(table(page, "messages"), messages.itertuples(), strict=True):
        assert (kind, route) == (message.kind, f"{message.sender} → {message.receiver}")
        assert delay == "✕ lost" if message.lost else message.delay_s == amount(delay)
    margins = users[users.slot == slot].margin_db
    shown = [float(row[3].strip("✕ dB").replace("\N{MINUS SIGN}", "-")) for row in table(page, "primary")]
    assert shown == pytest.approx(list(margins), abs=0.06)
    assert page.locator("#primary tr.bad").count() == (margins < 0).sum() > 0


def test_the_controls_move_through_time(show, early):
    page = show(early)
    assert "ended early" in page.text_content("#facts") and "queue" in page.text_content("#secondary-note")
    start = [picture(page, canvas) for canvas in ("#map", "#spectrum", "#surfaces", "#timeline")]
    page.locator("#slider").fill("4")
    assert all(picture(page, canvas) not in start for canvas in ("#map", "#spectrum", "#surfaces", "#timeline"))
    for key, time in (("ArrowRight", "5 s"), ("Home", "0 s"), ("ArrowLeft", "0 s")):
        page.keyboard.press(key)
        assert page.text_content("#time") == time
    page.click("#forward")
    page.select_option("#speed", "1")
    page.click("#play")
    page.wait_for_selector("#time:not(:text-is('1 s'))")
    page.click("#play:text-is('Pause')")
    paused = picture(page, "#map")
    page.wait_for_timeout(100)
    assert picture(page, "#map") == paused
    page.mouse.move(200, 300)
    page.mouse.wheel(0, -500)
    page.mouse.move(900, 20)
    assert picture(page, "#map") != paused
    page.select_option("#speed", "10")
    page.click("#play")
    page.wait_for_selector("#play:text-is('Play')")
    with netsim.open_trace(early) as trace:
        assert page.input_value("#slot") == str(trace.slots_done[0] - 1)


def test_names_stay_text_and_absent_parts_are_hidden(show, hostile, names):
    page = show(hostile)
    assert page.text_content("#scenario") == names["scenario"] and page.title().startswith(names["scenario"])
    assert [row[0] for row in table(page, "secondary")] == [f"{names['users']}.{node}" for node in "ab"]
    assert table(page, "secondary")[1][3] == "absent" and f"random → {names['uav']}" in page.text_content("#messages")
    assert page.locator("img, td b").count() == 0
    assert page.is_hidden("#primary") and page.is_hidden("#surfaces") and page.is_visible("#energy")


def test_plug_ins_and_outsiders_are_shown(show, watched):
    with netsim.open_trace(watched) as trace:
        slots, sent = trace.frame("slots", 0), trace.frame("messages", 0).query("sender == '=<i>watcher'")
    page = show(watched, slot=2)
    assert [(row[0], row[3] == "off") for row in table(page, "secondary")] == [(f"su.{i}", i == 1) for i in range(4)]
    assert slots.secrecy_rate_bps[2] == amount(page.text_content("#secrecy-rate"))
    values = dict(table(page, "values"))
    assert values["metrics/debt_s"] == f"{slots['metrics/debt_s'][2]:,.0f} =<b>kbit</b>"
    assert (values["log/_grid[1,2]"], values["log/wide[1,0]"], values["log/wide"]) == (
        "not logged",
        "22",
        "and 168 more",
    )
    width, height = (page.locator("#spectrum").bounding_box()[side] for side in ("width", "height"))
    assert tip(page, "#spectrum", width - 5, height - 30) == "jam, subchannel 5\njamming, -7.8 dBm"  # 0 dBm over 6
    assert sent.lost.any() and not sent.lost.all()
    for message in sent.itertuples():
        page.locator("#slider").fill(str(message.slot))
        assert table(page, "messages")[0] == [
            message.kind,
            "=<i>watcher → greedy",
            "",
            "✕ lost" if message.lost else "2 ms",
        ]
        assert (table(page, "secondary")[0][3] == "station off") == (message.slot in (4, 5))
    assert page.locator("td b, td > i").count() == 0
    assert page.evaluate("document.documentElement.scrollHeight") == 720


def test_a_city_fits_the_window_and_a_phone(show, city):
    page = show(city)
    assert (len(table(page, "secondary")), len(table(page, "messages"))) == (64, 97)
    assert page.evaluate("[document.documentElement.scrollWidth, document.documentElement.scrollHeight]") == [1280, 720]
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 400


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
    assert "4 s in no-fly zones · 2.67 s too close" in show(trespass, slot=12).text_content("#facts")


def test_the_page_plot_and_tables_show_who_serves_whom(show, cli):
    result = netsim.run("uav-fleet", overrides={"time.duration_s": 40})
    with netsim.open_trace(result.trace) as trace:
        serving, names = trace.read("users/serving", 0), trace.names("stations")
    slot, user = np.argwhere(np.diff(serving, axis=0))[-1] + [1, 0]
    page = show(result.trace, slot=slot)
    name, station, *_, doing = table(page, "secondary")[user]
    assert (name, station, doing) == (f"su.{user}", names[serving[slot, user]], "handing over")
    assert float(page.text_content("#handovers")) == result.summary["handovers"]
    line = next(line for line in cli("inspect", result.trace, "--slot", slot).out.splitlines() if f"su.{user} " in line)
    assert f"{names[serving[slot, user]]} (new) (interrupted)" in line


def test_a_portable_station_is_drawn_where_it_is_in_each_slot(show):
    Path("car.csv").write_text("id,time_s,x_m,y_m\na,0,-100,0\na,4,100,0\n")
    scenario = one_link() | {"stations": {"bs": {"count": 1, "movement": "car.csv", "max_power_dbm": 20}}}
    trace = netsim.run(scenario, overrides={"time.duration_s": 5}).trace
    for slot in (2, 0):  # it passes the middle of the map in slot 2
        page = show(trace, "--force", slot=slot)
        page.reload()
        page.wait_for_selector("body[data-ready]")
        box = page.locator("#map").bounding_box()
        page.mouse.move(box["x"] + box["width"] / 2 + slot / 2, box["y"] + box["height"] / 2 + 6)
        assert page.text_content("#tip") == "bs.0" * (slot == 2)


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

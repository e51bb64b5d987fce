import re
import shutil
from itertools import combinations
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import EXAMPLES, Scripted, one_link

import netsim
from netsim.report import viewer

PREFIXES = {"n": 1e-9, "µ": 1e-6, "m": 1e-3, "": 1, "k": 1e3, "M": 1e6, "G": 1e9}


# Keeps the texts and marks of each canvas's latest drawing, and every text that was ever written.
SPY = """
window.written = new Set();
const brush = CanvasRenderingContext2D.prototype, { reset, fillText, translate } = brush;
Object.assign(brush, {
  reset() { this.canvas.drawn = { texts: [], marks: [] }; reset.call(this); },
  translate(x, y) { this.canvas.drawn.marks.push([x, y]); translate.call(this, x, y); },
  fillText(text, x, y) {
    const width = this.measureText(text).width;
    this.canvas.drawn.texts.push([text, x - width * { left: 0, center: 0.5, right: 1 }[this.textAlign], y, width]);
    written.add(text);
    fillText.call(this, text, x, y);
  },
});
"""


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
    pages, faults = [], []

    def show(trace, *options, slot=None, phone=False):
        assert cli("view", trace, "-o", "page.html", *options).status == 0
        size = {"width": 390, "height": 800} if phone else {"width": 1280, "height": 720}
        pages.append(page := browser.new_page(offline=True, viewport=size, has_touch=phone, is_mobile=phone))
        page.set_default_timeout(120_000)
        page.add_init_script(SPY)
        for event in ("pageerror", "console", "dialog"):
            page.on(event, lambda fault: faults.append(str(fault)))
        page.on("request", lambda request: "/page.html" in request.url or faults.append(request.url))
        page.goto(Path("page.html").resolve().as_uri() + ("" if slot is None else f"#slot={slot}"))
        page.wait_for_selector("body[data-ready]")
        return page

    yield show
    for page in pages:
        page.close()
    assert not faults


def amount(text):
    value, prefix = re.fullmatch(r"([\d.]+) (\w??)(?:bit/s|bit|s|J)", text).groups()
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


def texts(page, canvas="#map"):
    return [text for text, *_ in page.eval_on_selector(canvas, "canvas => canvas.drawn.texts")]


def marks(page):
    """[mark, 2] in the window: the stations on the ground, then the users, then the UAVs."""
    box = page.locator("#map").bounding_box()
    return np.add(page.eval_on_selector("#map", "canvas => canvas.drawn.marks"), [box["x"], box["y"]])


def overprinted(page):
    boxes = page.eval_on_selector("#map", "canvas => canvas.drawn.texts")
    return [
        (a, b)
        for (a, x, y, width), (b, left, middle, wide) in combinations(boxes, 2)
        if abs(y - middle) < 11 and x < left + wide and left < x + width
    ]


def in_view(page, name):
    """The tables in which a row that starts with this user's name, or holds its report, can be seen."""
    script = """(rows, name) => rows.filter(row => {
        const box = row.getBoundingClientRect(), [first, second] = [...row.cells].map(cell => cell.textContent);
        const seen = row.contains(document.elementFromPoint(box.x + 5, box.y + box.height / 2));
        return seen && (first === name || second.startsWith(name + " →"));
    }).map(row => row.closest("table").id)"""
    return page.eval_on_selector_all("tr", script, name)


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


def test_a_click_pins_a_user_whose_rows_were_out_of_view(show, city):
    page = show(city)
    assert not in_view(page, "su16.3") and not overprinted(page)
    page.mouse.click(*marks(page)[17 + 63])
    page.mouse.move(900, 20)
    page.keyboard.press("ArrowRight")
    assert in_view(page, "su16.3") == ["secondary", "messages"] and "su16.3" in texts(page)
    assert page.text_content("#pinned-text").startswith("su16.3, of sbs16")
    page.keyboard.press("Escape")
    assert not in_view(page, "su16.3") and page.is_hidden("#pinned")

    page.mouse.move(*marks(page)[0])
    page.mouse.wheel(0, -400)
    page.wait_for_function("() => map.drawn.marks.some(([x]) => x < 0)")
    assert {text[:2] for text in texts(page)} >= {"pu", "su"} and not overprinted(page)


def test_a_phone_scrolls_taps_and_pinches(show, city):
    page = show(city, phone=True)
    touches, fitted = page.context.new_cdp_session(page), marks(page)

    def gesture(*fingers):
        """Each finger goes from one point to another."""
        for step, places in enumerate(np.linspace(*np.swapaxes(fingers, 0, 1), 5)):
            points = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(places.tolist())]
            kind = "touchMove" if step else "touchStart"
            touches.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        touches.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    assert page.evaluate("document.documentElement.scrollWidth") == 390
    x, y = fitted[0]
    named = {text for text in texts(page) if text.startswith("pu.")}
    gesture([(x, y - 30), (x, y - 90)], [(x, y + 30), (x, y + 90)])
    assert np.ptp(marks(page), axis=0) == pytest.approx(3 * np.ptp(fitted, axis=0), rel=0.02)
    assert page.evaluate("[scrollY, visualViewport.scale]") == [0, 1] and page.is_hidden("#pinned")
    assert {text for text in texts(page) if text.startswith("pu.")} - named
    page.tap("#refit")
    page.wait_for_function("() => map.drawn.marks.every(([x]) => x > 0)")
    page.touchscreen.tap(*fitted[1])
    assert page.is_visible("#tip") and page.text_content("#tip").startswith("sbs1\n4 users")
    page.touchscreen.tap(*fitted[17 + 63])
    assert page.text_content("#pinned-text").startswith("su16.3, of sbs16")
    page.tap("#to-rows")
    page.wait_for_function("() => scrollY > 0")
    assert "secondary" in in_view(page, "su16.3")
    page.evaluate("scrollTo(0, 0)")
    before = picture(page, "#map")
    gesture([(x, y + 60), (x, y - 100)])
    page.wait_for_function("() => scrollY > 50")
    assert picture(page, "#map") == before


def test_a_drag_cannot_lose_the_network(show, flight):
    page = show(flight)
    before = marks(page)
    page.mouse.move(20, 400)
    page.mouse.down()
    page.mouse.move(1200, 400, steps=2)
    page.mouse.up()
    assert 0 < (marks(page) - before)[0, 0] < 100


def test_the_tooltip_address_and_keys_follow_the_slot(show, lossy):
    with netsim.open_trace(lossy) as trace:
        rate = trace.read("users/rate_bps", 0)
    page = show(lossy, "--slots", "10:30", slot=35)
    assert page.input_value("#slot") == "29" and page.is_visible("#notice")
    assert re.match("Slot 35 is not in this page.* 10 to 29", page.text_content("#notice"))
    page.mouse.move(*marks(page)[2])  # after the flight's start and the primary station
    for slot in (28, 27):
        page.keyboard.press("ArrowLeft")
        name, shown = re.match(r"(\S+),.*\n(.*) on", page.text_content("#tip")).groups()
        assert name == "su.0" and rate[slot, 0] == amount(shown)
    page.wait_for_url("**#slot=27")
    assert page.is_hidden("#notice")

    page.focus("#speed")
    page.select_option("#speed", "1")
    page.keyboard.press("ArrowLeft")
    assert (page.input_value("#slot"), page.input_value("#speed")) == ("26", "1")
    page.fill("#slot", "3")
    page.keyboard.press("Enter")
    assert page.text_content("#notice").startswith("Slot 3 is not")
    page.keyboard.press("ArrowRight")
    assert page.input_value("#slot") == "11"
    page.click("#forward")
    page.keyboard.press("Space")
    assert page.text_content("#play") == "Pause"
    page.evaluate("location.hash = 'slot=x'")
    page.wait_for_selector("#notice:has-text('is not a slot')")


def test_sensing_and_the_next_violation(show):
    result = netsim.run("sensing", overrides={"time.duration_s": 6})
    with netsim.open_trace(result.trace) as trace:
        busy, occupied = trace.read("sensing/result", 0)[:, -1], trace.read("sensing/occupied", 0)
        violated = np.flatnonzero(trace.read("primary/violations", 0))
    page, words = show(result.trace), [["idle", "missed"], ["false alarm", "detected"]]
    for slot in violated[violated > 0][:3]:
        page.click("#next-violation")
        assert page.input_value("#slot") == str(slot) and table(page, "primary")[0][3].startswith("✕")
        found = [words[said][truth] for said, truth in zip(busy[slot], occupied[slot], strict=True)]
        assert "missed" in found and [text for text in texts(page, "#spectrum") if text in np.ravel(words)] == found
    assert tip(page, "#spectrum", 150, 5).endswith(f"su.0 senses: {found[0]}")
    page.keyboard.press("Home")
    assert tip(page, "#sensing", 25, 25).startswith(f"slot 0, subchannel 1\nsu.0: {words[busy[0, 1]][occupied[0, 1]]}")
    for key in ("End", "n"):
        page.keyboard.press(key)
    assert page.text_content("#notice").startswith("No later")
    shares = [float(share) / 100 for share in re.findall(r"([\d.]+)%", page.text_content("#sensing-note"))]
    assert shares == pytest.approx([result.summary[f"{what}_rate"] for what in ("detection", "false_alarm")], rel=6e-3)
    page.keyboard.press("p")
    assert page.input_value("#slot") == str(violated[violated < 59][-1])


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

"""The viewer under a mouse, keys and fingers."""

import re

import numpy as np
import pytest
from viewer_support import amount, in_view, marks, overprinted, picture, table, texts, tip

import netsim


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


def test_a_city_fits_the_window_and_a_phone(show, city):
    page = show(city)
    assert (len(table(page, "secondary")), len(table(page, "messages"))) == (64, 97)
    assert page.evaluate("[document.documentElement.scrollWidth, document.documentElement.scrollHeight]") == [1280, 720]
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 400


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

"""Reads what the viewer shows in a browser."""

import re
from itertools import combinations

import numpy as np
import pytest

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

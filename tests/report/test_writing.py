"""Full disks, and characters that matplotlib's font lacks."""

import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen

RARE = "\U0002ebe0"  # a Chinese character that no common font has


@pytest.mark.parametrize(
    "command",
    ["plot", "plot -o a.svg", "plot -o a.png", "plot -o old.pdf --force", "view", "export -o a.csv", "export -o a.mat"],
)
def test_a_full_disk_is_named_and_leaves_no_part_of_a_file(cli, flight, command):
    import netsim.report.plotting  # noqa: F401  so that only the report meets the limit

    Path("old.pdf").write_text("earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        outcome = cli(*command.split(), flight)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert outcome.status == 1 and outcome.err.startswith("error: cannot write ") and "too large" in outcome.err
    assert os.listdir() == ["old.pdf"] and Path("old.pdf").read_text() == "earlier"


def install_font(path):
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0)), pen.lineTo((400, 700)), pen.lineTo((800, 0)), pen.closePath()
    names, font = [".notdef", "rare"], FontBuilder(1000)
    font.setupGlyphOrder(names)
    font.setupCharacterMap({ord(RARE): "rare"})
    font.setupGlyf(dict.fromkeys(names, pen.glyph()))
    font.setupHorizontalMetrics(dict.fromkeys(names, (800, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Peaks", "styleName": "Regular", "psName": "Peaks"})
    font.setupOS2(), font.setupPost()
    path.parent.mkdir(parents=True)
    font.save(path)


def test_a_missing_character_is_named_until_a_font_with_it_is_installed(flight, tmp_path):
    def plot(output):
        command = [sys.executable, "-m", "netsim", "plot", flight, "--kind", "map", "--title", f"é {RARE}"]
        environment = os.environ | {"XDG_DATA_HOME": str(tmp_path / "data"), "MPLCONFIGDIR": str(tmp_path / "mpl")}
        return subprocess.run([*command, "-o", output], env=environment, capture_output=True, text=True, check=True)

    assert f"no installed font has {RARE}," in plot("before.svg").stderr
    install_font(tmp_path / "data/fonts/peaks.ttf")
    assert not plot("after.svg").stderr and "Peaks" in Path("after.svg").read_text()

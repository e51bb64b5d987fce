"""Damaged, foreign and oversized files end in InputError, and never in a crash or a position that is not finite."""

import gzip
import os
import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from netsim.errors import InputError
from netsim.movement import MovementFile, read_movement

SAMPLES = {
    "ns2": '$node_(0) set X_ 1.5\n$node_(0) set Y_ 2\n$god_ set-dist 0 1 2\n$ns_ at 1 "$node_(0) setdest 30 40 2"\n'
    '$ns_ at 3 "$node_(0) set Z_ 7"\n$ns_ at 4 "$node_(0) setdest 3 4 2"\n',
    "bonnmotion": "0.0 1.0 2.0 10.0 30.0 40.0\n0.0 5.0 5.0\n",
    "fcd": '<?xml version="1.0" encoding="UTF-8"?><fcd-export><timestep time="0"><vehicle id="a" x="3" y="2" z="1"/>'
    '</timestep><timestep time="5"><vehicle id="a" x="8" y="2" speed="1"/></timestep></fcd-export>',
    "gpx": '<gpx version="1.1"><trk><name>a</name><trkseg><trkpt lat="45" lon="14"><ele>5</ele><time>'
    '2020-01-01T10:00:00Z</time></trkpt><trkpt lat="45.1" lon="14"><time>2020-01-01T11:00:10+01:00</time></trkpt>'
    "</trkseg></trk></gpx>",
    "table": "time;id;x;y;z\n0;a;1,5;2;3\n0;b;4;5;\n2,5;a;7;8;9\n",
    "log": "date time lat lon\n31/01/2024 10:00:00 45.5 7.25\n01/02/2024 10:00:04 45.6 7.25\n",
    "clock": "time,x,y\n2024-01-31T10:00:00Z,1,2\n2024-01-31T10:00:04Z,3,4\n",
}
NUMBERS = ["0", "-1", "99", "1e308", "-1e308", "1e999", "1e-320", "nan", "inf", "9" * 30, "٣", "0001", "9999"]
PIECES = [*NUMBERS, *"\n\r\t ,;:.\"'#$<>/&{}[]\\\ufeff", "", "time", "x", "<trk>", "<time/>", "&#0;"]
EDITS = st.lists(st.tuples(st.integers(0, 199), st.sampled_from(PIECES) | st.text(max_size=3)), min_size=1, max_size=4)


def reads_or_refuses(read, content):
    try:
        movement = read(content)
    except InputError:
        return
    positions_m, present = movement.sample(np.linspace(0, movement.duration_s, 5))
    assert np.isfinite(positions_m).all()
    assert present.shape == (5, len(movement.ids))
    assert all(len(times_s) and (np.diff(times_s) >= 0).all() for times_s, _ in movement.paths())


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 100)), deadline=None, derandomize=True, database=None)
@given(edits=EDITS)
def test_fuzzed_files(read, name, edits):
    tokens = re.findall(r"[\d.]+|\w+|\W", SAMPLES[name])
    for index, piece in edits:
        tokens[index % len(tokens)] = piece
    reads_or_refuses(read, "".join(tokens))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", SAMPLES)
def test_every_number_at_an_extreme_and_every_truncation(read, name):
    sample = SAMPLES[name]
    assert read(sample).ids
    for found in re.finditer(r"[\d.]+", sample):
        for extreme in NUMBERS:
            reads_or_refuses(read, sample[: found.start()] + extreme + sample[found.end() :])
    for size in range(len(sample)):
        reads_or_refuses(read, sample[:size])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (gzip.compress(SAMPLES["ns2"].encode(), mtime=0)[:-9], "gzip data is cut short"),
        (SAMPLES["fcd"][:-20], "XML is cut short"),
        (SAMPLES["gpx"][:-20], "XML is cut short"),
        (b"PK\x03\x04\x14\x00\x00\x00", "not UTF-8 text"),
        (SAMPLES["table"].encode("utf-16"), "not UTF-8 text"),
        ("<kml><Document/></kml>", "root 'kml'"),
        ("Dear colleague\nThe file follows.\n", "is not an ns-2"),
        ('<!DOCTYPE gpx [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]><gpx>&b;</gpx>', "entities"),
        ('<!DOCTYPE gpx [<!ENTITY a SYSTEM "other.txt">]><gpx>&a;</gpx>', "entities"),
        ("<gpx>" + "<a>" * 100, "nested"),
    ],
)
def test_damaged_and_foreign_files(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_missing_file_and_a_folder(tmp_path):
    for path, message in ((tmp_path / "none", "no such file"), (tmp_path, "not a file")):
        with pytest.raises(InputError, match=message):
            read_movement(MovementFile(path=str(path)))


UNDER_A_MEMORY_CAP = """
import resource, sys
from netsim.errors import InputError
from netsim.movement import MovementFile, read_movement
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
for path in sys.argv[1:]:
    try:
        read_movement(MovementFile(path=path))
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_bombs_are_refused_under_a_memory_cap(tmp_path):
    bombs = [  # a head, then a piece that fills so many MiB
        (b"", b"0", 4096, "128 MiB"),
        (b"", b"\n", 100, "lines"),
        (b"", b"0 ", 100, "characters in a line"),
        (b"", b"0 " * 2**15 + b"\n", 100, "points"),
        (b"time,x,y\n", b"0,1,2.5\n", 12, "rows"),
        (b"<gpx>", b"<a/>", 100, "XML tags"),
        (b"<gpx ", b'ab="c"  ', 100, "longer than"),
        (b"<gpx>", b"<trk />", 8, "<trk> elements"),
        (b"<gpx>", b"&#65;", 100, "references"),
        (b"", b"$node_(0) set X_ 1\n", 30, "points"),
    ]
    paths = [tmp_path / f"{n}.gz" for n in range(len(bombs))]
    for path, (head, piece, mebibytes, _) in zip(paths, bombs, strict=True):
        path.write_bytes(gzip.compress(head) + gzip.compress(piece * (2**20 // len(piece))) * mebibytes)
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    output = subprocess.check_output([sys.executable, "-c", UNDER_A_MEMORY_CAP, *paths], text=True, env=environment)
    for line, (*_, message) in zip(output.splitlines(), bombs, strict=True):
        assert "limit" in line and message in line

"""Each format as its different writers produce it, against positions worked out by geometry."""

import gzip
from pathlib import Path

import pytest

from netsim.errors import InputError
from netsim.movement import MovementFile, read_movement

PUBLIC = Path(__file__).parents[3] / "shared" / "mobility"
PLACED = "$node_(0) set X_ 0.0\n$node_(0) set Y_ 0.0\n"


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="the public movement files are absent")
@pytest.mark.parametrize(
    ("name", "node", "time_s", "expected_m"),
    [
        ("core_sample1.scen", "6", 5, (681.5572, 210.4209)),
        ("core_sample1.scen", "6", 12, (567.6723, 170.6725)),
        ("pons_scenario1.ns_movements", "0", 20, (164.8560, 150.7965)),
        ("pons_scenario1.ns_movements", "0", 45, (153.5763, 150.7965)),
        ("bonnmotion_rwp_10.movements.gz", "0", 100, (198.1599, 211.3359)),
        ("bonnmotion_rwp_10.movements.gz", "0", 300, (343.6642, 161.8515)),
        ("sumo_trento_fcd.xml", "route0.0", 0.5, (3421.5, 16723.355)),
        ("sumo_circles_fcd.xml", "carflow.0", 30, (-1698.75, 347.07)),
        ("cerknicko-jezero.gpx", "ACTIVE LOG #2", 600, (-127.95, -241.71)),
        ("dji_p4_flightlog_cols.csv", "0", 100, (26.92, 32.73, 10.2)),
    ],
)
def test_public_files(at, name, node, time_s, expected_m):
    columns = {"time": "OSD.flyTime"} if name.endswith(".csv") else None
    movement = read_movement(MovementFile(path=str(PUBLIC / name), columns=columns))
    assert at(movement, time_s)[node][: len(expected_m)] == pytest.approx(expected_m, abs=0.005)
    if "circles" in name:
        assert movement.sample([0, 59])[1].sum(axis=1).tolist() == [2, 26]


@pytest.mark.parametrize(
    "moves",
    [
        '$ns_ at 2.0 "$node_(0) setdest 30.0 40.0 5.0"',
        '$god_ set-dist 0 1 16777215\n$ns_ at 2 "$node_(0) setdest 30 40 5"\n$ns_ at 3.1 "$god_ set-dist 0 1 2"\n#\n',
        '$ns_ at 0.0 "$node_(0) setdest 0 0 0.00"\n# $ns_ at 1 "x"\n$ns_ at 2.0 "$node_(0) setdest 3.0E1 40 5"',
        "\t$ns  at 2 {$node_(0) setdest 30 40 5} ;# off it goes\r\n",
        '$node_(0) random-motion 0; $ns_ at 2 "\\$node_(0) setdest 30 40 5";',
    ],
)
def test_ns2_node_waits_travels_and_stays(read, at, moves):
    movement = read(PLACED + moves)
    assert [at(movement, t)["0"] for t in (1, 7, 12, 999)] == [[0, 0, 0], [15, 20, 0], [30, 40, 0], [30, 40, 0]]
    assert (movement.format, movement.duration_s, movement.has_height) == ("ns2", 12, False)


def test_ns2_later_command_interrupts_whatever_the_line_order(read, at):
    movement = read('$ns_ at 4 "$node_(0) setdest 40 30 3"\n$ns_ at 0 "$node_(0) setdest 100 0 10"\n' + PLACED)
    assert at(movement, 9) == {"0": [40, 15, 0]}


def test_ns2_last_of_simultaneous_commands_wins_and_zero_speed_stops(read, at):
    moves = [(0, "9 9 1"), (0, "100 0 10"), (3, "500 500 0")]
    movement = read(PLACED + "".join(f'$ns_ at {t} "$node_(0) setdest {move}"\n' for t, move in moves))
    assert [at(movement, t)["0"] for t in (1, 50)] == [[10, 0, 0], [30, 0, 0]]


def test_ns2_timed_set_jumps_and_can_introduce_a_node(read, at):
    sets = [(0, "X_ 7"), (0, "Y_ 8"), (0, "Z_ 9"), (10, "X_ 1"), (10, "Y_ 2")]
    movement = read(PLACED + "".join(f'$ns_ at 5 "$node_({node}) set {what}"\n' for node, what in sets))
    assert at(movement, 4.99) == {"0": [0, 0, 0]}
    assert at(movement, 5) == {"0": [7, 8, 9], "10": [1, 2, 0]}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("for {set i 0} {$i < 5} {incr i} {", "line 3.*never executed"),
        ("$node_(0) set X_ [exec touch pwned]", "line 3.*never executed"),
        ('$ns_ at $t "$node_(0) setdest 1 2 3"', "line 3.*never executed"),
        ('$ns_ at 1 "$node_(0) setdest 1 2 3', "line 3.*not a complete"),
        ('$ns_ at 1 "$node_(0) setdest 1 2 -3"', "line 3.*negative"),
        ('$ns_ at 1 "$node_(0) setdest 1 nan 3"', "line 3.*finite"),
        ('$ns_ at 1 "$node_(1) setdest 1 2 3"', "line 3: node 1 moves before"),
        ("$node_(1) set X_ 4", "line 3: node 1 needs both"),
    ],
)
def test_ns2_refusals_name_the_line(read, line, message):
    with pytest.raises(InputError, match=message):
        read(PLACED + line)


def test_bonnmotion_in_two_dimensions_gzipped(read, at):
    assert at(read(gzip.compress(b"0.0 0 0 10 20 40\n0.0 5 6\n")), 5) == {"0": [10, 20, 0], "1": [5, 6, 0]}


def test_bonnmotion_dimensions_come_from_content_header_or_option(read, at):
    assert at(read("0 0 0 0 10 20 40 8\n"), 5) == {"0": [10, 20, 4]}
    both = "0 0 0 1 2 4 4 5 6 8 9 9\n"
    with pytest.raises(InputError, match="set dimensions"):
        read(both)
    assert at(read(both, dimensions=2), 1) == {"0": [2, 4, 0]}
    assert at(read("#3D\n" + both), 1) == at(read(both, dimensions=3), 1) == {"0": [2, 2, 3]}


def test_bonnmotion_cut_short_or_mistaken_for_a_table(read):
    with pytest.raises(InputError, match=r"line 2.*cut short"):
        read("0 0 0 10 20 40\n0 5 6 9 1")
    with pytest.raises(InputError, match="table without a header"):
        read("0 10 20\n1 11 21\n")


def fcd(*steps, head=""):
    body = "".join(f'<timestep time="{time}">{movers}</timestep>\n' for time, movers in steps)
    return f'<?xml version="1.0"?>\n{head}<fcd-export>\n{body}</fcd-export>'


def test_fcd_movers_come_and_go(read, at):
    car = '<vehicle id="a" x="{}" y="0" z="2"/>'.format
    walker = '<person id="a" x="5" y="{}"/>'.format
    movement = read(fcd((9, ""), (10, car(0)), (11, car(10) + walker(0)), (12, walker(2)), (13, car(90))))
    assert (movement.start_s, movement.duration_s, movement.has_height) == (9, 4, True)
    assert at(movement, 0.5) == {}
    assert at(movement, 1.5) == {"a": [5, 0, 2]}
    assert at(movement, 2.5) == {"person:a": [5, 1, 0]}
    assert movement.sample([0, 2.5, 3.5, 9])[0][:, 0, 0].tolist() == [0, 10, 90, 90]


def test_fcd_human_readable_time(read):
    car = '<vehicle id="a" x="1" y="1"/>'
    assert read(fcd(("23:59:30", car), ("1:00:00:10.50", car))).duration_s == 40.5


@pytest.mark.parametrize(
    ("speed", "head", "options"),
    [('speed="11"', "", {}), ("", '<!-- <fcd-output.geo value="true"/> -->', {}), ("", "", {"coordinates": "degrees"})],
)
def test_fcd_in_degrees(read, at, speed, head, options):
    steps = [(t, f'<vehicle id="a" x="7" y="{lat}" {speed}/>') for t, lat in ((0, 0), (10, 0.001))]
    # A degree of latitude at the equator is 110,574 m on WGS 84.
    assert at(read(fcd(*steps, head=head), **options), 10, 3) == {"a": [0, 110.574, 0]}


def test_a_small_fcd_network_stays_in_metres(read, at):
    steps = [(t, f'<vehicle id="a" x="7" y="{t}" speed="1"/>') for t in (0, 10)]
    assert at(read(fcd(*steps)), 10) == {"a": [7, 10, 0]}


def gpx(*tracks, version="1.1"):
    space = "http://www.topografix.com/GPX/" + version.replace(".", "/")
    body = "".join(f"<trk>{track}</trk>" for track in tracks)
    return f'<gpx version="{version}" xmlns="{space}"><wpt lat="50" lon="oops"/>{body}</gpx>'


def segment(*points):
    point = '<trkpt lat="0" lon="{}"><ele>{}</ele><time>2020-01-01T{}</time></trkpt>\n'.format
    return "<trkseg>" + "".join(point(*values) for values in points) + "</trkseg>"


@pytest.mark.parametrize("version", ["1.0", "1.1"])
def test_gpx_tracks_segments_zones_and_elevation(read, at, version):
    first = segment((179.9995, 500, "10:00:00Z"), (-179.9995, 520, "12:00:10+02:00"))
    second = segment((-179.999, 500, "10:01:00"), (-179.999, 500, "10:01:05.5Z"))
    content = gpx("<trkseg/>", first + second, version=version)
    movement = read(content)
    # A degree of longitude at the equator is 111,319 m, also across the date line.
    assert at(movement, 10, 3) == {"2": [111.319, 0, 20]}
    assert (at(movement, 30), movement.duration_s) == ({}, 65.5)
    assert at(read(content, origin_deg=[0, -179.9995, 490]), 0, 3) == {"2": [-111.319, 0, 10]}


def test_gpx_in_its_declared_encoding_with_repeated_names(read):
    track = "<name>Café\xa0</name>" + segment((1, 0, "10:00:00Z"))
    content = '<?xml version="1.0" encoding="ISO-8859-1"?>' + gpx(track, track)
    assert read(content.encode("latin-1")).ids == ("Café", "Café (2)")


def test_gpx_needs_readable_times(read):
    with pytest.raises(InputError, match="no track points with a time"):
        read(gpx('<trkseg><trkpt lat="1" lon="2"/></trkseg>'))
    with pytest.raises(InputError, match=r"line 2.*ISO 8601"):
        read(gpx(segment((1, 0, "10:00:00Z"), (1, 0, "noon"))))

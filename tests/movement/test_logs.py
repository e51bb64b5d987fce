"""Logs as drones, receivers and simulators write them, in which a name, a unit or an axis misleads."""

from pathlib import Path

import pytest

from netsim.errors import InputError

FILES = Path(__file__).parent / "files"
P = [89.202, 100.075]  # 0.0012° east and 0.0009° north of 48.2° N, 16.3° E


@pytest.mark.parametrize(
    ("name", "time_s", "expected_m"),
    [
        ("sealevel_drone_feet.csv", 10, {"0": [*P, 30.48]}),
        ("sealevel_walk.csv", 100, {"7": [*P, 2]}),
        ("height_takeoff_ignored.csv", 10, {"0": [*P, 50]}),
        ("placeholder_first_elevation.gpx", 120, {"walk": [*P, 1]}),
        ("sumo_terrain.xml", 70, {"a": [310, 150, 0]}),
        ("degrees_sumo_fcd.csv", 11, {"bus": [*P, 0]}),
        ("px4_local_down.csv", 30, {"0": [10, 30, 25]}),
        ("sensor_id_splits_flight.csv", 5, {"0": [44.601, 50.038, 0]}),
        ("sumo_clock_seconds.csv", 25, {"van": [50, 5, 0]}),
        ("setdest_with_status.ns", 15, {"0": [60, 10, 0]}),
        ("warmup_negative_time.ns_movements", 0, {"0": [30, 40, 0]}),
        ("one_simulator.one", 5, {"0": [20, 20, 0], "1": [400, 280, 0]}),
        ("degrees_e7_gps.csv", 20, {"0": [*P, 20]}),
        ("sumo_xml2csv_mixed.csv", 5, {"van": [50, 0, 0], "ped": [10, 9, 0]}),
        ("phone_app_two_clocks.csv", 10, {"0": [*P, 30.48]}),
    ],
)
def test_logs_need_no_options(read, at, name, time_s, expected_m):
    movement = read((FILES / name).read_bytes())
    assert at(movement, time_s - movement.start_s) == {n: pytest.approx(m, abs=0.005) for n, m in expected_m.items()}


def log(columns, first, second):
    return f"time,lat,lon,{columns}\n0,48.2,16.3,{first}\n10,48.2009,16.3012,{second}\n"


@pytest.mark.parametrize(
    ("content", "options", "z_m"),
    [
        (log("alt,relative_alt", "430,5", "445,20"), {}, 20),
        (log("Altitude MSL (m),Altitude AGL (m)", "430,5", "445,20"), {}, 20),
        (log("altitude,height", "430,5", "445,20"), {}, 20),
        (log("altitude_msl_m,altitude_ellipsoid_m", "430,470", "450,491"), {}, 20),
        (log("altitude", 2, 20), {}, 20),
        (log("height", 50, 20), {}, 20),
        (log("altitude,height_above_takeoff", "430,0", "445,15"), {"origin_deg": [48.2, 16.3, 425]}, 20),
        (log("elevation", 430, 445), {"origin_m": [0, 0, 425]}, 20),
        (log("elevation", -9999, 430) + "9,48.2,16.3,410\n", {"columns": {"id": None}}, 20),
        (log("elevation", 0, 430) + "1,48.2,16.3,410\n", {"columns": {"id": None}}, 20),
        (log("altitude_accuracy", 5, 20), {}, 0),
        ("time,x,y,altitude\n0,0,0,50\n10,5,5,20\n", {}, 20),
        ("time,north,east,down\n0,0,0,0\n10,5,5,-20\n", {}, 20),
    ],
)
def test_heights_are_above_the_ground(read, at, content, options, z_m):
    assert at(read(content, **options), 10)["0"][2] == z_m


PLACED = "$node_(0) set X_ 0\n$node_(0) set Y_ 0\n"
FOUR = '$ns_ at 0 "$node_(0) setdest 60 0 80 1"\n'


@pytest.mark.parametrize(
    ("content", "cause", "options", "expected_m"),
    [
        (log("altitude", 430, 450), "sea or above the ground.*0,0,430", {"origin_m": [0, 0, 430]}, [*P, 20]),
        (log("alt", 30, 50), "sea or above the ground", {"origin_m": [0, 0, 0]}, [*P, 50]),
        (log("baro_height", 0, 50), "could be the height", {"columns": {"z": "baro_height"}}, [*P, 50]),
        (log("baro_height", 0, 50), "heights to false", {"heights": False}, [*P, 0]),
        (log("cell_id", 4, 5) + "20,48.2,16.3,5\n", "follow one another", {"columns": {"id": None}}, [*P, 0]),
        ("time,x,y\n0,16.3,48.2\n10,16.3012,48.2009\n", "like degrees", {"coordinates": "degrees"}, [*P, 0]),
        ("time,x,y,z\n0,0,0,0\n10,30,10,-25\n", "points down", {"coordinates": "ned"}, [10, 30, 25]),
        ("t,lat,lon\n0,482000000,163000000\n10,482009000,163012000\n", "e7", {"coordinates": "degrees-e7"}, [*P, 0]),
        ("timestamp,x,y\n0,0,0\n10000000,3,4\n", "microseconds", {"time_scale": 1e-6}, [3, 4, 0]),
        (PLACED + FOUR, "set dimensions", {"dimensions": 2}, [60, 0, 0]),
        (PLACED + FOUR, "set dimensions", {"dimensions": 3}, [6, 0, 8]),
    ],
)
def test_a_doubt_names_the_option_that_settles_it(read, at, content, cause, options, expected_m):
    with pytest.raises(InputError, match=cause):
        read(content)
    assert at(read(content, **options), 10) == {"0": pytest.approx(expected_m, abs=0.005)}


def test_one_refusal_lists_every_doubt(read):
    rows = "01/02/2024 23:59:00;48;16;48;16;1.430\n02/02/2024 00:00:30;48;16;48;16;1.450\n"
    with pytest.raises(InputError, match=r"(?s)lon could.*lat could.*set decimal.*set time_format"):
        read("time;A.lat;A.lon;B.lat;B.lon;alt\n" + rows)
    with pytest.raises(InputError, match=r"(?s)microseconds.*above the sea"):
        read("time,lat,lon,alt\n1700000000000000,48,16,430\n")


@pytest.mark.parametrize("options", [{}, {"time_scale": 0.001}])
def test_a_count_since_1970_is_told_its_unit(read, options):
    content = (FILES / "epoch_microseconds.csv").read_text()
    with pytest.raises(InputError, match="microseconds, set time_scale to 1e-6"):
        read(content, **options)
    with pytest.raises(InputError, match="nanoseconds"):
        read(content.replace("0,48", "0000,48"), **options)
    assert read(content, time_scale=1e-6).duration_s == 10


def test_devices_that_move_at_one_time_stay_apart(read):
    assert read("time,device_id,x,y,fix_type\n0,a,0,0,3\n1,b,9,9,3\n2,a,5,5,3\n").ids == ("a", "b")


def test_sumo_csv_reads_as_its_xml_does(read, at):
    header = "timestep_time;vehicle_id;vehicle_x;vehicle_y;vehicle_z;person_id;person_x;person_y\n"
    movement = read(header + "0;;;;;;;\n1;a;0;0;520;a;5;5\n2;;;;;a;5;7\n3;a;9;0;523;;;\n")
    assert (movement.start_s, movement.skipped, movement.has_height) == (0, 0, False)
    assert [at(movement, t) for t in (0, 1.5, 3)] == [{}, {"person:a": [5, 6, 0]}, {"a": [9, 0, 0]}]


def test_the_one_simulators_bounds_are_no_row(read, at):
    movement = read((FILES / "one_simulator.one").read_text(), columns={"time": 1, "id": 2, "x": 3, "y": 4})
    assert at(movement, 5)["1"] == [400, 280, 0]


def test_an_ns2_warm_up_lies_before_time_0(read, at):
    content = (FILES / "warmup_negative_time.ns_movements").read_text()
    assert at(read(content), 0) == at(read(content, start_s=-10), 10) == {"0": [30, 40, 0]}


def test_ns2_nodes_with_sumos_names_and_a_third_dimension(read, at):
    content = (PLACED + "$node_(0) set Z_ 0\n" + FOUR).replace("(0)", "(flow-a.0)")
    assert at(read(content), 10) == {"flow-a.0": [6, 0, 8]}


def test_a_long_table_without_a_header_is_not_too_many_nodes(read):
    content = "".join(f"{t} 1 2\n" for t in range(100_002))
    with pytest.raises(InputError, match="could be a table without a header"):
        read(content)
    assert read(content, columns={"time": 1, "x": 2, "y": 3}).duration_s == 100_001

"""Tables as programs, spreadsheets and people write them."""

import pytest

from netsim.errors import InputError

SAME_TABLE = {
    "clean": "time,id,x,y,z\n0,a,1000.5,0,2\n10,a,1010.5,-20,4\n",
    "spreadsheet": "\ufefftime, x, y;;;;\r\n;;;;\r\nTIME;Id;X;Y;Z\r\n0;a;1.000,5;0;2\r\n;;;;\r\n10;a;1.010,5;-20;4",
    "quoted commas": 'sep=,\n"time","id","x","y","z"\n0,a,"1000,5",0,2\n10,a,"1010,5",\u221220,4\n',
    "thousands": 'time,id,x,y,z,\r0, a ,"1,000.5",0,2,\r10,a,"1,010.5",-20,4,\r',
    "tabs, reordered, backwards": "z\tx\tnote\ty\tid\ttime\n4\t1010.5\t\t-20\ta\t10\n2\t1000.5\tok\t0\ta\t0\n",
    "aligned": "# made by a script\n# time id   x      y  z\n  0   a  1000.5    0  2\n 10   a  1.0105e3 -20 4\n",
    "units": "Time [ms] id x (km) y_cm z_m\n0 a 1.0005 0 2\n10000 a 1.0105 -2000 4\n",
    "sumo": "timestep_time;vehicle_id;vehicle_x;vehicle_y;vehicle_z\n0;;;;\n0;a;1000.5;0;2\n10;a;1010.5;-20;4\n",
    "gaps": "time,id,x,y,z\n0,a,1000.5,0,2\n3,a,NA,,\n5,a,1005.5,-10,\ntime,id,x,y,z\n10,a,1010.5,-20,4\n",
    "not utf-8": b"time,id,x,y,z,temp \xb0C\n0,a,1000.5,0,2,5\n10,a,1010.5,-20,4,5\n",
    "date and time": "date,time,id,x,y,z\n2024-02-29,23:59:55,a,1000.5,0,2\n2024-03-01,00:00:05,a,1010.5,-20,4\n",
    "spaced dates": "time id x y z\n2024-02-29 10:00:00 a 1000.5 0 2\n2024-02-29 10:00:10 a 1010.5 -20 4\n",
}


@pytest.mark.parametrize("name", SAME_TABLE)
def test_every_spelling_gives_the_same_positions(read, at, name):
    movement = read(SAME_TABLE[name])
    assert (at(movement, 5), movement.duration_s) == ({"a": [1005.5, -10, 3]}, 10)


@pytest.mark.parametrize(
    ("first", "second", "time_format"),
    [
        ("2024-03-05T10:00:00Z", "2024-03-05T12:01:30.000+02:00", None),
        ("2018/07/04 09:19:31.701", "2018/07/04 09:21:01.701", None),
        ("31.01.2024 23:59:00", "01.02.2024 00:00:30", None),
        ("1/2/24 11:59 AM", "1/2/24 12:00:30 PM", None),
        ("5 Mar 2024 10:00:00", "5 Mar 2024 10:01:30", None),
        ("11:59:00 AM", "12:00:30 PM", None),
        ("0:00:00,5", "0:01:30,5", None),
        ("01/02/2024 23:59:00", "02/02/2024 00:00:30", "%d/%m/%Y %H:%M:%S"),
        ("00:10", "01:40", "%M:%S"),
        ("1700000000", "1700000090", None),
    ],
)
def test_clocks(read, first, second, time_format):
    assert read(f"time;x;y\n{first};0;0\n{second};9;0\n", time_format=time_format).duration_s == 90


def test_columns_by_name_or_number(read, at):
    rows = "7,0,0,0\n7,2000,4,6\n"
    named = read("Taxi,Clock,Px,Py\n" + rows, columns={"id": "taxi", "time": "clock", "x": "px", "y": "py"})
    assert at(named, 1000) == {"7": [2, 3, 0]}
    for content in (rows, rows.replace(",", " "), "a,b,c,d\n" + rows):
        assert at(read(content, columns={"id": 1, "time": 2, "x": 3, "y": 4}, time_scale=1e-3), 1) == {"7": [2, 3, 0]}


def test_no_row_is_taken_for_a_header_that_is_not_used(read, at):
    assert at(read("a,b,c\n0,0,0\n1,5,5\n2,0,0\n", columns={"time": 1, "x": 2, "y": 3}), 1) == {"0": [5, 5, 0]}


def test_degrees_without_a_fix_and_velocities_that_are_not_heights(read, at):
    movement = read("t,Lat,Lon,velocity_z\n0,0,0,1\n1,45,7,1\n2,45.001,7,1\n")
    # A degree of latitude at 45° is 111,132 m.
    assert (at(movement, 1, 3), movement.skipped) == ({"0": [0, 111.132, 0]}, 1)


def test_ids_saved_as_floats(read):
    assert read("time id x y\n0 1.000e+00 0 0\n0 1.200e+01 5 5\n").ids == ("1", "12")
    assert read("time id x y\n0 1.0 0 0\n0 1.1 5 5\n0 1.10 9 9\n").ids == ("1.0", "1.1", "1.10")


def test_options_settle_what_is_ambiguous(read, at):
    assert at(read("time;x;y\n0;1.250;2\n", decimal="."), 0) == {"0": [1.25, 2, 0]}
    assert at(read("time;x;y\n0;1.250;2\n", decimal=","), 0) == {"0": [1250, 2, 0]}
    assert at(read("id,time,x,y\n1,0,0,0\n2,2,4,0\n", columns={"id": None}), 1) == {"0": [2, 0, 0]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("time;x;y\n0;1.250;2\n", r"line 2: '1.250'.*set decimal"),
        ("time\tx\ty\n0\t1,250\t2\n", "set decimal"),
        ("time;x;y\n0;1,5;2\n1;2.5;2\n", r"line 3: '2.5'.*not a number"),
        ("time,x,y\n0,1,5,2,5\n", "line 2.*5 cells"),
        ("time,x,y,z\n0,1,5,2\n1,2,5", "line 3.*cut short"),
        ("time,x,y\n01/02/2024 23:59:00,0,0\n02/02/2024 00:00:30,0,0\n", "day or the month first"),
        ("time,x,y\n10:15,0,0\n", "time_format"),
        ("time,x,y\n23:59:59,0,0\n00:00:01,0,0\n", "line 3.*midnight"),
        ("time,x,y\n1700000000000,0,0\n", "time_scale"),
        ("time,cab,x,y\n0,a,0,0\n0,b,5,5\n", "two places"),
        ("time,cab,x,y\n0,a,0,0\n2,a,1,1\n1,b,5,5\n", "line 4.*name it as id"),
        ("id,time,x,y\n1,0,0,0\n2,2,4,0\n", "every other id"),
        ("time,id,x,y\n0,a,0,0\n1,,1,1\n", "line 3.*no node"),
        ("time,x,X,y\n0,1,2,3\n", "x could be any"),
        ("when,x,y\n0,1,2\n", "no column for time among 'when'"),
        ("time,x [mi],y\n0,1,2\n", "unit of column"),
        ("time,lat,lon\n0,120,45\n", "not a place on Earth"),
        ("time,x,y\n0,1,2\nTotal,1,2\n", "line 3: 'Total'"),
        ("time,x,y\n", "no row"),
        ("time,x,y\n45356.41666,0,0\n45356.41683,1,1\n", "spreadsheet's days"),
        ('time,x,y,note\n0,1,2,"open\n1,2,3,b\n', "line 2.*quotation"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)

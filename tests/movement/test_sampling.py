"""Selection, window and origin, and sampling against NumPy's interpolation."""

import subprocess
import sys

import numpy as np
import pytest
from pydantic import ValidationError

from netsim.errors import InputError
from netsim.movement import MovementFile

TABLE = "time,id,x,y,z\n100,1,0,0,5\n110,1,10,0,5\n105,2,0,50,0\n120,2,0,80,0\n"


def test_sampling_matches_interpolating_each_node_alone(read):
    rng = np.random.default_rng(0)
    nodes = [(np.sort(rng.uniform(0, 100, k)), rng.uniform(-500, 500, (k, 3))) for k in rng.integers(2, 9, 30)]
    rows = [f"{t},{n},{x},{y},{z}\n" for n, node in enumerate(nodes) for t, (x, y, z) in zip(*node, strict=True)]
    movement = read("time,id,x,y,z\n" + "".join(rng.permutation(rows)), nodes=list(range(30)), start_s=0)
    times_s = np.concatenate([rng.uniform(0, 110, 200), nodes[0][0]])
    positions_m, present = movement.sample(times_s)
    for n, (own_s, own_m) in enumerate(nodes):
        expected_m = np.column_stack([np.interp(times_s, own_s, axis) for axis in own_m.T])
        np.testing.assert_allclose(positions_m[:, n], expected_m, atol=1e-9)
        np.testing.assert_array_equal(present[:, n], (own_s[0] <= times_s) & (times_s <= own_s[-1]))


def test_rounding_in_slot_times_loses_no_slot(read):
    assert read("time,x,y\n0,0,0\n0.3,1,1\n").sample(np.arange(5) * 0.1)[1][:, 0].tolist() == [1, 1, 1, 1, 0]


def test_window_and_origin(read, at):
    movement = read(TABLE, start_s=104, end_s=108, origin_m=[1, 2])
    assert (movement.duration_s, at(movement, 0), at(movement, 4.1)) == (4, {"1": [3, -2, 5]}, {})
    assert at(movement, 4) == {"1": [7, -2, 5], "2": [-1, 54, 0]}
    assert read(TABLE, start_s=111).ids == ("2",)


def test_selections_keep_their_order_and_share_the_clock_and_frame(read, at):
    assert read(TABLE, nodes=[2, 1]).ids == ("2", "1")
    assert not read(TABLE, nodes=2).has_height
    assert at(read(TABLE, heights=False), 0) == {"1": [0, 0, 0]}
    degrees = "time,id,lat,lon\n0,a,45,7\n9,a,45,7\n3,b,45.001,7\n9,b,45.002,7\n"
    assert at(read(degrees, nodes=["b"]), 5)["b"] == at(read(degrees), 5)["b"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nodes": [3]}, "no node '3'; its nodes are '1', '2'"),
        ({"nodes": [1], "start_s": 111}, "'1' does not appear"),
        ({"end_s": 50}, "runs from 100 to 120"),
        ({"origin_deg": [45, 7]}, "origin_m"),
        ({"dimensions": 3}, "applies to the format bonnmotion"),
        ({"format": "gpx"}, "XML"),
    ],
)
def test_options_that_do_not_fit_the_file(read, options, message):
    with pytest.raises(InputError, match=message):
        read(TABLE, **options)


@pytest.mark.parametrize(
    "options",
    [{"start_s": 2, "end_s": 1}, {"nodes": [1, "1"]}, {"origin_deg": [91, 0]}, {"columns": {"x": "a", "lat": "b"}}],
)
def test_contradictory_options(options):
    with pytest.raises(ValidationError):
        MovementFile(path="file", **options)


def test_importing_loads_no_heavy_library():
    code = "import sys, netsim.cli.mobility; print({'pandas', 'gpxpy', 'pyproj', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

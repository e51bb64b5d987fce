"""`netsim raytrace` with Sionna RT itself, which runs only in child processes."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from support import airs

from netsim.raytracing import Settings, child, trace_paths
from netsim.raytracing.buildings import is_indoors, outlines_m

LLVM = os.environ.get(child.VARIABLE) or next(iter(child.llvm_libraries()), None)
needs_sionna = pytest.mark.skipif(not find_spec("mitsuba"), reason="the extra `raytrace` is not installed")
needs_llvm = pytest.mark.skipif(not LLVM, reason=f"there is no LLVM {child.OLDEST_LLVM} or later")

SCENARIO = {
    "time": {"slot_s": 1, "duration_s": 1},
    "spectrum": {"carrier_hz": 3.5e9, "bandwidth_hz": 40e6, "subchannels": 4},
    "stations": {"bs": {"position_m": [-10, -3, 9], "antennas": [2, 2], "normal": [1, 0, 0], "max_power_dbm": 0}},
    "users": {"ue": {"station": "bs", "count": 1, "area_m": {"x": [4, 5], "y": [2, 3]}}},
}
PLACES_M = [[4, 2, 1.5], [4, 3, 1.5], [5, 2, 1.5], [5, 3, 1.5], [4.4, 2.3, 1.5]]  # the last is not a traced point
SIONNA = f"""
import drjit, numpy as np, sionna.rt as rt
drjit.set_thread_count(1)
scene = rt.load_scene(rt.scene.simple_street_canyon)
scene.frequency = 3.5e9
scene.tx_array = rt.PlanarArray(num_rows=2, num_cols=2, pattern="iso", polarization="V")
scene.rx_array = rt.PlanarArray(num_rows=1, num_cols=1, pattern="iso", polarization="V")
scene.add(rt.Transmitter("bs", [-10, -3, 9]))
for index, place in enumerate({PLACES_M}):
    scene.add(rt.Receiver(f"ue{{index}}", place))
paths = rt.PathSolver()(scene, samples_per_src=20_000)
response = paths.cfr([-15e6, -5e6, 5e6, 15e6], normalize_delays=False, out_type="numpy")
np.savez("sionna.npz", response=response[:, 0, 0, :, 0], antennas=scene.tx_array.positions(scene.wavelength).numpy().T)
"""


@needs_sionna
@needs_llvm
def test_the_frequency_response_agrees_with_sionnas_own():
    steps = []
    paths = trace_paths(
        SCENARIO, "simple_street_canyon", "paths.h5", Settings(samples=20_000), progress=lambda *at: steps.append(at)
    )
    assert (steps[0], steps[-1]) == ((0, 4), (4, 4))
    assert paths.outline_corners.tolist() == [5] * 6  # six boxes
    assert paths.interactions.max() > 1
    subprocess.run([sys.executable, "-c", SIONNA], check=True, env=os.environ | {child.VARIABLE: LLVM})
    sionna = np.load("sionna.npz")
    # Ours run along -y, row by row from the bottom.
    theirs = sionna["response"][:, np.lexsort((-sionna["antennas"][:, 1], sionna["antennas"][:, 2]))].swapaxes(1, 2)
    listed = {"users.ue": {"count": None, "area_m": None, "positions_m": PLACES_M}, "channels.file": "paths.h5"}
    ours = airs(SCENARIO, listed)[0].channel.effective()[0, 0]
    error = np.linalg.norm(ours - theirs, axis=(1, 2)) / np.linalg.norm(theirs, axis=(1, 2))
    print(error)
    assert error[:4].max() < 1e-3
    assert error[4] < 0.03


@needs_sionna
@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("import os; print('LLVM ERROR: Cannot select', flush=True); os.abort()", "LLVM ERROR: Cannot select"),
        ("raise ImportError('the LLVM backend is inactive')", "the LLVM backend is inactive"),
    ],
)
def test_a_tracer_that_dies_of_its_llvm_gives_a_message(cli, monkeypatch, script, reason):
    Path("tracer.py").write_text(script)
    Path("mine.yaml").write_text(json.dumps(SCENARIO))
    monkeypatch.setattr(child.sionna_side, "__file__", "tracer.py")
    monkeypatch.setenv(child.VARIABLE, "libLLVM-14.so")
    outcome = cli("raytrace", "mine.yaml", "--scene", "simple_street_canyon")
    assert outcome.status == 2
    assert all(words in outcome.err for words in (reason, "libLLVM-14.so", child.VARIABLE))
    assert not list(Path().glob("*.h5"))


def test_the_newest_llvm_is_found_and_those_that_abort_are_passed_over(monkeypatch):
    for name in ("libLLVM-14.so.1", "libLLVM-15.so", "libLLVM-17.so", "libLLVM.so.19.1"):
        Path(name).touch()
    Path("libLLVM-19.so").symlink_to("libLLVM.so.19.1")
    monkeypatch.setattr(child, "_FOLDERS", ["."])
    assert [Path(path).name for path in child.llvm_libraries()] == ["libLLVM.so.19.1", "libLLVM-17.so"]


def test_walls_are_joined_into_outlines():
    def wall(a, b):
        return [[(*a, 0), (*b, 0), (*b, 8)], [(*a, 0), (*b, 8), (*a, 8)]]

    corners = [(0, 0), (4, 0), (4, 3), (0, 3), (0, 0)]
    house = [triangle for side in range(4) for triangle in wall(*corners[side : side + 2])]
    roof, fence = [[(0, 0, 8), (4, 0, 8), (4, 3, 9.5)]], wall((7, 0), (9, 0)) + wall((9, 0), (9, 5))
    lines_m = outlines_m(np.array(house + roof + fence, float))
    assert sorted(sorted(map(tuple, line_m[:, :2].tolist())) for line_m in lines_m)[1] == [(7, 0), (9, 0), (9, 5)]
    places_m = [(1, 1, 2), (1, 1, 9), (4.05, 1, 2), (8.9, 1, 2)]
    assert [is_indoors(np.array(place_m), lines_m) for place_m in places_m] == [True, False, False, False]

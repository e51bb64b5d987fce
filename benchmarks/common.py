"""Timing on one thread. Import it before NumPy."""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import netsim


def best_s(work: Callable[[], object], repeats: int = 5) -> float:
    """The shortest of several wall times, since other programs can only add to one."""
    times_s = []
    for _ in range(repeats):
        start_s = time.perf_counter()
        work()
        times_s.append(time.perf_counter() - start_s)
    return min(times_s)


def slots_per_s(scenario: Any, controller: str, episodes: int, batch: int, trace: bool, repeats: int = 5) -> float:
    """Of whole `netsim.run` calls, set-up of every episode and of the trace included."""
    network = netsim.Network(netsim.load_scenario(scenario))
    with tempfile.TemporaryDirectory() as folder:
        output = {"output": Path(folder, "run.h5"), "force": True} if trace else {"record": "none"}
        taken_s = best_s(lambda: netsim.run(network, controller, episodes=episodes, batch=batch, **output), repeats)
    return episodes * network.slots / taken_s


def many_cells(cells: int, users: int, subchannels: int, slots: int) -> dict[str, Any]:
    """Square cells of 200 m in rows of ten, with one antenna each and Rayleigh fading on 8 taps."""
    corners_m = {f"cell{index}": (200 * (index % 10), 200 * (index // 10)) for index in range(cells)}
    return {
        "time": {"slot_s": 1, "duration_s": slots},
        "spectrum": {"carrier_hz": 2e9, "bandwidth_hz": 180e3 * subchannels, "subchannels": subchannels},
        "stations": {
            name: {"position_m": [x + 100, y + 100, 25], "max_power_dbm": 30} for name, (x, y) in corners_m.items()
        },
        "users": {
            f"{name}-users": {
                "station": name,
                "count": users // cells,
                "area_m": {"x": [x, x + 200], "y": [y, y + 200]},
                "mobility": {"model": "random-walk"},
            }
            for name, (x, y) in corners_m.items()
        },
        "channels": {"ground_ground": {"path_loss": {"exponent": 3.5}, "fading": "redrawn", "taps": {"count": 8}}},
    }


def in_new_process(scenario: Any, controller: str, repeats: int = 2) -> tuple[float, float]:
    """Slots a second of one traced episode, and the peak memory in MB of a process that does nothing else."""
    script = f"import common; common.report({scenario!r}, {controller!r}, {repeats})"
    done = subprocess.run(
        [sys.executable, "-"], input=script, cwd=Path(__file__).parent, capture_output=True, text=True, check=True
    )
    speed, memory_mb = map(float, done.stdout.split())
    return speed, memory_mb


def report(scenario: Any, controller: str, repeats: int) -> None:
    speed = slots_per_s(scenario, controller, 1, 1, True, repeats)
    status = Path("/proc/self/status")  # getrusage would count the parent's peak too
    peak_kb = (
        status.read_text().split("VmHWM:")[1].split()[0] if status.exists() else resource.getrusage(0).ru_maxrss / 1024
    )
    print(speed, float(peak_kb) / 1024)

"""Timing on one thread. Import it before NumPy."""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import resource
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import netsim

Timer = Callable[[], float]  # does some work once, and gives the seconds that it took


def best_s(*timers: Timer, repeats: int = 10) -> list[float]:
    """Each one's shortest time, since other programs can only add to it. They take turns, to meet the same load."""
    return [min(times_s) for times_s in zip(*([timer() for timer in timers] for _ in range(repeats)), strict=True)]


def timed(work: Callable[[], object]) -> Timer:
    return lambda: timeit.timeit(work, "import gc; gc.collect(); gc.enable()", number=1)


def slot_timer(
    scenario: Any, controller: str, episodes: int, batch: int, trace: bool, with_set_up: bool = False
) -> Timer:
    """Seconds a slot of a whole `netsim.run` call, set-up of every episode and of the trace included.

    `with_set_up` also counts loading the scenario and laying it out.
    """
    network = netsim.Network(netsim.load_scenario(scenario))
    given = scenario if with_set_up else network

    def timer() -> float:
        with tempfile.TemporaryDirectory() as folder:
            output = {"output": Path(folder, "run.h5")} if trace else {"record": "none"}
            taken_s = timed(lambda: netsim.run(given, controller, episodes=episodes, batch=batch, **output))()
        return taken_s / (episodes * network.slots)

    return timer


def step_timer(scenario: Any, episodes: int) -> Timer:
    """Seconds a step of the Gymnasium environment, with the resets, and with random actions drawn in advance."""
    import gymnasium

    env = gymnasium.make("netsim:Network-v0", scenario=scenario)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(env.unwrapped.network.slots)]

    def play() -> None:
        for seed in range(episodes):
            env.reset(seed=seed)
            for action in actions:
                env.step(action)

    return lambda: timed(play)() / (episodes * len(actions))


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


def levelled_cells(cells: int) -> dict[str, Any]:
    """`many_cells` with three power levels, two users a cell and 8 subchannels, for 2 slots."""
    scenario = many_cells(cells, 2 * cells, 8, 2)
    for station in scenario["stations"].values():
        del station["max_power_dbm"]
        station["power_levels_dbm"] = [3, 13, 23]
    return scenario


def in_new_process(scenario: Any, controller: str, repeats: int = 2) -> tuple[float, float]:
    """Slots a second of one traced episode, and the peak memory in MB of a process that does nothing else."""
    script = f"import common; common.report({scenario!r}, {controller!r}, {repeats})"
    done = subprocess.run(
        [sys.executable, "-"], input=script, cwd=Path(__file__).parent, capture_output=True, text=True, check=True
    )
    speed, memory_mb = map(float, done.stdout.split())
    return speed, memory_mb


def report(scenario: Any, controller: str, repeats: int) -> None:
    speed = 1 / best_s(slot_timer(scenario, controller, 1, 1, True), repeats=repeats)[0]
    status = Path("/proc/self/status")  # getrusage would count the parent's peak too
    peak_kb = (
        status.read_text().split("VmHWM:")[1].split()[0] if status.exists() else resource.getrusage(0).ru_maxrss / 1024
    )
    print(speed, float(peak_kb) / 1024)

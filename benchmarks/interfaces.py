"""CPU time of every controller, and of every feature through each interface, on a small and a large input.

    python benchmarks/interfaces.py [WORD]      # only the rows with WORD in their table's or their own name

"a + b" is the set-up and each further slot, in ms, from a run of 2 slots and a longer one. A ratio is to `netsim.run`
without a trace, on the longer one; in a batch, it is for each episode. Commands run in this process, so only `sweep`
pays for imports, in its worker. The environments control everything, with one random action.
"""

from common import best_s  # isort: skip

import contextlib
import io
import json
import os
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import gymnasium
import numpy as np

import netsim
from netsim.cli.app import build_app
from netsim.learning.training import train

SHORT, BATCH = 2, 4
SLOTS = {"small": 102, "large": 22}
COMMANDS = {
    "check": "check {scenario}",
    "run": "run {scenario} -o run.h5 --force",
    "replay --verify": "replay run.h5 --verify",
    "inspect --slot": "inspect run.h5 --slot 1",
    "plot": "plot run.h5 -o plot.pdf --force",
    "view": "view run.h5 -o view.html --force",
    "export": "export run.h5 --table users -o users.csv --force",
    "sweep": "sweep {scenario} --episodes 1 -o sweep --force",
}
Keys = dict[str, Any]


class Weakest(netsim.Metric):
    def slot(self, rows, network):
        return rows["users/rate_bps"]

    def episode(self, mean):
        return mean.min(-1)


class Watcher(netsim.Node):
    logs: ClassVar = {"total_bps": ()}

    def run(self):
        while True:
            rows = yield self.slot_end()
            self.log("total_bps", rows["users/rate_bps"].sum())
            self.send("controllers", "load", rate_bps=rows["users/rate_bps"])


class Redrawn(netsim.Fading):
    def gains(self, links):
        while True:
            yield links.draws.complex_normal(*links.shape)


def features(large: bool) -> dict[str, tuple[str, Keys]]:
    """Each as a shipped scenario, and the keys that change it."""
    n = 8 if large else 1
    uavs, area = range(3 * n), {"x": [0, 1000], "y": [0, 1000]}
    links = {"stations.cell.layout.hex": 7 * n, "users.ue.count": 42 * n}
    cells = links | {"spectrum.subchannels": 12, "stations.cell.antennas": 2, "stations.cell.layers": 1}
    cells |= {"stations.cell.max_power_dbm": 38, "control.controller": "greedy"}
    miso = {"users.ue.count": 6 * n, "stations.bs.antennas": 4 * n, "stations.bs.layers": 2 * n}
    irs = {"uavs.uav.destination_m": None, "users.su.count": 5 * n, "surfaces.irs.elements": [6, 8 * n]}
    fleet = {"users.su.count": 15 * n, "users.su.station": [f"sbs{v + 1}" for v in uavs], "airspace": None}
    for v in uavs:
        fleet[f"uavs.uav{v + 1}"] = {"start_m": [200 * (v % 5), 200 * (v // 5), 100], "airframe": "rotary-wing"}
        fleet[f"stations.sbs{v + 1}"] = {"mount": f"uav{v + 1}", "antennas": 2, "max_power_dbm": 27}
    zones = {f"zone{v}": {"centre_m": [100 + 200 * (v % 5), 100 + 200 * (v // 5)], "radius_m": 40} for v in uavs}
    rivals = {f"stations.jam{i}": {"role": "jammer", "position_m": [90 * i, 50, 9], "max_power_dbm": 9} for i in uavs}
    rivals["users.eve"] = {"role": "listener", "count": 4 * n, "area_m": area}
    wall = {"position_m": [200, 200, 10], "normal": [0, -1, 0], "elements": [6, 8 * n], "mount": None, "offset_m": None}
    sensing = {"users.su.count": 4 * n, "users.pu.count": 6 * n, "spectrum.subchannels": 6 * n}
    own = {"metrics.weakest": f"{__file__}:Weakest", "nodes.watcher": f"{__file__}:Watcher"}
    shape = (SLOTS["large" if large else "small"] * BATCH, 1, 6 * n, 64, 4 * n, 2)
    np.savez(f"arrays{n}.npz", direct=np.random.default_rng(0).standard_normal(shape, "f4").view("c8")[..., 0])
    return {
        "cells": ("hex-power", cells),
        "links": ("hex-power", links),
        "levels": ("crn-crowded", {"spectrum.subchannels": 6 * n, "users.su1.count": 3 * n, "users.pu.count": 3 * n}),
        "beams": ("mu-miso", miso),
        "surface": ("irs-uav", irs),
        "fleet": ("uav-fleet", fleet),
        "own code": ("hex-power", cells | own),
        "sic": ("mu-miso", miso | {"link": {"sic": True, "gap_db": 3, "min_sinr_db": -5}}),
        "handover": ("hex-power", cells | {"users.ue.association": "strongest", "users.ue.handover.hysteresis_db": 1}),
        "local view": ("hex-power", cells | {"control.view": "local"}),
        "delayed view": ("hex-power", cells | {"control.view": "delayed", "control.backhaul.delay_s": 0.02}),
        "sensing": ("sensing", sensing),
        "myopic": ("multichannel", sensing),
        "listeners, jammers": ("hex-power", cells | rivals),
        "airspace": ("uav-fleet", fleet | {"airspace": {"min_separation_m": 50, "no_fly": zones}}),
        "star": ("irs-uav", irs | {"surfaces.irs": wall | {"mode": "star"}}),
        "active": ("irs-uav", irs | {"surfaces.irs.mode": "active"}),
        "correlation": ("mu-miso", miso | {"stations.bs.correlation": "local-scattering"}),
        "correlated surface": ("irs-uav", irs | {"surfaces.irs.correlation": "sinc"}),
        "own fading": ("hex-power", cells | {"channels.ground_ground.fading": f"{__file__}:Redrawn"}),
        "arrays": ("mu-miso", miso | {"channels.ground_ground": None, "channels.file": f"arrays{n}.npz"}),
        "paths": ("canyon", {"users.hidden.count": 5 * n, "surfaces.wall.elements": [12, 12 * n]}),
        "d2d": ("d2d", {"stations.tx.count": 12 * n, "users.pu.count": 8}),
    }


CONTROLLERS = {
    "cells": "greedy random rzf wmmse",
    "links": "fp full-power wmmse local-power",
    "levels": "greedy random optimum gnn gcn-pg mlp-pg cnn-pg",
    "beams": "greedy rzf wmmse",
    "surface": "greedy random guarded,inner=rzf wmmse ao no-irs mpc d3qn-sac",
    "sensing": "overlay",
    "myopic": "myopic",
}
LEARNERS = {"links": "local-power", "levels": "gnn gcn-pg mlp-pg cnn-pg", "surface": "d3qn-sac neural-planner"}


def scenario_file(feature: tuple[str, Keys], slots: int) -> str:
    base, keys = feature
    whole: Keys = {"extends": base, "time": {"duration_s": slots * netsim.load_scenario(base).time.slot_s}}
    for key, value in keys.items():
        *parents, last = key.split(".")
        block = whole
        for parent in parents:
            block = block.setdefault(parent, {})
        block[last] = dict(value) if isinstance(value, dict) else value
    Path(f"slots{slots}.yaml").write_text(json.dumps(whole))
    return f"slots{slots}.yaml"


def cpu_s(work: Callable[[], object], repeats: int = 1) -> float:
    """Its child processes count too."""

    def timer() -> float:
        start_s = time.process_time() + sum(os.times()[2:4])
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            work()
        return time.process_time() + sum(os.times()[2:4]) - start_s

    return best_s(timer, repeats=repeats)[0]


def run(scenario: str, controller: str | None = None, batch: int = 1) -> None:
    netsim.run(scenario, controller, episodes=batch, batch=batch, record="none")


def step_gymnasium(scenario: str, batch: int = 1) -> None:
    make = gymnasium.make if batch == 1 else partial(gymnasium.make_vec, num_envs=batch)
    env = make("netsim:Network-v0", scenario=scenario)
    env.reset(seed=0)
    env.action_space.seed(0)
    action = env.action_space.sample()
    while not np.any(env.step(action)[2]):
        pass


def step_pettingzoo(scenario: str) -> None:
    env = netsim.parallel_env(scenario, agents="cells")
    env.reset(seed=0)
    actions = {name: env.action_space(name).sample() for name in env.agents}
    while env.agents:
        env.step(actions)


def command(line: str, scenario: str) -> None:
    arguments = line.format(scenario=scenario).split()
    if line.startswith("replay") and Path(__file__).name in Path(scenario).read_text():
        arguments += ["--model", __file__]
    build_app(arguments)(arguments, standalone_mode=False)


class Row:
    """Prints one feature at one size. The first cell that it splits sets the base of the ratios."""

    imported: ClassVar[set[str]] = set()

    def __init__(self, name: str, feature: tuple[str, Keys], slots: int) -> None:
        self.short = scenario_file(feature, SHORT)
        slots = slots if cpu_s(partial(run, self.short), 2) < 0.15 else 2 * SHORT  # a slow feature gets fewer
        self.long, self.further, self.base_s = scenario_file(feature, slots), slots - SHORT, 0.0
        print(f"\n| {name} |", end="")

    def split(self, work: Callable[[str], None], batch: int = 1) -> str:
        short_s = cpu_s(partial(work, self.short), 2) / batch  # the first of the two loads the kernels
        long_s = cpu_s(partial(work, self.long), 1 if self.base_s else 2) / batch
        self.base_s = self.base_s or long_s
        slot_s = (long_s - short_s) / self.further
        return f"{1e3 * (short_s - SHORT * slot_s):.0f} + {1e3 * slot_s:.2f} ({long_s / self.base_s:.1f})"

    def whole(self, line: str) -> str:
        taken_s = cpu_s(partial(command, line, self.long), 1 if line in self.imported else 2)
        self.imported.add(line)
        return f"{taken_s / self.base_s:.1f}"

    def show(self, measure: Callable[..., str], *arguments: Any) -> None:
        try:
            print(f" {measure(*arguments)} |", end="", flush=True)
        except netsim.InputError as error:
            print(f" refused: {str(error)[:60]!r} |", end="")


def controller_row(row: Row, controller: str) -> None:
    for batch in (1, BATCH):
        row.show(row.split, partial(run, controller=controller, batch=batch), batch)


def feature_row(row: Row, _: str) -> None:
    for work in (run, step_gymnasium):
        for batch in (1, BATCH):
            row.show(row.split, partial(work, batch=batch), batch)
    row.show(row.split, step_pettingzoo)
    for line in COMMANDS.values():
        row.show(row.whole, line)


def learner_row(row: Row, learner: str) -> None:
    def steps() -> str:
        work = partial(train, row.long, learner, "training", force=True, eval_episodes=0)
        work(steps=1)  # loads the kernels
        first, later = work(steps=1), work(steps=2)
        slot_s = (later.cpu_s - first.cpu_s) / max(later.slots - first.slots, 1)
        ratio = slot_s * (row.further + SHORT) / row.base_s
        return f"{1e3 * first.cpu_s:.0f} | {1e3 * (later.cpu_s - first.cpu_s):.0f} | {1e3 * slot_s:.2f} ({ratio:.1f})"

    row.show(row.split, partial(run, controller=learner))
    row.show(steps)


def main(word: str = "") -> None:
    warnings.simplefilter("ignore")
    sizes = {size: features(size == "large") for size in SLOTS}
    batch = f"batch of {BATCH}"
    interfaces = ["`netsim.run`", batch, "Gymnasium", batch, "PettingZoo", *(f"`{name}`" for name in COMMANDS)]
    for title, rows, columns, fill in (
        ("controllers", CONTROLLERS, interfaces[:2], controller_row),
        ("features", dict.fromkeys(sizes["small"], "-"), interfaces, feature_row),
        ("learners", LEARNERS, ["`netsim.run`", "`train`: first step", "a further step", "a slot"], learner_row),
    ):
        header = f"\n\n| {title} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}"
        for feature, controller, size in ((f, c, s) for f in rows for c in rows[f].split() for s in SLOTS):
            name = f"{controller} on {feature}, {size}".removeprefix("- on ")
            if word in f"{title} {name}":
                print(header, end="")
                header = ""
                fill(Row(name, sizes[size][feature], 7 if rows is LEARNERS else SLOTS[size]), controller)
    print()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        main(*sys.argv[1:])

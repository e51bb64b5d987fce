"""From a scenario and a scene to a file of paths."""

import json
import math
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from netsim.errors import InputError, note, require_whole
from netsim.files import atomic, claim
from netsim.network import Network
from netsim.network.path_files import MIRROR_ONE, UNTRACED, Paths, paths_of, write_paths
from netsim.raytracing.buildings import is_indoors, outlines_m
from netsim.raytracing.child import run_child, sionna_version
from netsim.raytracing.sites import Area, Batch, Plan
from netsim.scenario import load_scenario
from netsim.scenario.channels import Channels
from netsim.scenario.load import Overrides, ScenarioSource

_RAYS_A_BATCH = 10_000_000  # samples times pairs of points: about a second's work
_MOST_PAIRS, _MOST_SENDERS = 200, 20  # with more, Sionna's tables of paths already found grow crowded, or large
_SHAPES = {"gain": (), "delay_s": (), "departure_rad": (2,), "arrival_rad": (2,), "interactions": (), "mirror": (3, 3)}


@dataclass(frozen=True)
class Settings:
    """How finely `trace_paths` traces. They are the options of `netsim raytrace`."""

    spacing_m: float = 1.0  #: of the grids of users and portable stations
    flight_spacing_m: float = 5.0  #: of a UAV's grid
    flight_area_m: Area | None = None  #: x0, x1, y0, y1: where UAVs may fly
    samples: int = 100_000  #: rays from each sender
    depth: int = 3  #: the most interactions on a path
    refraction: bool = True  #: whether paths pass through walls
    diffraction: bool = False  #: whether paths bend round edges

    def __post_init__(self) -> None:
        require_whole("samples", self.samples, 1, 10**8)
        require_whole("depth", self.depth, 0, 20)
        for name, spacing_m in (("spacing", self.spacing_m), ("flight spacing", self.flight_spacing_m)):
            if not 0.01 <= spacing_m <= 1e4:
                raise InputError(f"the {name} must be from 0.01 to 10,000 m, not {spacing_m}")
        area_m = self.flight_area_m
        if area_m and not (all(map(math.isfinite, area_m)) and area_m[0] <= area_m[1] and area_m[2] <= area_m[3]):
            raise InputError("the flight area is the lowest x, the highest x, the lowest y and the highest y")

    def __str__(self) -> str:
        kinds = ["reflection", *["refraction"] * self.refraction, *["diffraction"] * self.diffraction]
        return f"{self.samples:,} samples, depth {self.depth}, {' and '.join(kinds)}"


def trace_paths(
    scenario: ScenarioSource,
    scene: str | Path,
    output: str | Path,
    settings: Settings | None = None,
    *,
    overrides: Overrides = (),
    force: bool = False,
    progress: Callable[[float, float], None] | None = None,
) -> Paths:
    """Trace a scenario's links in a Sionna RT scene, and write the paths to `output`, for `channels.file`.

    `scene` is one of Sionna's by name, or an XML file. `progress` is told the pairs of points done, and in all.
    """
    settings, loaded = settings or Settings(), load_scenario(scenario, overrides)
    network = Network(loaded.model_copy(update={"channels": Channels()}))
    plan = Plan(network, settings.spacing_m, settings.flight_spacing_m, settings.flight_area_m)
    method = f"{Path(scene).name} in Sionna RT {sionna_version()}; {settings}"
    path = claim(output, force, [*network.scenario.files, scene])
    batches = list(plan.batches(min(_MOST_PAIRS, max(1, _RAYS_A_BATCH // settings.samples)), _MOST_SENDERS))
    pairs = np.cumsum([batch.cells.size for batch in batches]).tolist()
    report = progress or (lambda done, total: None)
    report(0, pairs[-1])
    with atomic(path) as temporary, tempfile.TemporaryDirectory(prefix="netsim-") as name:
        temporary.touch()  # a folder that cannot be written must show now, not after hours
        folder, carrier_hz = Path(name), loaded.spectrum.carrier_hz
        job = asdict(settings) | {"scene": str(scene), "carrier_hz": carrier_hz, "batches": len(batches)}
        (folder / "job.json").write_text(json.dumps(job))
        points = {f"senders{index}": batch.senders_m for index, batch in enumerate(batches)}
        points |= {f"receivers{index}": batch.receivers_m for index, batch in enumerate(batches)}
        np.savez(folder / "points.npz", allow_pickle=False, **points)
        run_child(folder, str(scene), len(batches), lambda batch: report(pairs[batch], pairs[-1]))
        lines_m = [line_m for one in _arrays_in(folder / "triangles.npz").values() for line_m in outlines_m(one)]
        paths = gathered(plan, batches, lambda index: _arrays_in(folder / f"{index}.npz"), lines_m, carrier_hz, method)
        write_paths(paths, temporary)
    for node in plan.nodes:
        if node.kind == "point" and node.block != "users" and is_indoors(node.points_m[0], lines_m):
            note(f"{node.name} is inside a building's outline; one on a wall must stand a few centimetres before it")
    return paths


def _arrays_in(path: Path) -> dict[str, np.ndarray]:
    with np.load(path) as arrays:
        return dict(arrays)


def gathered(
    plan: Plan,
    batches: list[Batch],
    found_in: Callable[[int], dict[str, np.ndarray]],
    lines_m: list[np.ndarray],
    carrier_hz: float,
    method: str,
) -> Paths:
    """The paths of every batch, cell after cell."""
    count, cells = np.full(plan.cells, UNTRACED), [np.zeros(0, int)]
    pieces = {name: [np.zeros((0, *shape), np.float32)] for name, shape in _SHAPES.items()}
    for index, batch in enumerate(batches):
        count[batch.cells] = 0
        if found := found_in(index):
            cells.append(batch.cells[found["receiver"], found["sender"]])
            for name, arrays in pieces.items():
                arrays.append(np.rint(found[name] * MIRROR_ONE) if name == "mirror" else found[name])
    cell = np.concatenate(cells)
    order = cell.argsort(kind="stable")
    return paths_of(
        carrier_hz=carrier_hz,
        method=method.encode(),
        name=[name.encode() for name in plan.site_of],
        site_of_name=list(plan.site_of.values()),
        origin_m=[site.origin_m for site in plan.sites],
        step_m=[site.step_m for site in plan.sites],
        points=[site.points for site in plan.sites],
        link_sites=list(plan.links),
        in_cell=count + np.bincount(cell, minlength=plan.cells),
        outline_m=np.concatenate([np.zeros((0, 3)), *lines_m]),
        outline_corners=[len(line_m) for line_m in lines_m],
        **{name: np.concatenate(arrays)[order] for name, arrays in pieces.items()},
    )

"""`netsim view`: one episode as a page that needs nothing else."""

import base64
import hashlib
import json
import math
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from netsim.errors import InputError
from netsim.files import atomic, claim, numbered, writing
from netsim.report.outlines import areas, buildings_m, outlines_m
from netsim.report.tables import marks, remarked, unit_text
from netsim.report.viewer_arrays import MOST_ENTRIES, TOLERANCE_DB, packed, slot_rows
from netsim.report.viewer_messages import MESSAGE_BYTES, message_kinds
from netsim.scenario.airspace import Airspace
from netsim.scenario.nodes import Station
from netsim.scenario.surfaces import Surface
from netsim.trace import Trace
from netsim.trace.completion import completed
from netsim.trace.derived import entry_names, limits_db, station_roles, user_roles
from netsim.trace.selection import ALL, Selection, select

MAX_DATA_BYTES = 2**27  # once unpacked in the browser
# The scripts become one module, so each may use at once what those before it define.
_SCRIPTS = (
    "data drawing pointer camera labels ground map sensing spectrum surfaces tables users messages timeline player"
)
_USUAL_KINDS = 5  # slot events, reports and the three commands


def write_page(
    trace: str | Path, output: str | Path | None = None, *, episode: int = 0, slots: slice = ALL, force: bool = False
) -> Path:
    """Write one episode as an HTML page that works offline, and give its path.

    Without `output`, the page is a numbered file in the working folder.
    """
    if output and Path(output).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{output}: a page's name ends in .html")
    path = claim(output, force, [trace]) if output else None
    with Trace(trace) as opened:
        part = select(opened, episode, slots)
        layers = _layers_shown(part)
        _check_size(part, max(layers))
        data = _facts(part, layers) | {"arrays": packed(part, max(layers))}
    assets = files("netsim.report")
    script = "\n".join((assets / f"viewer-{name}.js").read_text("utf-8") for name in _SCRIPTS.split())
    page = Template((assets / "viewer.html").read_text("utf-8")).substitute(
        style=(assets / "viewer.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=json.dumps(data, allow_nan=False).replace("<", "\\u003c"),  # so that no name can end the element
    )
    path = path or numbered(".", Path(trace).stem, ".html")
    with writing(path), atomic(path) as temporary:
        temporary.write_bytes(page.encode())
    return path


def _check_size(part: Selection, layers: int) -> None:
    most_messages = 1 + sum(part.trace.sizes.get(axis, 0) for axis in "UVRS")
    if len(part.trace.kinds) > _USUAL_KINDS:  # plug-ins may send any number, and the backhaul repeats the rest
        sent = sum(len(block["kind"]) for block in part.messages())
        most_messages = max(most_messages, math.ceil(sent / len(part.slots)))
    slot_bytes = sum(row.nbytes for row in slot_rows(part.thinned(1), layers).values()) + MESSAGE_BYTES * most_messages
    if slot_bytes * len(part.slots) > MAX_DATA_BYTES:
        first, fitting = part.slots.start, MAX_DATA_BYTES // slot_bytes
        raise InputError(
            f"a page holds {MAX_DATA_BYTES / 2**20:g} MiB of data, which is {fitting:,} slots of this network, "
            f"not {len(part.slots):,}; choose some, as in --slots {first}:{first + fitting}"
        )


def _facts(part: Selection, layers: list[int]) -> dict[str, Any]:
    trace, scenario, episode = part.trace, part.trace.scenario, part.episodes.start
    uavs, airspace = list(scenario.uavs), scenario.airspace or Airspace()

    def placed(name: str, node: Station | Surface) -> dict[str, Any]:
        return {"name": name, "place": node.position_m, "uav": uavs.index(node.mount) if node.mount else -1}

    sides = trace.read("surfaces/sides").tolist() if "surfaces/sides" in trace else [1] * len(scenario.surfaces)
    return {
        "scenario": scenario.name,
        "controller": remarked(str(trace.attrs["controller"]), *marks(trace.attrs | {"oracle": 0})),
        "oracle": bool(trace.attrs["oracle"]),
        "seed": str(trace.attrs["seed"]),  # it may be too long for a JavaScript number
        "episode": episode,
        "finished": bool(part.finished[episode]),
        "failed": bool(completed(trace)[episode] == 0),
        "done": int(part.done[episode]),
        "planned": trace.sizes["T"],
        "first": part.slots.start,
        "slots": len(part.slots),
        "slotSeconds": scenario.time.slot_s,
        "subchannels": trace.sizes["D"],
        "toleranceDb": TOLERANCE_DB,
        "stations": [
            placed(name, node) | {"role": role, "portable": node.portable, "layers": shown}
            for (name, node), role, shown in zip(
                scenario.each_station().items(), station_roles(trace), layers, strict=True
            )
        ],
        "surfaces": [
            placed(name, node) | {"grid": node.grid, "sides": count}
            for (name, node), count in zip(scenario.surfaces.items(), sides, strict=True)
        ],
        "uavs": [{"name": name, "destination": uav.destination_m} for name, uav in scenario.uavs.items()],
        "users": [
            {
                "name": name,
                "role": role,
                "station": int(station),
                "limits": [x if math.isfinite(x) else None for x in limit],
            }
            for name, role, station, *limit in zip(
                trace.names("users"), user_roles(trace), trace.read("users/station"), *limits_db(trace), strict=True
            )
        ],
        "wrapPeriod": [scenario.wrap_period_m.real, scenario.wrap_period_m.imag],
        "areas": areas(scenario),
        "outlines": [line_m.round(3).tolist() for line_m in outlines_m(scenario)],
        "buildings": [line_m.round(2).tolist() for line_m in buildings_m(trace)],
        "zones": [{"name": name, "centre": z.centre_m, "radius": z.radius_m} for name, z in airspace.no_fly.items()],
        "separation": airspace.min_separation_m,
        "kinds": message_kinds(trace),
        "values": [_described(part, name) for name in trace.own_datasets],
    }


def _layers_shown(part: Selection) -> list[int]:
    """For each station. One with a layer for every user shows them up to the last that is ever used."""
    layers = [station.layers for station in part.trace.scenario.each_station().values()]
    most = np.ones(len(layers), int)
    for block in part.blocks("radio/schedule") if "all" in layers else ():
        used = (block.read("radio/schedule", 0) >= 0).any((0, 2))
        most = np.maximum(most, (used * np.arange(used.shape[-1]) + 1).max(-1))
    return [int(last) if count == "all" else count for count, last in zip(layers, most, strict=True)]


def _described(part: Selection, name: str) -> dict[str, Any]:
    shape, unit = part.shape(name)[2:], unit_text(part.trace.datasets[name].units)
    return {"name": name, "entries": entry_names(name, shape, MOST_ENTRIES), "size": math.prod(shape), "unit": unit}

"""`netsim view`: one episode as a page that needs nothing else."""

import base64
import hashlib
import json
import math
import zlib
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from netsim.errors import InputError
from netsim.files import atomic, claim, numbered
from netsim.physics.signal import TOLERANCE
from netsim.physics.units import to_db, w_to_dbm
from netsim.report.outlines import areas, buildings_m, outlines_m
from netsim.report.output import writing
from netsim.report.tables import unit_text
from netsim.scenario.airspace import Airspace
from netsim.scenario.nodes import Station
from netsim.scenario.surfaces import Surface
from netsim.trace import Trace
from netsim.trace.completion import completed
from netsim.trace.derived import (
    entry_names,
    message_parties,
    sensing_outcomes,
    slot_rates,
    station_roles,
    switched_on,
    transmissions,
    user_roles,
    user_shares,
)
from netsim.trace.selection import ALL, Selection, select

MAX_DATA_BYTES = 2**27  # once unpacked in the browser
_SCRIPTS = ("viewer-data.js", "viewer-map.js", "viewer-radio.js", "viewer-tables.js", "viewer-player.js")
_MESSAGE_BYTES = 13
_USUAL_KINDS = 5  # slot events, reports and the three commands
_MOST_ENTRIES = 32  # shown of one log or metric
_FREE, _JAMMED = -1, -2  # in place of a subchannel's holder
_TOLERANCE_DB = 10 * math.log10(1 + TOLERANCE)


def write_page(
    trace: str | Path, output: str | Path | None = None, *, episode: int = 0, slots: slice = ALL, force: bool = False
) -> Path:
    """Without `output`, the page is a numbered file in the working folder."""
    if output and Path(output).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{output}: a page's name ends in .html")
    path = claim(output, force, [trace]) if output else None
    with Trace(trace) as opened:
        part = select(opened, episode, slots)
        _check_size(part)
        data = _facts(part) | {"arrays": _packed(part)}
    assets = files("netsim.report")
    script = "\n".join((assets / name).read_text("utf-8") for name in _SCRIPTS)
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


def _check_size(part: Selection) -> None:
    most_messages = 1 + sum(part.trace.sizes.get(axis, 0) for axis in "UVRS")
    if len(part.trace.kinds) > _USUAL_KINDS:  # plug-ins may send any number, and the backhaul repeats the rest
        sent = sum(len(block["kind"]) for block in part.messages())
        most_messages = max(most_messages, math.ceil(sent / len(part.slots)))
    slot_bytes = sum(row.nbytes for row in _rows(part.thinned(1)).values()) + _MESSAGE_BYTES * most_messages
    if slot_bytes * len(part.slots) > MAX_DATA_BYTES:
        first, fitting = part.slots.start, MAX_DATA_BYTES // slot_bytes
        raise InputError(
            f"a page holds {MAX_DATA_BYTES / 2**20:g} MiB of data, which is {fitting:,} slots of this network, "
            f"not {len(part.slots):,}; choose some, as in --slots {first}:{first + fitting}"
        )


def _facts(part: Selection) -> dict[str, Any]:
    trace, scenario, episode = part.trace, part.trace.scenario, part.episodes.start
    uavs, airspace = list(scenario.uavs), scenario.airspace or Airspace()

    def placed(name: str, node: Station | Surface) -> dict[str, Any]:
        return {"name": name, "place": node.position_m, "uav": uavs.index(node.mount) if node.mount else -1}

    sides = trace.read("surfaces/sides").tolist() if "surfaces/sides" in trace else [1] * len(scenario.surfaces)
    with np.errstate(divide="ignore"):
        limits = w_to_dbm(trace.read("users/max_interference_w")), to_db(trace.read("users/min_sinr"))
    return {
        "scenario": scenario.name,
        "controller": str(trace.attrs["controller"]) + " (untrained)" * trace.untrained,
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
        "toleranceDb": _TOLERANCE_DB,
        "stations": [
            placed(name, node)
            | {"role": role, "portable": node.portable, "layers": used if node.layers == "all" else node.layers}
            for (name, node), role, used in zip(
                scenario.each_station().items(), station_roles(trace), _layers_used(part), strict=True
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
                trace.names("users"), user_roles(trace), trace.read("users/station"), *limits, strict=True
            )
        ],
        "areas": areas(scenario),
        "outlines": [line_m.round(3).tolist() for line_m in outlines_m(scenario)],
        "buildings": [line_m.round(2).tolist() for line_m in buildings_m(trace)],
        "zones": [{"name": name, "centre": z.centre_m, "radius": z.radius_m} for name, z in airspace.no_fly.items()],
        "separation": airspace.min_separation_m,
        "kinds": [kind.name for kind in trace.kinds],
        "parties": message_parties(trace),
        "values": [_described(part, name) for name in trace.own_datasets],
    }


def _layers_used(part: Selection) -> list[int]:
    """For each station, up to the last that ever has a user."""
    used = (part.read("radio/schedule", 0) >= 0).any((0, 2))
    return (used * np.arange(used.shape[-1]) + 1).max(-1).tolist()


def _described(part: Selection, name: str) -> dict[str, Any]:
    shape, unit = part.shape(name)[2:], unit_text(part.trace.datasets[name].units)
    return {"name": name, "entries": entry_names(name, shape, _MOST_ENTRIES), "size": math.prod(shape), "unit": unit}


def _rows(block: Selection) -> dict[str, np.ndarray]:
    """The page's arrays for some slots, each [slot, ...]."""

    def read(name: str) -> np.ndarray:
        return block.read(name, 0)

    trace, (where, sent) = block.trace, transmissions(block)
    holder = np.full(block.shape("radio/schedule"), _FREE, "<i2")
    power, beyond = np.zeros(holder.shape, "<i2"), np.zeros(holder.shape, "u1")
    holder[where] = np.where(sent["user"] < 0, _JAMMED, sent["user"])
    power[where] = np.rint(10 * w_to_dbm(sent["power_w"]))  # in tenths of a dB
    beyond[where] = sent["margin_db"] < -_TOLERANCE_DB
    rows = {
        "holder": holder[0],
        "power": power[0],
        "beyond": beyond[0],
        "place": np.where(read("users/present")[..., None], read("users/position_m")[..., :2], np.nan),
        "active": read("users/active"),
        "rate": read("users/rate_bps"),
        "margin": user_shares(block)["margin_db"][0],
    }
    if any(station.portable for station in trace.scenario.stations.values()):
        rows["stationPlace"] = read("stations/position_m")[..., :2]
    if "primary/violations" in trace:
        rows["violations"] = np.stack([read("primary/violations"), read("primary/transmissions")], -1).astype("<i4")
    if "users/handover" in trace:
        rows |= {name: read(f"users/{name}") for name in ("serving", "handover", "interrupted")}
    if "stations/on" in trace:
        rows["userOn"], rows["stationOn"] = (switched_on(block, kind)[0].astype("u1") for kind in ("users", "stations"))
    if "users/secrecy_bps" in trace:
        rows["secrecy"] = slot_rates(block)["secrecy_rate_bps"][0]
    if "sensing/result" in trace:  # 0 where nothing was sensed
        rows["sensing"] = (sensing_outcomes(block)[0] + 1).astype("u1")
    if "traffic/queue_bits" in trace:
        rows["queue"] = read("traffic/queue_bits")
    if "uavs/name" in trace:
        flight = read("uavs/position_m"), read("uavs/velocity_mps"), read("uavs/power_w")[..., None]
        rows["flight"] = np.concatenate(flight, -1)
    breaches = {"noFly": "airspace/no_fly_s", "tooClose": "airspace/too_close_s"}
    rows |= {key: read(name).reshape(len(block.slots), -1) for key, name in breaches.items() if name in trace}
    if "surfaces/name" in trace:
        coefficients = read("surfaces/coefficients")
        rows["phase"] = (np.rint(np.angle(coefficients) * 128 / np.pi) % 256).astype("u1")
        if "users/amplifier_noise_w" in trace:  # a byte holds each amplitude as a share of its surface's highest
            rows["boost"] = np.abs(coefficients).max(-1).clip(min=1)
            coefficients = coefficients / rows["boost"][..., None]
        rows["amplitude"] = np.rint(255 * np.abs(coefficients).clip(max=1)).astype("u1")
    rows = {name: values.astype("<f4") if values.dtype.kind == "f" else values for name, values in rows.items()}
    # A user's values stay double, since they may be of any size.
    return rows | {
        name: read(name).reshape(len(block.slots), -1)[:, :_MOST_ENTRIES].copy() for name in trace.own_datasets
    }


def _messages(part: Selection) -> Iterator[dict[str, np.ndarray]]:
    """An episode's messages are stored in the order of its slots, so a count a slot finds them."""
    counts, slot_ns = np.zeros(len(part.slots), "<i4"), part.trace.scenario.time.slot_ns
    for block in part.messages():
        np.add.at(counts, block["slot"] - part.slots.start, 1)
        delay_ns = np.where(block["arrived_ns"] < 0, np.nan, block["arrived_ns"] - block["sent_ns"])
        yield {
            "kind": block["kind"],
            "sender": block["sender"].astype("<i2"),
            "receiver": block["receiver"].astype("<i2"),
            "sent": ((block["sent_ns"] - block["slot"].astype(np.int64) * slot_ns) / 1e9).astype("<f4"),
            "delay": (delay_ns / 1e9).astype("<f4"),
        }
    yield {"messageCount": counts}


def _packed(part: Selection) -> dict[str, dict[str, Any]]:
    pieces: dict[str, list[np.ndarray]] = {}
    for rows in (*map(_rows, part.blocks()), *_messages(part)):
        for name, values in rows.items():
            pieces.setdefault(name, []).append(values)
    arrays = {}
    for name in list(pieces):
        values = np.concatenate(pieces.pop(name))
        # All first bytes, then all second bytes: slowly changing numbers compress far better so.
        planes = values.reshape(-1).view("u1").reshape(-1, values.itemsize).T.tobytes()
        content = base64.b64encode(zlib.compress(planes, 3)).decode()
        arrays[name] = {"type": values.dtype.name, "shape": values.shape, "bytes": content}
    return arrays

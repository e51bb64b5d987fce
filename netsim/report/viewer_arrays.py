"""The viewer's arrays, with a row a slot, and their packing into the page."""

import base64
import math
import zlib
from typing import Any

import numpy as np

from netsim.physics.signal import TOLERANCE
from netsim.physics.units import w_to_dbm
from netsim.report.viewer_messages import message_rows
from netsim.trace.derived import (
    sensing_outcomes,
    slot_rates,
    switched_on,
    transmissions,
    user_shares,
)
from netsim.trace.selection import Selection

MOST_ENTRIES = 32  # shown of one log or metric
_FREE, _JAMMED = -1, -2  # in place of a subchannel's holder
TOLERANCE_DB = 10 * math.log10(1 + TOLERANCE)


def slot_rows(block: Selection, layers: int) -> dict[str, np.ndarray]:
    """The page's arrays for some slots, each [slot, ...]. Only so many layers of a subchannel are kept."""

    def read(name: str) -> np.ndarray:
        return block.read(name, 0)

    trace, (where, sent) = block.trace, transmissions(block)
    holder = np.full(block.shape("radio/schedule"), _FREE, "<i2")
    power, beyond = np.zeros(holder.shape, "<i2"), np.zeros(holder.shape, "u1")
    holder[where] = np.where(sent["user"] < 0, _JAMMED, sent["user"])
    power[where] = np.rint(10 * w_to_dbm(sent["power_w"]))  # in tenths of a dB
    beyond[where] = sent["margin_db"] < -TOLERANCE_DB
    rows = {
        "holder": holder[0, ..., :layers].copy(),
        "power": power[0, ..., :layers].copy(),
        "beyond": beyond[0, ..., :layers].copy(),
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
        name: read(name).reshape(len(block.slots), -1)[:, :MOST_ENTRIES].copy() for name in trace.own_datasets
    }


def packed(part: Selection, layers: int) -> dict[str, dict[str, Any]]:
    pieces: dict[str, list[np.ndarray]] = {}
    for rows in (*(slot_rows(block, layers) for block in part.blocks()), *message_rows(part)):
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

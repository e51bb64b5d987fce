"""A trace as tidy tables, in SI units, a block at a time."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from netsim.errors import InputError
from netsim.trace.derived import message_parties, primary_users, transmissions, user_shares
from netsim.trace.selection import Selection

Columns = dict[str, Any]
_SLOT_COLUMNS = {
    "pu_transmissions": "primary/transmissions",
    "pu_violations": "primary/violations",
    "cuts": "control/cuts",
    "decision_time_s": "control/decision_time_s",
}


def frames(part: Selection, table: str) -> Iterator[pd.DataFrame]:
    """At least one frame, so that an empty table still has its columns."""
    by_slot: dict[str, Callable[[Selection], Columns]] = {
        "slots": _slots,
        "users": _users,
        "uavs": _uavs,
        "transmissions": _transmissions,
    }
    whole = {"messages": _messages, "episodes": _episodes}
    if table not in by_slot | whole:
        raise InputError(f"there is no table {table!r}; choose from {', '.join(by_slot | whole)}")
    if table == "uavs":
        part.trace.matching("uavs")
    return map(pd.DataFrame, whole[table](part) if table in whole else map(by_slot[table], part.blocks()))


def _when(part: Selection, episode: np.ndarray, slot: np.ndarray) -> Columns:
    return {"episode": episode + part.episodes.start, "slot": slot + part.slots.start, "time_s": part.time_s[slot]}


def _named(names: Any, index: np.ndarray) -> pd.Categorical:
    codes, unique = pd.factorize(np.array(names, object))
    return pd.Categorical.from_codes(codes[index], unique)


def _whose(part: Selection, user: np.ndarray) -> Columns:
    trace = part.trace
    return {
        "user": _named(trace.names("users"), user),
        "station": _named(trace.names("stations"), trace.read("users/station")[user]),
        "role": _named(["secondary", "primary"], primary_users(trace)[user].astype(int)),
    }


def _components(part: Selection, name: str, pattern: str) -> Columns:
    return dict(zip(map(pattern.format, "xyz"), np.moveaxis(part.read(name), -1, 0), strict=True))


def _slots(part: Selection) -> Columns:
    trace, primary, rate_bps = part.trace, primary_users(part.trace), part.read("users/rate_bps")
    columns = {"sum_rate_bps": rate_bps[..., ~primary].sum(-1)}
    if primary.any():
        columns["primary_rate_bps"] = rate_bps[..., primary].sum(-1)
        columns["pu_margin_db"] = np.fmin.reduce(user_shares(part)["margin_db"][..., primary], -1)
    if "traffic/delivered_bits" in trace:
        columns["throughput_bps"] = part.read("traffic/delivered_bits")[..., ~primary].sum(-1) / trace.attrs["slot_s"]
    if "uavs/power_w" in trace:
        columns["propulsion_w"] = part.read("uavs/power_w").sum(-1)
    columns |= {column: part.read(name) for column, name in _SLOT_COLUMNS.items() if name in trace}
    where = np.nonzero(part.recorded)
    return _when(part, *where) | {name: values[where] for name, values in columns.items()}


def _users(part: Selection) -> Columns:
    """A user has no row while it is absent."""
    columns = _components(part, "users/position_m", "{}_m")
    columns |= {"active": part.read("users/active") > 0, "rate_bps": part.read("users/rate_bps")} | user_shares(part)
    columns |= {name.partition("/")[2]: part.read(name) for name in part.trace.datasets if name.startswith("traffic/")}
    where = episode, slot, user = np.nonzero(part.read("users/present"))
    return _when(part, episode, slot) | _whose(part, user) | {name: values[where] for name, values in columns.items()}


def _uavs(part: Selection) -> Columns:
    columns = _components(part, "uavs/position_m", "{}_m") | _components(part, "uavs/velocity_mps", "v{}_mps")
    columns |= _components(part, "uavs/acceleration_mps2", "a{}_mps2") | {"power_w": part.read("uavs/power_w")}
    where = episode, slot, uav = np.nonzero(np.broadcast_to(part.recorded[..., None], part.shape("uavs/power_w")))
    labels = _when(part, episode, slot) | {"uav": _named(part.trace.names("uavs"), uav)}
    return labels | {name: values[where] for name, values in columns.items()}


def _transmissions(part: Selection) -> Columns:
    (episode, slot, _, subchannel, layer), sent = transmissions(part)
    labels = _when(part, episode, slot) | _whose(part, sent.pop("user")) | {"subchannel": subchannel, "layer": layer}
    return labels | sent


def _messages(part: Selection) -> Iterator[Columns]:
    parties = message_parties(part.trace)
    for block in part.messages():
        kind, lost = block["kind"], block["arrived_ns"] < 0
        columns = {
            "episode": block["episode"],
            "slot": block["slot"],
            "kind": _named([one.name for one in part.trace.kinds], kind),
        }
        for end, lists in zip(("sender", "receiver"), zip(*parties, strict=True), strict=True):
            firsts = np.cumsum([0, *map(len, lists)])
            columns[end] = _named([name for names in lists for name in names], firsts[kind] + block[end].clip(0))
        yield columns | {
            "sent_s": block["sent_ns"] / 1e9,
            "arrived_s": np.where(lost, np.nan, block["arrived_ns"] / 1e9),
            "delay_s": np.where(lost, np.nan, (block["arrived_ns"] - block["sent_ns"]) / 1e9),
            "lost": lost,
        }


def _episodes(part: Selection) -> Iterator[Columns]:
    episode = np.arange(part.episodes.start, part.episodes.stop)
    figures = {name.partition("/")[2]: part.read(name) for name in part.trace.matching("summary")}
    yield {"episode": episode, "slots": part.done[episode], "finished": part.finished[episode]} | figures

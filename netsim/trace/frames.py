"""A trace as tidy tables, in SI units, a block at a time."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from netsim.errors import InputError
from netsim.physics.arrays import abs2
from netsim.trace.derived import (
    entry_names,
    message_parties,
    overheard_sinr,
    primary_users,
    serving_stations,
    slot_rates,
    station_roles,
    switched_on,
    transmissions,
    user_roles,
    user_shares,
)
from netsim.trace.selection import Selection

Columns = dict[str, Any]
MAX_ENTRIES = 64  # of a log or a metric's value, for it to be spread over columns of the slots table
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
        "stations": _stations,
        "uavs": _uavs,
        "transmissions": _transmissions,
        "sensing": _sensing,
    }
    by_slot |= {name: partial(_entries, name=name) for name in part.trace.own_datasets}
    whole = {"messages": _messages, "episodes": _episodes, "figures": _figures}
    if table not in by_slot | whole:
        raise InputError(f"there is no table {table!r}; choose from {', '.join(by_slot | whole)}")
    for name, needs in (("uavs", "with UAVs"), ("sensing", "whose users have `sensing`")):
        if table == name and not part.trace.units(name):
            raise InputError(f"the table {name} needs a trace {needs}, and {part.trace.path} is not one")
    return map(pd.DataFrame, whole[table](part) if table in whole else map(by_slot[table], part.blocks()))


def _when(part: Selection, episode: np.ndarray, slot: np.ndarray) -> Columns:
    return {"episode": episode + part.episodes.start, "slot": slot + part.slots.start, "time_s": part.time_s[slot]}


def _named(names: Any, index: np.ndarray) -> pd.Categorical:
    """The index -1 gives a missing value."""
    codes, unique = pd.factorize(np.array(names, object))
    return pd.Categorical.from_codes(np.append(codes, -1)[index], unique)


def _whose(part: Selection, user: np.ndarray, station: np.ndarray) -> Columns:
    """A listener has no station, and a jammer's beam no user."""
    trace = part.trace
    roles = [*station_roles(trace), *{"listener"}.intersection(user_roles(trace))]
    return {
        "user": _named(trace.names("users"), user),
        "station": _named(trace.names("stations"), station),
        "role": _named(roles, np.where(station < 0, len(roles) - 1, station)),
    }


def _components(part: Selection, name: str, pattern: str) -> Columns:
    return dict(zip(map(pattern.format, "xyz"), np.moveaxis(part.read(name), -1, 0), strict=True))


def _slots(part: Selection) -> Columns:
    trace, primary, columns = part.trace, primary_users(part.trace), slot_rates(part)
    if primary.any():
        columns["pu_margin_db"] = np.fmin.reduce(user_shares(part)["margin_db"][..., primary], -1)
    if "traffic/delivered_bits" in trace:
        delivered_bits = part.read("traffic/delivered_bits")[..., user_roles(trace) == "secondary"]
        columns["throughput_bps"] = delivered_bits.sum(-1) / trace.attrs["slot_s"]
    if "uavs/power_w" in trace:
        columns["propulsion_w"] = part.read("uavs/power_w").sum(-1)
    columns |= {column: part.read(name) for column, name in _SLOT_COLUMNS.items() if name in trace}
    for name in trace.own_datasets:
        episodes, slots, *shape = part.shape(name)
        if math.prod(shape) <= MAX_ENTRIES:
            entries = np.moveaxis(part.read(name).reshape(episodes, slots, math.prod(shape)), -1, 0)
            columns |= dict(zip(entry_names(name, tuple(shape)), entries, strict=True))
    where = np.nonzero(part.recorded)
    return _when(part, *where) | {name: values[where] for name, values in columns.items()}


def _entries(part: Selection, name: str) -> Columns:
    """A log or a metric's slot values, of any shape. What is NaN, as when nothing was logged, has no row."""
    values = part.read(name)
    where = episode, slot, *index = np.nonzero(~np.isnan(values))
    columns = _when(part, episode, slot) | {f"axis{axis}": places for axis, places in enumerate(index)}
    return columns | {"value": values[where], "units": _named([part.trace.datasets[name].units], 0 * slot)}


def _users(part: Selection) -> Columns:
    """A user has no row while it is absent."""
    columns = _components(part, "users/position_m", "{}_m")
    columns |= {"active": part.read("users/active") > 0, "rate_bps": part.read("users/rate_bps")} | user_shares(part)
    columns |= {name.partition("/")[2]: part.read(name) for name in part.trace.datasets if name.startswith("traffic/")}
    if "users/secrecy_bps" in part.trace:
        columns["secrecy_bps"] = part.read("users/secrecy_bps")
    if (overheard := overheard_sinr(part)) is not None:
        columns["overheard_sinr"] = overheard
    if "users/on" in part.trace:
        columns["on"] = switched_on(part, "users")
    if "users/handover" in part.trace:
        columns |= {name: part.read(f"users/{name}") > 0 for name in ("handover", "interrupted")}
    where = episode, slot, user = np.nonzero(part.read("users/present"))
    labels = _when(part, episode, slot) | _whose(part, user, serving_stations(part)[where])
    return labels | {name: values[where] for name, values in columns.items()}


def _stations(part: Selection) -> Columns:
    columns = _components(part, "stations/position_m", "{}_m") | {"on": switched_on(part, "stations")}
    columns["radiated_w"] = abs2(part.read("radio/beams")).sum((-3, -2, -1))
    columns["consumed_w"] = part.read("stations/consumed_w")
    where = episode, slot, station = np.nonzero(np.broadcast_to(part.recorded[..., None], columns["on"].shape))
    whose = {
        "station": _named(part.trace.names("stations"), station),
        "role": _named(station_roles(part.trace), station),
    }
    return _when(part, episode, slot) | whose | {name: values[where] for name, values in columns.items()}


def _uavs(part: Selection) -> Columns:
    columns = _components(part, "uavs/position_m", "{}_m") | _components(part, "uavs/velocity_mps", "v{}_mps")
    columns |= _components(part, "uavs/acceleration_mps2", "a{}_mps2") | {"power_w": part.read("uavs/power_w")}
    where = episode, slot, uav = np.nonzero(np.broadcast_to(part.recorded[..., None], part.shape("uavs/power_w")))
    labels = _when(part, episode, slot) | {"uav": _named(part.trace.names("uavs"), uav)}
    return labels | {name: values[where] for name, values in columns.items()}


def _sensing(part: Selection) -> Columns:
    """A row for each subchannel that a user sensed."""
    result = part.read("sensing/result")
    where = episode, slot, user, subchannel = np.nonzero(result >= 0)
    labels = _when(part, episode, slot) | {"user": _named(part.trace.names("users"), user), "subchannel": subchannel}
    occupied = part.read("sensing/occupied")[episode, slot, subchannel] > 0
    return labels | {"energy_w": part.read("sensing/energy_w")[where], "busy": result[where] > 0, "occupied": occupied}


def _transmissions(part: Selection) -> Columns:
    (episode, slot, station, subchannel, layer), sent = transmissions(part)
    labels = _when(part, episode, slot) | _whose(part, sent.pop("user"), station)
    return labels | {"subchannel": subchannel, "layer": layer} | sent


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


def _figures(part: Selection) -> Iterator[Columns]:
    """The episodes' figures that apply, each beside its unit."""
    units = part.trace.units()
    values = np.stack([part.read(f"summary/{name}") for name in units], -1)
    where = episode, figure = np.nonzero(~np.isnan(values))
    yield {
        "episode": episode + part.episodes.start,
        "figure": _named(list(units), figure),
        "value": values[where],
        "units": _named(list(units.values()), figure),
    }

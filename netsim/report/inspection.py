"""A trace, or one slot of it, as tables."""

import math
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from rich.table import Table

from netsim.control.routes import RELAYED
from netsim.physics.arrays import abs2
from netsim.physics.units import to_db
from netsim.report.descriptions import airspace_rules, link_model, sensing_facts, surface_facts
from netsim.report.tables import counted, marks, narrow, number, remarked, result_table, table, unit_text
from netsim.running import Result
from netsim.running.result import MARKS
from netsim.trace import Trace
from netsim.trace.completion import completed
from netsim.trace.derived import (
    SENSING_OUTCOMES,
    message_parties,
    overheard_sinr,
    sensing_outcomes,
    station_roles,
    switched_on,
    user_roles,
    user_shares,
)
from netsim.trace.file import TraceFile
from netsim.trace.selection import Selection, select

_MOST_VALUES = 64  # of an array; beyond it, only the ends of each axis are shown


def stored_result(trace: TraceFile) -> Result:
    """The figures of the finished episodes."""
    figures = trace.figures()
    if "completed" not in figures:
        figures["completed"] = completed(trace)[trace.read("episodes/finished") > 0]
    flags = {mark: bool(trace.attrs.get(mark)) for mark in MARKS}
    return Result(
        trace.scenario.name,
        str(trace.attrs["controller"]),
        figures=figures,
        trace=trace.path,
        units=trace.units(),
        **flags,
    )


def run_tables(trace: Trace) -> list[Table]:
    done, result = trace.slots_done, stored_result(trace)
    facts = [
        ("Scenario", result.scenario),
        ("Controller", remarked(result.controller, *marks(trace.attrs))),
        ("Seed", trace.attrs["seed"]),
        ("Episodes finished", f"{len(result.figures['sum_rate_bps'])} of {len(done)}"),
        ("Slots", f"{done.sum():,} of {len(done) * trace.sizes['T']:,}"),
        ("Messages", f"{trace.message_count(done):,}"),
        *_members(trace),
        *([("Nodes", ", ".join(trace.scenario.nodes))] if trace.scenario.nodes else []),
        *([("View", trace.scenario.control.view)] if trace.scenario.control.view != "shared" else []),
        ("Link model", link_model(trace.scenario.link)),
        *([("Airspace", airspace_rules(trace.scenario.airspace))] if trace.scenario.airspace else []),
        *sensing_facts(trace.scenario),
        *surface_facts(trace.scenario),
        *([("Channels from", file.path)] if (file := trace.scenario.channels.file) else []),
        ("Channels recorded", "yes" if "channels/effective" in trace else "no"),
        ("Format version", trace.attrs["format_version"]),
    ]
    return [
        table(str(trace.path), ["Run", ""], facts),
        *([result_table(result)] if result.figures["sum_rate_bps"].size else []),
        *_plug_in_tables(select(trace)),
    ]


def _members(trace: Trace) -> list[tuple[str, str]]:
    outsiders = {"stations": ("jammer", station_roles(trace)), "users": ("listener", user_roles(trace))}
    facts = []
    for kind, (role, roles) in outsiders.items():
        count = int((roles == role).sum())
        facts.append((kind.capitalize(), f"{len(roles) - count}" + f", and {counted(count, role)}" * bool(count)))
    return facts + [(kind.capitalize(), str(len(trace.names(kind)))) for kind in ("uavs", "surfaces")]


def _plug_in_tables(part: Selection) -> list[Table]:
    """What the user's metrics, controllers and nodes recorded, sent and switched off."""
    trace = part.trace
    stored = {name: trace.datasets[name] for name in trace.own_datasets}
    rows = [(name, list(one.shape[2:]) or "one number", unit_text(one.units)) for name, one in stored.items()]
    tables = [table("", ["In each slot", "Shape", "Unit"], rows), _own_messages(part), _switched_off(part)]
    return [grid for grid in tables if grid.row_count]


def _own_messages(part: Selection) -> Table:
    kinds = part.trace.kinds
    own = [index for index, kind in enumerate(kinds) if kind.senders == "plug-ins" or kind in RELAYED.values()]
    sent, lost, delay_ns = np.zeros((3, len(kinds)))
    for block in part.messages() if own else ():
        missed = block["arrived_ns"] < 0
        took_ns = np.where(missed, 0, block["arrived_ns"] - block["sent_ns"])
        for total, weights in ((sent, None), (lost, missed), (delay_ns, took_ns)):
            total += np.bincount(block["kind"], weights, len(kinds))
    mean_s = delay_ns / 1e9 / np.where(sent > lost, sent - lost, np.nan)
    rows = [(kinds[kind].name, f"{sent[kind]:,.0f}", f"{lost[kind]:,.0f}", number(mean_s[kind])) for kind in own]
    return table("", ["Backhaul message", "Sent", "Lost", "Mean delay s"], rows)


def _switched_off(part: Selection) -> Table:
    rows = []
    for kind in ("stations", "users") if "stations/on" in part.trace else ():
        blocks = part.blocks(f"{kind}/on")
        slots = np.sum([(~switched_on(block, kind))[block.recorded].sum(0) for block in blocks], 0)
        rows += [(name, f"{count:,}") for name, count in zip(part.trace.names(kind), slots, strict=True) if count]
    return table("", ["Switched off", "Slots"], rows)


def slot_tables(trace: Trace, episode: int, slot: int) -> list[Table]:
    trace.require(episode, slot)
    part = select(trace, episode, slice(slot, slot + 1))
    tables = _users(part), _stations(part), _surfaces(part), _sensing(part), _uavs(part), _airspace(part), _values(part)
    return [*(grid for grid in tables if grid.row_count), _messages(trace, episode, slot)]


def _point(vector: np.ndarray) -> str:
    return ", ".join(f"{x:.1f}" for x in vector)


def _users(part: Selection) -> Table:
    trace, on, shares = part.trace, switched_on(part, "users")[0, 0], user_shares(part)
    sinr, overheard = shares["worst_sinr"], overheard_sinr(part)
    if overheard is not None:
        sinr = np.fmax(sinr, overheard)
    with np.errstate(divide="ignore"):
        sinr_db = to_db(sinr[0, 0])
    present, position_m = (part.read(f"users/{name}", 0, 0) for name in ("present", "position_m"))
    names = zip(trace.names("users"), user_roles(trace).tolist(), on.tolist(), strict=True)
    columns = {
        "User": [remarked(name, role * (role == "listener"), "off" * (not is_on)) for name, role, is_on in names],
        "Position m": [
            _point(place_m) if here else "absent" for here, place_m in zip(present, position_m, strict=True)
        ],
        "Subchannels": shares["subchannels"][0, 0],
        "Power\nmW": map(number, shares["power_w"][0, 0] * 1e3),
        "SINR\ndB": (number(value_db, 3) for value_db in sinr_db),
        "Rate\nMbit/s": map(number, part.read("users/rate_bps", 0, 0) / 1e6),
    }
    if "users/handover" in trace:
        stations, states = [*trace.names("stations"), "-"], ("serving", "handover", "interrupted")
        columns["Station"] = [
            remarked(stations[station], "new" * new, "interrupted" * interrupted)
            for station, new, interrupted in zip(*(part.read(f"users/{x}", 0, 0).tolist() for x in states), strict=True)
        ]
    if "users/secrecy_bps" in trace:
        columns["Secret\nMbit/s"] = map(number, part.read("users/secrecy_bps", 0, 0) / 1e6)
    title = f"Episode {part.episodes.start}, slot {part.slots.start}, at {part.time_s[0]:g} s"
    grid = narrow(table(title, list(columns), zip(*columns.values(), strict=True)))
    remarks = ["A user's SINR is that of its worst transmission."]
    if "users/secrecy_bps" in trace:
        remarks.append(
            f"A listener's {'needs --record channels' if overheard is None else 'is the best it overhears'}."
        )
    if "primary/violations" in trace:
        violated, sent = (part.read(f"primary/{name}", 0, 0) for name in ("violations", "transmissions"))
        remarks.insert(0, f"{violated} of {sent} primary transmissions violated.")
    grid.caption = "\n".join(remarks)
    return grid


def _stations(part: Selection) -> Table:
    power_w, on = abs2(part.read("radio/beams", 0, 0)).sum((-2, -1)), switched_on(part, "stations")[0, 0].tolist()
    columns = (
        [remarked(name, "off" * (not is_on)) for name, is_on in zip(part.trace.names("stations"), on, strict=True)],
        station_roles(part.trace),
        map(_point, part.read("stations/position_m", 0, 0)),
        (power_w > 0).sum(-1),
        map(number, power_w.sum(-1) * 1e3),
    )
    return table("", ["Station", "Role", "Position m", "Subchannels", "Power mW"], zip(*columns, strict=True))


def _surfaces(part: Selection) -> Table:
    rows = []
    for index, (name, surface) in enumerate(part.trace.scenario.surfaces.items()):
        sides = part.trace.read("surfaces/sides", index) if "surfaces/sides" in part.trace else 1
        count = math.prod(surface.grid)
        gains = abs2(part.read("surfaces/coefficients", 0, 0, index)[: sides * count]).reshape(sides, count).mean(-1)
        rows.append((name, _point(part.read("surfaces/position_m", 0, 0, index)), count, ", ".join(map(number, gains))))
    return table("", ["Surface", "Position m", "Elements", "Mean power gain by side"], rows)


def _sensing(part: Selection) -> Table:
    trace, rows = part.trace, []
    if "sensing/result" in trace:
        outcome, names = sensing_outcomes(part)[0, 0], trace.names("users")
        energy = part.read("sensing/energy_w", 0, 0) / trace.read("users/noise_w")[:, None]
        for user, subchannel in np.argwhere(outcome >= 0):
            found = SENSING_OUTCOMES[outcome[user, subchannel]]
            rows.append((names[user], subchannel, number(to_db(energy[user, subchannel])), found))
    return table("", ["Sensed by", "Subchannel", "Energy over noise dB", "Outcome"], rows)


def _uavs(part: Selection) -> Table:
    rows: Iterable[Sequence[object]] = ()
    if "uavs/name" in part.trace:
        vectors = (
            map(_point, part.read(f"uavs/{x}", 0, 0)) for x in ("position_m", "velocity_mps", "acceleration_mps2")
        )
        rows = zip(part.trace.names("uavs"), *vectors, map(number, part.read("uavs/power_w", 0, 0)), strict=True)
    return table("", ["UAV", "Position m", "Velocity m/s", "Acceleration m/s²", "Power W"], rows)


def _airspace(part: Selection) -> Table:
    trace, rows = part.trace, []
    if "airspace/no_fly_s" in trace:
        inside_s = zip(trace.names("uavs"), part.read("airspace/no_fly_s", 0, 0), strict=True)
        rows += [(f"{name} in no-fly zones", number(time_s), "s") for name, time_s in inside_s]
    for name, title in (("airspace/separation_m", "Least separation"), ("airspace/too_close_s", "Time too close")):
        if name in trace:
            rows.append((title, number(float(part.read(name, 0, 0))), trace.datasets[name].units))
    return table("", ["Airspace in this slot", "Value", "Unit"], rows)


def _values(part: Selection) -> Table:
    digits: Any = {"all": number}
    rows = []
    for name in part.trace.own_datasets:
        values = part.read(name, 0, 0)
        text = np.array2string(values, sys.maxsize, separator="  ", threshold=_MOST_VALUES, formatter=digits)
        rows.append(
            (
                name,
                "not logged" if name.startswith("log/") and np.isnan(values).all() else text,
                unit_text(part.trace.datasets[name].units),
            )
        )
    return table("", ["Metric or log", "Value", "Unit"], rows)


def _messages(trace: Trace, episode: int, slot: int) -> Table:
    messages, parties, kinds, rows = trace.messages(episode, slot), message_parties(trace), trace.kinds, []
    columns = (messages[name] for name in ("kind", "sender", "receiver", "sent_ns", "arrived_ns"))
    for kind, sender, receiver, sent_ns, arrived_ns in zip(*columns, strict=True):
        senders, receivers = parties[kind]
        arrived = "lost" if arrived_ns < 0 else f"{arrived_ns / 1e9:.9g}"
        rows.append((kinds[kind].name, senders[sender], receivers[receiver], f"{sent_ns / 1e9:.9g}", arrived))
    return table("", ["Message", "From", "To", "Sent s", "Arrived s"], rows)

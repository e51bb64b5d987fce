"""A trace, or one slot of it, as tables."""

import numpy as np
from rich.table import Table

from netsim.physics.arrays import abs2
from netsim.report.tables import number, result_table, table
from netsim.running import Result
from netsim.trace import Trace
from netsim.trace.completion import completed
from netsim.trace.derived import message_parties
from netsim.trace.file import TraceFile


def stored_result(trace: TraceFile) -> Result:
    """The figures of the finished episodes."""
    figures = trace.figures()
    if "completed" not in figures:
        figures["completed"] = completed(trace)[trace.read("episodes/finished") > 0]
    return Result(trace.scenario.name, str(trace.attrs["controller"]), bool(trace.attrs["oracle"]), figures, trace.path)


def run_tables(trace: Trace) -> list[Table]:
    done, result = trace.slots_done, stored_result(trace)
    facts = [
        ("Scenario", result.scenario),
        ("Controller", result.controller + " (oracle)" * result.oracle),
        ("Seed", trace.attrs["seed"]),
        ("Episodes finished", f"{len(result.figures['sum_rate_bps'])} of {len(done)}"),
        ("Slots", f"{done.sum():,} of {len(done) * trace.sizes['T']:,}"),
        ("Messages", f"{trace.message_count(done):,}"),
        *((kind.capitalize(), len(trace.names(kind))) for kind in ("stations", "users", "uavs", "surfaces")),
        ("Channels recorded", "yes" if "channels/effective" in trace else "no"),
        ("Format version", trace.attrs["format_version"]),
    ]
    return [
        table(str(trace.path), ["Run", ""], facts),
        *([result_table(result)] if result.figures["sum_rate_bps"].size else []),
    ]


def slot_tables(trace: Trace, episode: int, slot: int) -> list[Table]:
    trace.require(episode, slot)

    def row(name: str) -> np.ndarray:
        return trace.read(name, episode, slot)

    def point(vector: np.ndarray) -> str:
        return ", ".join(f"{x:.1f}" for x in vector)

    schedule, power_w = row("radio/schedule"), abs2(row("radio/beams")).sum(-1)
    users = [
        (
            name,
            point(position_m) if present else "absent",
            (schedule == user).sum(),
            number(power_w[schedule == user].sum() * 1e3),
            number(rate_bps / 1e6),
        )
        for user, (name, present, position_m, rate_bps) in enumerate(
            zip(trace.names("users"), *(row(f"users/{x}") for x in ("present", "position_m", "rate_bps")), strict=True)
        )
    ]
    title = f"Episode {episode}, slot {slot}, at {slot * trace.attrs['slot_s']:g} s"
    tables = [table(title, ["User", "Position m", "Subchannels", "Power mW", "Rate Mbit/s"], users)]
    if "primary/violations" in trace:
        violated, sent = row("primary/violations"), row("primary/transmissions")
        tables[0].caption = f"{violated} of {sent} primary transmissions violated"
    if "uavs/name" in trace:
        vectors = (map(point, row(f"uavs/{name}")) for name in ("position_m", "velocity_mps", "acceleration_mps2"))
        uavs = zip(trace.names("uavs"), *vectors, map(number, row("uavs/power_w")), strict=True)
        tables.append(table("", ["UAV", "Position m", "Velocity m/s", "Acceleration m/s²", "Power W"], uavs))
    messages, parties, rows = trace.messages(episode, slot), message_parties(trace), []
    kinds = trace.kinds
    columns = (messages[name] for name in ("kind", "sender", "receiver", "sent_ns", "arrived_ns"))
    for kind, sender, receiver, sent_ns, arrived_ns in zip(*columns, strict=True):
        senders, receivers = parties[kind]
        arrived = "lost" if arrived_ns < 0 else f"{arrived_ns / 1e9:.9g}"
        rows.append((kinds[kind].name, senders[sender], receivers[receiver], f"{sent_ns / 1e9:.9g}", arrived))
    return [*tables, table("", ["Message", "From", "To", "Sent s", "Arrived s"], rows)]

"""What follows from a trace's datasets: each user's share of the radio, and who sent each message."""

import numpy as np

from netsim.physics.arrays import abs2
from netsim.physics.units import to_db
from netsim.trace.file import TraceFile
from netsim.trace.selection import Selection


def primary_users(trace: TraceFile) -> np.ndarray:
    """[U]: whether a user belongs to a primary station."""
    return trace.read("stations/primary")[trace.read("users/station")] > 0


def transmissions(part: Selection) -> tuple[tuple[np.ndarray, ...], dict[str, np.ndarray]]:
    """Every beam that carries power: its (episode, slot, station, subchannel, layer) within `part`, and its columns.

    `margin_db` is the distance from the nearer of the user's limits: negative beyond it, and inf where none binds.
    """
    schedule, power_w = part.read("radio/schedule"), abs2(part.read("radio/beams")).sum(-1)
    where = np.nonzero((schedule >= 0) & (power_w > 0))
    user, sinr = schedule[where], part.read("radio/sinr")[where]
    interference_w = part.read("radio/secondary_interference_w")[where]
    with np.errstate(divide="ignore", invalid="ignore"):
        room = np.fmin(
            part.trace.read("users/max_interference_w")[user] / interference_w,
            sinr / part.trace.read("users/min_sinr")[user],
        )
        margin_db = to_db(room)
    return where, {
        "user": user,
        "power_w": power_w[where],
        "sinr": sinr,
        "secondary_interference_w": interference_w,
        "margin_db": margin_db,
    }


def user_shares(part: Selection) -> dict[str, np.ndarray]:
    """Each user's transmissions in a slot, reduced to [episode, slot, user]. The worst of none is NaN."""
    (episode, slot, *_), sent = transmissions(part)
    shape = part.shape("users/rate_bps")
    index = np.ravel_multi_index((episode, slot, sent["user"]), shape)

    def reduced(operation: np.ufunc, values: np.ndarray, start: float) -> np.ndarray:
        result = np.full(np.prod(shape), start)
        operation.at(result, index, values.astype(result.dtype))
        return result.reshape(shape)

    return {
        "subchannels": reduced(np.add, np.ones_like(index), 0),
        "power_w": reduced(np.add, sent["power_w"], 0.0),
        "worst_sinr": reduced(np.fmin, sent["sinr"], np.nan),
        "worst_interference_w": reduced(np.fmax, sent["secondary_interference_w"], np.nan),
        "margin_db": reduced(np.fmin, sent["margin_db"], np.nan),
    }


def message_parties(trace: TraceFile) -> list[tuple[list[str], list[str]]]:
    """For each kind of message, the names that its sender and receiver index."""
    plug_ins = [*trace.controllers, *trace.scenario.nodes]

    def names(party: str) -> list[str]:
        return plug_ins if party == "plug-ins" else trace.names(party) or [party]

    # A command comes from one controller, and a report goes to all of them at once.
    return [(plug_ins if senders == "controllers" else names(senders), names(to)) for _, senders, to in trace.kinds]

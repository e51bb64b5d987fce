"""What follows from a trace's datasets: roles, rates, each user's share of the radio, and who sent each message."""

from itertools import islice, product

import numpy as np

from netsim.network.eavesdropping import overheard_efficiency
from netsim.physics.arrays import abs2
from netsim.physics.units import to_db, w_to_dbm
from netsim.trace.file import TraceFile
from netsim.trace.selection import ALL, Selection

SENSING_OUTCOMES = ("idle", "false alarm", "missed", "detected")


def station_roles(trace: TraceFile) -> np.ndarray:
    """[S]: "primary", "secondary" or "jammer"."""
    jammer = trace.read("stations/jammer") if "stations/jammer" in trace else 0
    return np.where(jammer, "jammer", np.where(trace.read("stations/primary"), "primary", "secondary"))


def user_roles(trace: TraceFile) -> np.ndarray:
    """[U]: "primary", "secondary" or "listener"."""
    station = trace.read("users/station")
    return np.where(station < 0, "listener", station_roles(trace)[station])


def primary_users(trace: TraceFile) -> np.ndarray:
    """[U]: whether a user belongs to a primary station."""
    return user_roles(trace) == "primary"


def limits_db(trace: TraceFile) -> tuple[np.ndarray, np.ndarray]:
    """[U] each: the most interference in dBm, and the lowest SINR in dB. Either is infinite where there is none."""
    with np.errstate(divide="ignore"):
        return w_to_dbm(trace.read("users/max_interference_w")), to_db(trace.read("users/min_sinr"))


def serving_stations(part: Selection) -> np.ndarray:
    """[episode, slot, user]: -1 for a listener."""
    if "users/serving" in part.trace:
        return part.read("users/serving")
    return np.broadcast_to(part.trace.read("users/station"), part.shape("users/rate_bps"))


def switched_on(part: Selection, kind: str) -> np.ndarray:
    """[episode, slot, member] of the "users" or "stations". A node or a movement file can switch one off."""
    name = f"{kind}/on"
    return part.read(name) > 0 if name in part.trace else np.ones(part.shape(f"{kind}/position_m")[:-1], bool)


def slot_rates(part: Selection) -> dict[str, np.ndarray]:
    """The figures of rate that apply, each worked out within one slot, [episode, slot]."""
    roles, rate_bps = user_roles(part.trace), part.read("users/rate_bps")
    secondary = roles == "secondary"
    rates = {"sum_rate_bps": rate_bps[..., secondary].sum(-1)}
    if "primary" in roles:
        rates["primary_rate_bps"] = rate_bps[..., roles == "primary"].sum(-1)
    counted = secondary & (part.read("users/present") > 0)
    rising_bps = np.sort(np.where(counted, rate_bps, np.nan), -1)
    place = 0.05 * np.maximum(counted.sum(-1, keepdims=True) - 1, 0)
    below, above = (np.take_along_axis(rising_bps, end(place).astype(int), -1) for end in (np.floor, np.ceil))
    rates |= {"min_rate_bps": rising_bps[..., 0], "p5_rate_bps": (below + (above - below) * (place % 1))[..., 0]}
    if "users/secrecy_bps" in part.trace:
        rates["secrecy_rate_bps"] = part.read("users/secrecy_bps")[..., secondary].sum(-1)
    return rates


def sensing_outcomes(part: Selection) -> np.ndarray:
    """[episode, slot, user, subchannel]: an index into SENSING_OUTCOMES, or -1 where nothing was sensed."""
    result, occupied = part.read("sensing/result"), part.read("sensing/occupied").astype("i1")
    return np.where(result < 0, -1, result + 2 * occupied[..., None, :])


def entry_names(name: str, shape: tuple[int, ...], most: int | None = None) -> list[str]:
    """Such as `log/gain[0,1]`, for the entries of one slot's value in the order in which they are stored."""
    return [name + f"[{','.join(map(str, index))}]" * bool(shape) for index in islice(np.ndindex(shape), most)]


def transmissions(part: Selection) -> tuple[tuple[np.ndarray, ...], dict[str, np.ndarray]]:
    """Every beam that carries power: its (episode, slot, station, subchannel, layer) within `part`, and its columns.

    `margin_db` is the distance from the nearer of the user's limits: negative beyond it, and inf where none binds.
    A jammer's beam has the user -1, and NaN for all that is measured at a user.
    """
    schedule, power_w = part.read("radio/schedule"), abs2(part.read("radio/beams")).sum(-1)
    jammer = station_roles(part.trace)[:, None, None] == "jammer"
    where = np.nonzero(((schedule >= 0) | jammer) & (power_w > 0))
    user = schedule[where]
    sinr, interference_w = (
        np.where(user < 0, np.nan, part.read(f"radio/{name}")[where]) for name in ("sinr", "secondary_interference_w")
    )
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
    served = sent["user"] >= 0
    sent = {name: column[served] for name, column in sent.items()}
    index = np.ravel_multi_index((episode[served], slot[served], sent["user"]), shape)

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


def overheard_sinr(part: Selection) -> np.ndarray | None:
    """[episode, slot, user]: each listener's best SINR of any secondary transmission, and NaN for other users.

    None unless there are listeners, and the channels were recorded.
    """
    trace, listeners = part.trace, np.flatnonzero(user_roles(part.trace) == "listener")
    if "channels/effective" not in trace or not listeners.size:
        return None
    sinr, beams = np.full(part.shape("users/rate_bps"), np.nan), part.read("radio/beams")
    for user in listeners.tolist():
        one = slice(user, user + 1)
        noise_w = trace.read("users/noise_w", one)[:, None]
        if "users/amplifier_noise_w" in trace:
            noise_w = noise_w + part.read("users/amplifier_noise_w", ALL, ALL, one)
        channels = part.read("channels/effective", ALL, ALL, ALL, one)
        efficiency = overheard_efficiency(channels, beams, noise_w, np.ones(1, bool))
        sinr[..., user] = 2 ** efficiency[:, :, station_roles(trace) == "secondary"].max((2, 3, 4), initial=0) - 1
    return sinr


def joined_logs(trace: TraceFile) -> dict[str, dict[str, str]]:
    """For each `log/NAME` that several plug-ins kept in one shape, every plug-in's name with its dataset."""
    owners = [*(name for kind in ("stations", "surfaces", "uavs") for name in trace.names(kind)), *trace.scenario.nodes]
    logs: dict[str, dict[str, str]] = {}
    for owner, key in product(owners, trace.own_datasets):
        if key.startswith("log/") and (name := key.removesuffix(f"_{owner.replace('/', '_')}")) != key:
            logs.setdefault(name, {})[owner] = key
    return {
        name: keys
        for name, keys in logs.items()
        if len(keys) > 1 and name not in trace and len({trace.datasets[key].shape for key in keys.values()}) == 1
    }


def message_parties(trace: TraceFile) -> list[tuple[list[str], list[str]]]:
    """For each kind of message, the names that its sender and receiver index."""
    plug_ins = [*trace.controllers, *trace.scenario.nodes]

    def names(party: str) -> list[str]:
        return plug_ins if party == "plug-ins" else trace.names(party) or [party]

    # A command comes from one controller, and a report goes to all of them at once.
    return [(plug_ins if senders == "controllers" else names(senders), names(to)) for _, senders, to in trace.kinds]

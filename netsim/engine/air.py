"""The air: from what the stations send in a slot to each user's rate, and the primary users' protection."""

from functools import partial
from typing import ClassVar

import numpy as np

from netsim.compiled import formula, kernel
from netsim.control.dataset import Dataset
from netsim.control.slot import Rows, Slot
from netsim.network import Network
from netsim.network.cancellation import left_after_sic_w
from netsim.network.own_models import checked
from netsim.network.reception import at_scheduled_users_w
from netsim.physics.arrays import (
    Array,
    at_least,
    cast,
    gather,
    is_numpy,
    like,
    read_only,
    smallest,
    take,
    to_numpy,
    where,
)
from netsim.physics.signal import per_user, radiated_w, received_w, spectral_efficiency, violates


class Reception:
    datasets: ClassVar = {
        "stations/position_m": Dataset("ETS3", "f8", "m"),
        "surfaces/position_m": Dataset("ETR3", "f8", "m"),
        "stations/consumed_w": Dataset("ETS", "f8", "W"),
        "channels/effective": Dataset("ETSUDA", "complex"),
        "radio/sinr": Dataset("ETSDL", "real"),
        "radio/secondary_interference_w": Dataset("ETSDL", "real", "W"),
        "users/rate_bps": Dataset("ETU", "f8", "bit/s"),
    }
    primary_datasets: ClassVar = {
        "primary/transmissions": Dataset("ET", "i4"),
        "primary/violations": Dataset("ET", "i4"),
    }

    secrecy_datasets: ClassVar = {"users/secrecy_bps": Dataset("ETU", "f8", "bit/s")}

    def __init__(self, network: Network) -> None:
        self._network, users = network, network.users
        self._usable_hz = network.scenario.spectrum.subchannel_hz * network.timing.data_fraction
        self._limits = np.array([users.noise_w, users.max_interference_w, users.min_sinr])
        self._listeners, self._sic = np.flatnonzero(users.listener), getattr(network.link, "sic", False)
        self._any_primary = network.stations.primary.any()

    def receive(self, slot: Slot) -> None:
        """Fill the slot's rows from its true channel and what was transmitted."""
        network, rows, stations = self._network, slot.rows, self._network.stations
        if not network.users.always_active or "users/on" in rows:
            _silence_inactive(rows)
        schedule, beams = rows["radio/schedule"], rows["radio/beams"]
        channels = rows["channels/effective"] = slot.air.channel.effective(rows.get("surfaces/coefficients"))
        heard_w = at_scheduled_users_w(channels, schedule, beams, stations.secondary, own_layers=not self._sic)
        if self._sic:
            heard_w = self._with_uncancelled(heard_w, channels, schedule, beams)
        sinr, counts = self._judged(slot, heard_w)
        efficiency = checked(network.link, partial(network.link.spectral_efficiency, sinr), sinr.shape)
        rows["users/rate_bps"] = read_only(per_user(efficiency, schedule, len(network.users)) * self._usable_hz)
        if self._listeners.size:
            secret = at_least(efficiency - self._overheard(rows), 0.0)
            rows["users/secrecy_bps"] = per_user(secret, schedule, len(network.users)) * self._usable_hz
        rows["radio/sinr"], rows["radio/secondary_interference_w"] = sinr, heard_w[..., 2, :, :, :]
        if self._any_primary:
            rows["primary/transmissions"], rows["primary/violations"] = counts.T
        rows["stations/consumed_w"] = stations.consumed_w(radiated_w(beams), network.timing.data_fraction)
        if "stations/on" in rows:
            rows["stations/consumed_w"] = rows["stations/consumed_w"] * like(rows["stations/on"], beams)
        rows["stations/position_m"] = slot.air.ends_m[..., : len(stations), :]
        if network.surfaces:
            rows["surfaces/position_m"] = slot.air.ends_m[..., len(stations) :, :]

    def _noise_w(self, schedule: Array, powers_w: Array) -> Array:
        return cast(like(self._limits[0], powers_w), powers_w.dtype)[schedule]

    def _with_uncancelled(self, heard_w: Array, channels: Array, schedule: Array, beams: Array) -> Array:
        """Add what SIC leaves of each station's own layers, as interference from that station's kind."""
        outside_w = heard_w[..., 1:, :, :, :].sum(-4) + self._noise_w(schedule, heard_w)
        secondary = self._network.stations.secondary
        kinds = like(np.array([secondary & False, ~secondary, secondary])[..., None, None], heard_w)
        return heard_w + kinds * left_after_sic_w(channels, schedule, beams, outside_w)[..., None, :, :, :]

    def _overheard(self, rows: Rows) -> Array:
        """[..., S, D, L]: the capacity of each transmission at the listener who hears it best."""
        power_w = received_w(take(rows["channels/effective"], self._listeners, -3), rows["radio/beams"])
        *lead, stations, layers, listeners, subchannels = power_w.shape
        power_w = cast(power_w, float).reshape(*lead, stations * layers, listeners, subchannels)
        others_w = power_w.sum(-3)[..., None, :, :] - power_w + like(self._limits[0, self._listeners, None], power_w)
        sinr = power_w / others_w * like(rows["users/listening"][..., None, self._listeners, None], power_w)
        return spectral_efficiency(-smallest(-sinr, -2)).reshape(*lead, stations, layers, subchannels).mT

    def _judged(self, slot: Slot, heard_w: Array) -> tuple[Array, np.ndarray]:
        """Each transmission's SINR [..., S, D, L]; and the primary transmissions and violations, [..., 2]."""
        rows, lead = slot.rows, slot.running.shape
        schedule, starting = rows["radio/schedule"], rows.get("stations/starting", slot.blank["stations/starting"])
        excused = to_numpy(starting) | ~rows["stations/on"] if "stations/on" in rows else starting
        given = heard_w, schedule, rows["users/active"], rows["users/serving"], excused
        sinr, counts = np.empty(schedule.shape, self._network.propagation.real), np.empty((*lead, 2), int)
        _judge(lead, *map(to_numpy, given), sinr, counts, self._network.stations.primary, self._limits)
        if is_numpy(heard_w):
            return sinr, counts
        signal_w, others_w, secondary_w = heard_w.unbind(-4)
        return _sinr(signal_w, others_w, secondary_w, self._noise_w(schedule, heard_w)), counts


def _silence_inactive(rows: Rows) -> None:
    """Nothing is sent to a user who is absent, off, or has no data."""
    schedule = rows["radio/schedule"]
    user = at_least(schedule, 0).reshape(*schedule.shape[:-3], -1)
    wanted = gather(rows["users/active"], user, -1).reshape(schedule.shape) | (schedule < 0)  # a jammer has no user
    rows["radio/schedule"], rows["radio/beams"] = where(wanted, schedule, -1), rows["radio/beams"] * wanted[..., None]


@formula
def _sinr(signal_w: Array, others_w: Array, secondary_w: Array, noise_w: Array) -> Array:
    return signal_w / (others_w + secondary_w + noise_w)


@kernel
def _judge(
    heard_w: np.ndarray,
    schedule: np.ndarray,
    active: np.ndarray,
    serving: np.ndarray,
    excused: np.ndarray,
    sinr: np.ndarray,
    counts: np.ndarray,
    /,
    primary: np.ndarray,
    limits: np.ndarray,
) -> None:
    """`limits` [3, U] holds each user's noise, highest interference and lowest SINR.

    A station is `excused` while it is switched off, or could not yet have had a command.
    """
    stations, subchannels, layers = schedule.shape
    served, transmissions, violations = np.zeros(len(active), np.bool_), 0, 0
    for s in range(stations):
        for d in range(subchannels):
            for layer in range(layers):
                user, signal_w, secondary_w = schedule[s, d, layer], heard_w[0, s, d, layer], heard_w[2, s, d, layer]
                sinr[s, d, layer] = _sinr(signal_w, heard_w[1, s, d, layer], secondary_w, limits[0, user])
                if primary[s] and signal_w > 0:
                    served[user] = True
                    transmissions += 1
                    violations += violates(secondary_w, sinr[s, d, layer], limits[1, user], limits[2, user])
    for user, station in enumerate(serving):  # an active primary user who is left out counts as one violation
        left_out = primary[station] and active[user] and not (served[user] or excused[station])
        transmissions, violations = transmissions + left_out, violations + left_out
    counts[0], counts[1] = transmissions, violations

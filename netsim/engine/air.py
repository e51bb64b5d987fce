"""The air: from what the stations send in a slot to each user's rate, and the primary users' protection."""

from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from netsim.compiled import formula, kernel
from netsim.control.dataset import Dataset
from netsim.control.slot import Rows, Slot
from netsim.engine.surface_power import power_surfaces
from netsim.errors import RunError
from netsim.network import Network
from netsim.network.cancellation import left_after_sic_w
from netsim.network.eavesdropping import overheard_efficiency
from netsim.network.own_models import checked, is_built_in
from netsim.network.reception import FROM_OTHERS, FROM_SECONDARY, SIGNAL, at_scheduled_users_w
from netsim.physics.arrays import (
    Array,
    at_least,
    cast,
    copied,
    gather,
    is_numpy,
    like,
    read_only,
    take,
    to_numpy,
    where,
)
from netsim.physics.signal import per_user, violates

_NOISE, _MAX_INTERFERENCE, _MIN_SINR = range(3)  # of each user


class Air:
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
    quiet_datasets: ClassVar = {"sensing/rate_bps": Dataset("ETU", "f8", "bit/s")}

    def __init__(self, network: Network, share: float) -> None:
        """Transmissions last this `share` of a slot."""
        self._network, self._share, users = network, share, network.users
        self._usable_hz = network.scenario.spectrum.subchannel_hz * share
        self._limits = np.array([users.noise_w, users.max_interference_w, users.min_sinr])
        self._listeners, self._sic = np.flatnonzero(users.listener), getattr(network.link, "sic", False)
        self._built_in_link = is_built_in(network.link)
        self._any_primary = network.stations.primary.any()

    def receive(self, slot: Slot) -> None:
        """Fill the slot's rows from its true channel and what was transmitted."""
        network, rows = self._network, slot.rows
        if not network.users.always_active or "users/on" in rows:
            _silence_inactive(rows)
        schedule, beams = rows["radio/schedule"], rows["radio/beams"]
        amplified_w = power_surfaces(network, slot, self._share) if network.surfaces.metered else None
        channels = rows["channels/effective"] = slot.truth.channel.effective(rows.get("surfaces/coefficients"))
        heard_w = at_scheduled_users_w(channels, schedule, beams, network.stations.secondary, own_layers=not self._sic)
        if amplified_w is not None:
            heard_w = _with_amplifier_noise(heard_w, amplified_w, schedule)
        if self._sic:
            heard_w = self._with_uncancelled(heard_w, channels, schedule, beams)
        rows["radio/sinr"], counts = self._judged(slot, heard_w)
        rows["radio/secondary_interference_w"] = heard_w[..., FROM_SECONDARY, :, :, :]
        if self._any_primary:
            rows["primary/transmissions"], rows["primary/violations"] = counts.T
        self._add_rates(rows)
        self._add_ends(slot)
        if slot.quiet:
            rows["sensing/rate_bps"] = slot.quiet["users/rate_bps"]
            for name in rows.keys() & {"users/rate_bps", "users/secrecy_bps"}:
                rows[name] = read_only(rows[name] + slot.quiet[name])

    def while_sensing(self, slot: Slot) -> Rows:
        """The rows of the slot's first part, in which only primary stations and jammers are on the air."""
        rows = {name: slot.blank[name] for name in ("radio/schedule", "radio/beams")} | slot.rows
        silent = like(self._network.stations.secondary[:, None, None], rows["radio/beams"])
        rows["radio/schedule"] = where(silent, -1, rows["radio/schedule"])
        rows["radio/beams"] = rows["radio/beams"] * ~silent[..., None]
        if self._network.surfaces:
            rows["surfaces/coefficients"] = copied(rows["surfaces/coefficients"])  # the slot's will be written again
        self.receive(replace(slot, rows=rows))
        return rows

    def _add_rates(self, rows: Rows) -> None:
        network, sinr, schedule = self._network, rows["radio/sinr"], rows["radio/schedule"]
        efficiency = (
            network.link.spectral_efficiency(sinr) if self._built_in_link else _own_efficiency(network.link, sinr)
        )
        rows["users/rate_bps"] = read_only(per_user(efficiency, schedule, len(network.users), self._usable_hz))
        if (listeners := self._listeners).size:
            channels, listening = (
                take(rows["channels/effective"], listeners, -3),
                rows["users/listening"][..., listeners],
            )
            noise_w = like(network.users.noise_w[listeners, None], channels)
            if network.surfaces.any_active:
                noise_w = noise_w + take(rows["users/amplifier_noise_w"], listeners, -2)
            overheard = overheard_efficiency(channels, rows["radio/beams"], noise_w, listening)
            secret = at_least(efficiency - overheard, 0.0)
            rows["users/secrecy_bps"] = per_user(secret, schedule, len(network.users), self._usable_hz)

    def _add_ends(self, slot: Slot) -> None:
        """Where the stations and surfaces are, and what the stations draw."""
        network, count = self._network, self._network.propagation.stations
        rows, ends_m = slot.rows, slot.truth.ends_m
        consumed_w = network.stations.consumed_w(rows["radio/beams"], self._share)
        if slot.quiet:  # both parts count the circuits for the whole slot
            circuits_w = like(network.stations.circuit_power_w, consumed_w)
            consumed_w = consumed_w + slot.quiet["stations/consumed_w"] - circuits_w
        rows["stations/consumed_w"] = (
            consumed_w * like(rows["stations/on"], consumed_w) if "stations/on" in rows else consumed_w
        )
        rows["stations/position_m"] = ends_m[..., :count, :]
        if network.propagation.surfaces:
            rows["surfaces/position_m"] = ends_m[..., count:, :]

    def _noise_w(self, schedule: Array, powers_w: Array) -> Array:
        return cast(like(self._limits[_NOISE], powers_w), powers_w.dtype)[schedule]

    def _with_uncancelled(self, heard_w: Array, channels: Array, schedule: Array, beams: Array) -> Array:
        """Add what SIC leaves of each station's own layers, as interference from that station's kind."""
        outside_w = heard_w[..., FROM_OTHERS:, :, :, :].sum(-4) + self._noise_w(schedule, heard_w)
        kind = np.where(self._network.stations.secondary, FROM_SECONDARY, FROM_OTHERS)
        kinds = like((np.arange(3)[:, None] == kind)[..., None, None], heard_w)
        return heard_w + kinds * left_after_sic_w(channels, schedule, beams, outside_w)[..., None, :, :, :]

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


def _with_amplifier_noise(heard_w: Array, noise_w: Array, schedule: Array) -> Array:
    """Surfaces are the secondary network's, so their noise [..., U, D] counts as its interference."""
    scheduled_w = gather(noise_w.mT[..., None, :, :], at_least(schedule, 0), -1) * (schedule >= 0)
    return (
        heard_w + like((np.arange(3) == FROM_SECONDARY)[:, None, None, None], heard_w) * scheduled_w[..., None, :, :, :]
    )


def _own_efficiency(model: Any, sinr: Array) -> Array:
    efficiency = checked(model, partial(model.spectral_efficiency, copied(sinr)), sinr.shape)
    if (efficiency < 0).any():
        raise RunError(f"the model {type(model).__name__} gave a negative spectral efficiency")
    return efficiency


def _silence_inactive(rows: Rows) -> None:
    """Nothing is sent to a user who is absent, off, or has no data; nor by a station that it has left."""
    schedule = rows["radio/schedule"]
    user = at_least(schedule, 0).reshape(*schedule.shape[:-3], -1)
    wanted = gather(rows["users/active"], user, -1).reshape(schedule.shape)
    if "users/handover" in rows:
        senders = like(np.arange(schedule.shape[-3])[:, None, None], schedule)
        wanted = wanted & (gather(rows["users/serving"], user, -1).reshape(schedule.shape) == senders)
    wanted = wanted | (schedule < 0)  # a jammer has no user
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
    """A station is `excused` while it is switched off, or could not yet have had a command."""
    stations, subchannels, layers = schedule.shape
    served, transmissions, violations = np.zeros(len(active), np.bool_), 0, 0
    for s in range(stations):
        for d in range(subchannels):
            for layer in range(layers):
                user, signal_w, secondary_w = (
                    schedule[s, d, layer],
                    heard_w[SIGNAL, s, d, layer],
                    heard_w[FROM_SECONDARY, s, d, layer],
                )
                sinr[s, d, layer] = _sinr(
                    signal_w, heard_w[FROM_OTHERS, s, d, layer], secondary_w, limits[_NOISE, user]
                )
                if primary[s] and signal_w > 0:
                    served[user] = True
                    transmissions += 1
                    violations += violates(
                        secondary_w, sinr[s, d, layer], limits[_MAX_INTERFERENCE, user], limits[_MIN_SINR, user]
                    )
    for user, station in enumerate(serving):  # an active primary user who is left out counts as one violation
        left_out = primary[station] and active[user] and not (served[user] or excused[station])
        transmissions, violations = transmissions + left_out, violations + left_out
    counts[0], counts[1] = transmissions, violations

"""The air: from what the stations send in a slot to each user's rate, and the primary users' protection."""

from typing import ClassVar

import numpy as np

from netsim.compiled import formula, kernel
from netsim.control.dataset import Dataset
from netsim.control.slot import Rows, Slot
from netsim.network import Network
from netsim.network.reception import at_scheduled_users_w
from netsim.physics.arrays import Array, at_least, cast, gather, is_numpy, like, read_only, to_numpy, where
from netsim.physics.signal import per_user, radiated_w, violates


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

    def __init__(self, network: Network) -> None:
        self._network, users = network, network.users
        self._usable_hz = network.scenario.spectrum.subchannel_hz * network.timing.data_fraction
        self._limits = np.array([users.noise_w, users.max_interference_w, users.min_sinr])
        self._any_primary = network.stations.primary.any()

    def receive(self, slot: Slot) -> None:
        """Fill the slot's rows from its true channel and what was transmitted."""
        network, rows, stations = self._network, slot.rows, self._network.stations
        if not network.users.always_active:
            _silence_inactive(rows)
        schedule, beams = rows["radio/schedule"], rows["radio/beams"]
        channels = rows["channels/effective"] = slot.air.channel.effective(rows.get("surfaces/coefficients"))
        heard_w = at_scheduled_users_w(channels, schedule, beams, stations.primary)
        sinr, counts = self._judged(slot, heard_w)
        efficiency = per_user(network.link.spectral_efficiency(sinr), schedule, len(network.users))
        rows["users/rate_bps"] = read_only(efficiency * self._usable_hz)
        rows["radio/sinr"], rows["radio/secondary_interference_w"] = sinr, heard_w[..., 2, :, :, :]
        if self._any_primary:
            rows["primary/transmissions"], rows["primary/violations"] = counts.T
        rows["stations/consumed_w"] = stations.consumed_w(radiated_w(beams), network.timing.data_fraction)
        rows["stations/position_m"] = slot.air.ends_m[..., : len(stations), :]
        if network.surfaces:
            rows["surfaces/position_m"] = slot.air.ends_m[..., len(stations) :, :]

    def _judged(self, slot: Slot, heard_w: Array) -> tuple[Array, np.ndarray]:
        """Each transmission's SINR [..., S, D, L]; and the primary transmissions and violations, [..., 2]."""
        rows, lead = slot.rows, slot.running.shape
        schedule, starting = rows["radio/schedule"], rows.get("stations/starting", slot.blank["stations/starting"])
        given = heard_w, schedule, rows["users/active"], rows["users/serving"], starting
        sinr, counts = np.empty(schedule.shape, self._network.propagation.real), np.empty((*lead, 2), int)
        _judge(lead, *map(to_numpy, given), sinr, counts, self._network.stations.primary, self._limits)
        if is_numpy(heard_w):
            return sinr, counts
        noise_w = cast(like(self._limits[0], heard_w), heard_w.dtype)[schedule]
        signal_w, primary_w, secondary_w = heard_w.unbind(-4)
        return _sinr(signal_w, primary_w, secondary_w, noise_w), counts


def _silence_inactive(rows: Rows) -> None:
    """Nothing is sent to a user who is absent, off, or has no data."""
    schedule = rows["radio/schedule"]
    user = at_least(schedule, 0).reshape(*schedule.shape[:-3], -1)
    wanted = gather(rows["users/active"], user, -1).reshape(schedule.shape)
    rows["radio/schedule"], rows["radio/beams"] = where(wanted, schedule, -1), rows["radio/beams"] * wanted[..., None]


@formula
def _sinr(signal_w: Array, primary_w: Array, secondary_w: Array, noise_w: Array) -> Array:
    return signal_w / (primary_w + secondary_w + noise_w)


@kernel
def _judge(
    heard_w: np.ndarray,
    schedule: np.ndarray,
    active: np.ndarray,
    serving: np.ndarray,
    starting: np.ndarray,
    sinr: np.ndarray,
    counts: np.ndarray,
    /,
    primary: np.ndarray,
    limits: np.ndarray,
) -> None:
    """`limits` [3, U] holds each user's noise, highest interference and lowest SINR."""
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
        left_out = primary[station] and active[user] and not (served[user] or starting[station])
        transmissions, violations = transmissions + left_out, violations + left_out
    counts[0], counts[1] = transmissions, violations

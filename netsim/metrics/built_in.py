"""The figures of every run. Each is a function of the means of some datasets, and applies where those exist."""

import math
from collections.abc import Callable

import numpy as np

from netsim.control.metric import Metric
from netsim.control.slot import Rows
from netsim.network import Network
from netsim.physics.arrays import (
    Array,
    at_least,
    cast,
    is_numpy,
    length,
    like,
    namespace,
    smallest,
    stack,
    to_numpy,
    where,
)

Formula = Callable[[Rows, Network], Array | None]
BUILT_IN: dict[str, Metric] = {}
_RATE, _POWER, _DELAYS = "users/rate_bps", "uavs/power_w", "traffic/packets_by_delay"
_DELIVERED, _CONSUMED, _VELOCITY = "traffic/delivered_bits", "stations/consumed_w", "uavs/velocity_mps"
_SURFACES = "surfaces/consumed_w"


class _FromMeans(Metric):
    def __init__(self, formula: Formula, units: str, reads: tuple[str, ...]) -> None:
        self._formula, self.units, self.reads = formula, units, reads

    def episode(self, mean: Rows) -> Array | None:
        return self._formula(mean, self.network)


def figure(units: str, *reads: str) -> Callable[[Formula], Formula]:
    def declare(formula: Formula) -> Formula:
        BUILT_IN[formula.__name__] = _FromMeans(formula, units, reads)
        return formula

    return declare


def _secondary(values: Array, network: Network) -> Array:
    """[..., U], with 0 for primary users and listeners."""
    return values * like(network.users.secondary, values)


def _total(values: Array, counted: np.ndarray) -> Array:
    """[..., X], [X] -> [...]"""
    return np.vecdot(values, counted) if is_numpy(values) else (values * like(counted, values)).sum(-1)


def _carried_bps(mean: Rows, network: Network) -> Array:
    """[..., U]: each secondary user's rate, or what was delivered to it where there are queues."""
    rate_bps = mean[_DELIVERED] / network.scenario.time.slot_s if _DELIVERED in mean else mean[_RATE]
    return _secondary(rate_bps, network)


def _ratio(top: Array, bottom: Array) -> Array:
    return where(bottom > 0, top / where(bottom > 0, bottom, 1.0), math.nan)


def misses_m(flown_m: Array, network: Network) -> dict[int, Array]:
    """How far each UAV that has a destination is from it, after moving by `flown_m`, [..., V, 3]."""
    return {
        index: length(flown_m[..., index, :] - like(uav.destination_m - start_m, flown_m))
        for index, (uav, start_m) in enumerate(zip(network.uavs.specs, network.start_m(), strict=True))
        if uav.destination_m is not None
    }


def _over_slots(each: Array, mean: Rows, network: Network) -> Array:
    """The episode's total, from a mean for each slot."""
    return each * mean["duration_s"] / network.scenario.time.slot_s


def _misses_m(mean: Rows, network: Network) -> dict[int, Array]:
    return misses_m(mean[_VELOCITY] * mean["duration_s"][..., None, None], network) if network.uavs else {}


@figure("bit/s", _RATE)
def sum_rate_bps(mean: Rows, network: Network) -> Array:
    return _total(mean[_RATE], network.users.secondary)


@figure("J", _POWER)
def energy_j(mean: Rows, network: Network) -> Array:
    return mean[_POWER].sum(-1) * mean["duration_s"]


@figure("bit/J", _RATE, _POWER)
def energy_efficiency_bit_per_j(mean: Rows, network: Network) -> Array:
    return _ratio(_carried_bps(mean, network).sum(-1), mean[_POWER].sum(-1))


@figure("1", "primary/violations", "primary/transmissions")
def pu_violation_rate(mean: Rows, network: Network) -> Array | None:
    return (
        mean["primary/violations"] / at_least(mean["primary/transmissions"], 1e-30)
        if network.users.any_primary
        else None
    )


@figure("m", _VELOCITY)
def arrival_error_m(mean: Rows, network: Network) -> Array | None:
    misses_m = list(_misses_m(mean, network).values())
    return namespace(misses_m[0]).max(stack(misses_m, -1), axis=-1) if misses_m else None


@figure("s", "airspace/no_fly_s")
def no_fly_s(mean: Rows, network: Network) -> Array:
    return _over_slots(mean["airspace/no_fly_s"].sum(-1), mean, network)


@figure("m", "airspace/least_separation_m")
def min_separation_m(mean: Rows, network: Network) -> Array:
    return mean["airspace/least_separation_m"]


@figure("s", "airspace/too_close_s")
def too_close_s(mean: Rows, network: Network) -> Array:
    return _over_slots(mean["airspace/too_close_s"], mean, network)


@figure("1", "duration_s")
def completed(mean: Rows, network: Network) -> Array:
    done = mean["duration_s"] > (network.slots - 0.5) * network.scenario.time.slot_s
    for uav, miss_m in _misses_m(mean, network).items():
        done = done & (miss_m <= network.uavs.specs[uav].arrival_tolerance_m)
    return cast(done, float)


@figure("1", _RATE, "users/present")
def fairness(mean: Rows, network: Network) -> Array:
    """Jain's index, over the secondary users who were ever present."""
    each_bps, users = _carried_bps(mean, network), _secondary(mean["users/present"] > 0, network).sum(-1)
    return _ratio(each_bps.sum(-1) ** 2, users * (each_bps**2).sum(-1))


def _ranked_bps(mean: Rows, network: Network) -> tuple[Array, Array]:
    """The mean rates of the secondary users who were ever present, with infinity for the rest; and their number."""
    counted = _secondary(like(mean["users/present"], mean[_RATE]) > 0, network)
    return where(counted, mean[_RATE], math.inf), counted.sum(-1)


@figure("bit/s", _RATE, "users/present")
def min_rate_bps(mean: Rows, network: Network) -> Array:
    rates_bps, count = _ranked_bps(mean, network)
    return where(count > 0, smallest(rates_bps, -1), math.nan)


@figure("bit/s", _RATE, "users/present")
def p5_rate_bps(mean: Rows, network: Network) -> Array:
    """The 5th percentile, interpolated between users."""
    rates_bps, count = map(to_numpy, _ranked_bps(mean, network))
    rising_bps, place = np.sort(rates_bps, -1), 0.05 * (count[..., None] - 1)
    weight = np.maximum(1 - abs(np.arange(rising_bps.shape[-1]) - place), 0)
    return np.where(count > 0, (np.where(rising_bps < math.inf, rising_bps, 0) * weight).sum(-1), np.nan)


@figure("s", "control/decision_time_s")
def decision_time_s(mean: Rows, network: Network) -> Array:
    return mean["control/decision_time_s"]


@figure("bit/s", _RATE)
def primary_rate_bps(mean: Rows, network: Network) -> Array | None:
    return _total(mean[_RATE], network.users.primary) if network.users.any_primary else None


@figure("bit/s", "users/secrecy_bps")
def secrecy_rate_bps(mean: Rows, network: Network) -> Array:
    return _total(mean["users/secrecy_bps"], network.users.secondary)


@figure("J", "uavs/mechanical_power_w")
def mechanical_energy_j(mean: Rows, network: Network) -> Array:
    return mean["uavs/mechanical_power_w"].sum(-1) * mean["duration_s"]


@figure("J", _SURFACES)
def surface_energy_j(mean: Rows, network: Network) -> Array:
    return mean[_SURFACES].sum(-1) * mean["duration_s"]


@figure("J", _CONSUMED)
def total_energy_j(mean: Rows, network: Network) -> Array:
    """Propulsion, the secondary transmitters and every element."""
    stations_w = _total(mean[_CONSUMED], network.stations.secondary)
    propulsion_w = mean[_POWER].sum(-1) if network.uavs else 0.0
    surfaces_w = mean[_SURFACES].sum(-1) if _SURFACES in mean else float(network.surfaces.power_w.sum())
    return (stations_w + surfaces_w + propulsion_w) * mean["duration_s"]


@figure("bit/J", _RATE, _CONSUMED)
def total_energy_efficiency_bit_per_j(mean: Rows, network: Network) -> Array:
    return _ratio(_carried_bps(mean, network).sum(-1) * mean["duration_s"], total_energy_j(mean, network))


@figure("bit/s", _DELIVERED)
def throughput_bps(mean: Rows, network: Network) -> Array:
    return _carried_bps(mean, network).sum(-1)


@figure("s", _DELAYS)
def delay_mean_s(mean: Rows, network: Network) -> Array:
    packets = to_numpy(mean[_DELAYS])
    return _ratio(packets @ np.arange(packets.shape[-1]) * network.scenario.time.slot_s, packets.sum(-1))


def _delay_percentile(percent: int) -> Formula:
    def delay_s(mean: Rows, network: Network) -> Array:
        so_far = to_numpy(mean[_DELAYS]).cumsum(-1)
        slots = (so_far >= so_far[..., -1:] * percent / 100).argmax(-1)
        return np.where(so_far[..., -1] > 0, slots * network.scenario.time.slot_s, np.nan)

    return delay_s


BUILT_IN |= {f"delay_p{percent}_s": _FromMeans(_delay_percentile(percent), "s", (_DELAYS,)) for percent in (50, 95, 99)}


@figure("1", "traffic/dropped_packets", "traffic/arrived_packets")
def drop_rate(mean: Rows, network: Network) -> Array:
    dropped, arrived = (_secondary(mean[f"traffic/{what}_packets"], network).sum(-1) for what in ("dropped", "arrived"))
    return _ratio(dropped, arrived)


def _share_of_chances(name: str) -> Metric:
    return _FromMeans(lambda mean, _: _ratio(mean[name][..., 0], mean[name][..., 1]), "1", (name,))


BUILT_IN |= {
    f"{what}_rate": _share_of_chances(f"sensing/{what}s") for what in ("detection", "false_alarm", "collision")
}


@figure("1", "users/handover")
def handovers(mean: Rows, network: Network) -> Array:
    return _over_slots(mean["users/handover"].sum(-1), mean, network).round()


@figure("s", "duration_s")
def duration_s(mean: Rows, network: Network) -> Array:
    return mean["duration_s"]


@figure("1", "control/cuts")
def cuts(mean: Rows, network: Network) -> Array:
    return _over_slots(mean["control/cuts"], mean, network).round()

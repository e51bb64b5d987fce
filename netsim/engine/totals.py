"""An episode's figures, added up slot by slot on the run's back end, so that gradients reach them."""

import math
from collections import defaultdict

import numpy as np

from netsim.network import Network
from netsim.physics.arrays import Array, at_least, cast, length, like, namespace, running_sums, stack

FIGURES = (
    "sum_rate_bps",
    "energy_j",
    "energy_efficiency_bit_per_j",
    "pu_violation_rate",
    "arrival_error_m",
    "completed",
    "fairness",
    "decision_time_s",
    "primary_rate_bps",
    "mechanical_energy_j",
    "total_energy_j",
    "total_energy_efficiency_bit_per_j",
    "throughput_bps",
    "delay_mean_s",
    "delay_p50_s",
    "delay_p95_s",
    "delay_p99_s",
    "drop_rate",
    "duration_s",
    "cuts",
)
_SUMMED = (
    "users/rate_bps",
    "users/present",
    "traffic/delivered_bits",
    "uavs/power_w",
    "uavs/mechanical_power_w",
    "uavs/velocity_mps",
    "stations/consumed_w",
    "primary/transmissions",
    "primary/violations",
    "control/cuts",
    "control/decision_time_s",
)


class Totals:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._sums: dict[str, Array] = defaultdict(float)

    def add(self, rows: dict[str, Array], running: np.ndarray) -> None:
        """`rows` [n, ...] are already zero in episodes that have ended."""
        for name in _SUMMED:
            if name in rows:
                self._sums[name] = running_sums(self._sums[name], cast(rows[name], float))[-1]
        self._sums["slots"] = self._sums["slots"] + running.sum(0)

    def summary(self) -> dict[str, Array]:
        """Arrays with the leading axes. Figures that do not apply are left out, or NaN in single episodes."""
        network, sums = self._network, self._sums
        scenario, rate_bps = network.scenario, sums["users/rate_bps"]
        xp, slot_s = namespace(rate_bps), scenario.time.slot_s
        slots = like(np.asarray(sums["slots"]), rate_bps)
        counted, secondary = at_least(slots, 1.0), like(~network.users.primary, rate_bps)
        each_bits = (
            like(sums["traffic/delivered_bits"], rate_bps) if network.users.queued.any() else rate_bps * slot_s
        ) * secondary
        bits = each_bits.sum(-1)
        users = ((like(sums["users/present"], rate_bps) > 0) & secondary).sum(-1)
        electronics_w = (sums["stations/consumed_w"] * like(~network.stations.primary, rate_bps)).sum(-1)
        elements_w = sum(
            s.element_power_w * int(n)
            for s, n in zip(scenario.surfaces.values(), network.surfaces.elements, strict=True)
        )
        total_j = (electronics_w + elements_w * slots) * slot_s
        figures = {
            "sum_rate_bps": (rate_bps * secondary).sum(-1) / counted,
            "fairness": _ratio(bits**2, users * (each_bits**2).sum(-1)),
            "decision_time_s": sums["control/decision_time_s"] / np.maximum(sums["slots"], 1),
            "duration_s": slots * slot_s,
            "cuts": sums["control/cuts"],
        }
        if network.users.primary.any():
            figures["primary_rate_bps"] = (rate_bps * ~secondary).sum(-1) / counted
            sent = at_least(sums["primary/transmissions"], 1.0)
            figures["pu_violation_rate"] = sums["primary/violations"] / sent
        if network.users.queued.any():
            figures["throughput_bps"] = bits / (counted * slot_s)
        if network.uavs:
            figures["energy_j"] = sums["uavs/power_w"].sum(-1) * slot_s
            figures["mechanical_energy_j"] = sums["uavs/mechanical_power_w"].sum(-1) * slot_s
            figures["energy_efficiency_bit_per_j"] = _ratio(bits, figures["energy_j"])
            total_j = total_j + figures["energy_j"]
        misses_m, completed = [], slots == network.slots
        for index, (uav, start_m) in enumerate(zip(network.uavs.specs, network.start_m(), strict=True)):
            if uav.destination_m is not None:
                flown_m = sums["uavs/velocity_mps"][..., index, :] * slot_s
                misses_m.append(length(flown_m - like(uav.destination_m - start_m, rate_bps)))
                completed = completed & (misses_m[-1] <= uav.arrival_tolerance_m)
        if misses_m:
            figures["arrival_error_m"] = xp.max(stack(misses_m, -1), axis=-1)
        figures["completed"] = cast(completed, float)
        return figures | {"total_energy_j": total_j, "total_energy_efficiency_bit_per_j": _ratio(bits, total_j)}


def _ratio(top: Array, bottom: Array) -> Array:
    xp = namespace(top)
    return xp.where(bottom > 0, top / xp.where(bottom > 0, bottom, 1.0), math.nan)

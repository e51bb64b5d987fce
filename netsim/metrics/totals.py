"""Adds up what the metrics need, slot by slot and on the run's back end, so that gradients reach the figures."""

import copy

import numpy as np

from netsim.control.metric import Metric
from netsim.control.slot import Rows, Slot
from netsim.network import Network
from netsim.physics.arrays import Array, cast, put


class Totals:
    def __init__(self, network: Network, metrics: dict[str, Metric], device: object) -> None:
        self._network, self._device = network, device
        self._metrics = {name: copy.copy(metric) for name, metric in metrics.items()}
        for metric in self._metrics.values():
            metric.network = network
        self._sums: Rows = {}
        self._slots: Array = 0

    def record(self, slot: Slot) -> None:
        rows, sums = slot.rows, self._sums
        if slot.index == 0:
            read = {name for metric in self._metrics.values() for name in metric.reads}
            sums |= {name: 0 * cast(rows[name], float) for name in read & rows.keys()}
        for name in sums:
            sums[name] += rows[name]
        self._slots = self._slots + slot.running

    def figures(self, counted: Rows) -> Rows:
        """Each figure that applies, [...]. Metrics can read what the nodes `counted` too, and "duration_s"."""
        slots = np.asarray(self._slots, float)
        known = {name: put(total, self._device) for name, total in counted.items()}
        known["duration_s"] = put(slots * self._network.scenario.time.slot_s, self._device)
        slots = put(np.maximum(slots, 1.0), self._device)
        for name, total in self._sums.items():
            known[name] = put(total, self._device) / slots[(..., *(None,) * (total.ndim - slots.ndim))]
        figures = {
            name: metric.episode(known) for name, metric in self._metrics.items() if known.keys() >= {*metric.reads}
        }
        return {name: values for name, values in figures.items() if values is not None}

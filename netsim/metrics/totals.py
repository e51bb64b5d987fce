"""Adds up what the metrics need, slot by slot and on the run's back end, so that gradients reach the figures."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from netsim.control.dataset import Dataset
from netsim.control.metric import Metric
from netsim.control.node import plain_rows
from netsim.control.slot import Rows, Slot
from netsim.errors import RunError
from netsim.metrics.built_in import BUILT_IN
from netsim.network import Network
from netsim.physics.arrays import Array, cast, namespace, put, to_numpy
from netsim.plugins import FAULTS, described

# Keys of a summary, and columns of a study's table or a learning curve.
_TAKEN = {
    *BUILT_IN,
    "episodes",
    "oracle",
    "untrained",
    "per_cell",
    "trace",
    "cell",
    "controller",
    "training",
    "seed",
    "episode",
    "score",
    "step",
    "slots",
    "finished",
    "wall_s",
    "cpu_s",
}


def metrics_of(network: Network) -> dict[str, Metric]:
    """The built-in ones, then the scenario's own."""
    for name, metric in network.metrics.items():
        if name in _TAKEN or name.endswith("_ci95"):
            raise network.scenario.fault(("metrics", name), "a built-in figure or column has this name; choose another")
        if not isinstance(metric, Metric):
            raise network.scenario.fault(
                ("metrics", name), f"{type(metric).__name__} is not a subclass of netsim.Metric"
            )
    metrics = {name: copy.copy(metric) for name, metric in BUILT_IN.items()} | network.metrics
    for metric in metrics.values():
        metric.network = network
    return metrics


class Totals:
    def __init__(self, network: Network, lead: tuple[int, ...], device: object) -> None:
        self._network, self._lead, self._device = network, lead, device
        self.metrics = network.shared(metrics_of) | copy.deepcopy(network.metrics)  # a user's may keep state
        self._by_slot = {name: self.metrics[name] for name in network.metrics if not self.metrics[name].reads}
        self.datasets: dict[str, Dataset] = {}  # of their slot values, once slot 0 has shown the shapes
        self._sums: Rows = {}
        self._slots: Array = 0

    def measure(self, slot: Slot) -> None:
        """Add the row `metrics/NAME` of each metric that has a value in every slot."""
        for name, metric in self._by_slot.items():
            rows = dict(slot.rows) if metric.differentiable else plain_rows(slot.rows)
            value = self._asked(name, f"slot {slot.index}", metric.slot, rows, self._network)
            shape, dataset = tuple(value.shape), f"metrics/{name}"
            declared = self.datasets.setdefault(
                dataset, Dataset("ET", "f8", str(metric.units), shape=shape[len(self._lead) :])
            )
            if shape != self._lead + declared.shape or 0 in shape:
                reason = f"its value has shape {shape}; it must begin with the batch's {self._lead}, and never change"
                raise RunError(f"slot {slot.index}: the metric {name}: {reason}")
            slot.rows[dataset] = value

    def record(self, slot: Slot) -> None:
        """`slot.rows` must be zero in episodes that have ended."""
        rows, sums = slot.rows, self._sums
        if slot.index == 0:
            read = {name for metric in self.metrics.values() for name in metric.reads} | self.datasets.keys()
            zeros = {name: namespace(rows[name]).zeros_like(cast(rows[name], float)) for name in read & rows.keys()}
            sums |= {name: zero[()] for name, zero in zeros.items()}  # NumPy adds scalars ten times as fast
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
            name: metric.episode(known) if name in BUILT_IN else self._own_figure(name, known)
            for name, metric in self.metrics.items()
            if name not in BUILT_IN or known.keys() >= {*metric.reads}
        }
        return {name: values for name, values in figures.items() if values is not None}

    def _own_figure(self, name: str, known: Rows) -> Array | None:
        metric = self.metrics[name]
        if missing := {*metric.reads} - known.keys():
            raise RunError(f"the metric {name} reads {', '.join(sorted(missing))}, which this run does not have")
        means = known if metric.differentiable else {name: to_numpy(mean) for name, mean in known.items()}
        figure = self._asked(name, "at the end", metric.episode, means if metric.reads else means[f"metrics/{name}"])
        if tuple(figure.shape) != self._lead:
            reason = (
                f"its figure has shape {tuple(figure.shape)}; `episode` must give one number an episode, {self._lead}"
            )
            raise RunError(f"the metric {name}: {reason}")
        return figure

    def _asked(self, name: str, when: str, method: Callable[..., Any], *arguments: Any) -> Array:
        """What a user's metric gives, as real numbers."""
        try:
            value = method(*arguments)
        except FAULTS as error:
            reason = described(error, self.metrics[name])
            if isinstance(error, KeyError) and isinstance(arguments[0], dict):
                reason += f"; it can read {', '.join(sorted(arguments[0]))}"
            raise RunError(f"{when}: the metric {name} raised {reason}") from error
        if value is None and method.__name__ == "episode":
            return np.full(self._lead, np.nan)
        plain = to_numpy(value)
        if plain.dtype.kind not in "biuf":
            raise RunError(f"{when}: the metric {name} gave {value!r:.60}; expected real numbers")
        return cast(value, float) if hasattr(value, "requires_grad") else plain.astype(float)

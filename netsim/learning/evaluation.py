"""Evaluation during training: on which worlds, and how often."""

import copy
from collections.abc import Sequence

import numpy as np

from netsim.control import Controller
from netsim.control.assignment import assign
from netsim.engine import Simulation
from netsim.metrics import metrics_of
from netsim.network import Network
from netsim.running import Result, interval, run
from netsim.running.result import merged_units
from netsim.scenario.draws import Seeds

FIRST_SEED = 1_000_000
MAX_EVALUATIONS = 25  # unless the user sets the interval
WORK_RATIO = 10  # training's work over evaluation's


class Evaluation:
    """The same episodes every time, shared evenly among the varied scenarios, so that scores are paired."""

    def __init__(self, networks: Sequence[Network], episodes: int) -> None:
        count = min(len(networks), episodes)
        chosen = np.linspace(0, len(networks) - 1, count).round().astype(int)
        self._networks = [_without_held_out(networks[index]) for index in chosen]
        self._episodes = episodes // count
        self.units = merged_units(
            {name: str(metric.units) for name, metric in network.shared(metrics_of).items()}
            for network in self._networks
        )

    def run(self, controller: Controller) -> Result:
        results = [
            run(
                network,
                controller,
                seed=FIRST_SEED + index,
                episodes=self._episodes,
                batch=256,
                record="none",
            )
            for index, network in enumerate(self._networks)
        ]
        first = results[0]
        absent = np.full(self._episodes, np.nan)  # a varied key may add or remove a metric
        figures = {name: np.concatenate([one.figures.get(name, absent) for one in results]) for name in self.units}
        return Result(first.scenario, first.controller, first.oracle, figures, None, self.units)

    def applies(self, figure: str, controller: Controller) -> bool:
        """Whether a figure can have a value here, as a delay can where there are queues, even if it has none yet."""
        return any(
            figure in Simulation(network, assign(network, controller), Seeds(FIRST_SEED), [], slots=1).run()
            for network in self._networks
        )

    def earned(self, steps: float, slots: float) -> bool:
        """Whether that much training outweighs an evaluation. Work is counted, not timed, so that runs repeat."""
        own_slots = self._episodes * sum(network.slots for network in self._networks)
        return steps >= WORK_RATIO * len(self._networks) and not 0 < slots < WORK_RATIO * own_slots


def _without_held_out(network: Network) -> Network:
    """Evaluation picks the best weights, so it must not see the channels on which they will be judged."""
    if network.channel_file:
        file, network = network.channel_file, copy.copy(network)
        network.channel_file = file.for_training()
    return network


def curve_row(result: Result) -> dict[str, float]:
    """Each figure that applies, with the half-width of its 95% interval."""
    row = {}
    for name, values in result.figures.items():
        if not np.isnan(values).all():
            row[name], row[f"{name}_ci95"] = interval(values)
    return row

"""A batch of training episodes, with every slot kept and gradients intact."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from netsim.control.assignment import Controllers, assign
from netsim.control.slot import Rows, Slot
from netsim.engine import Simulation
from netsim.errors import InputError
from netsim.network import Network
from netsim.physics.arrays import Array, join, put
from netsim.running.batches import require_fit
from netsim.running.run import network_of
from netsim.scenario import Overrides, ScenarioSource
from netsim.scenario.draws import Seeds


@dataclass(frozen=True)
class Rollout:
    """What `rollout` gives back. Indexing it by a trace dataset's name gives [B, T, ...]."""

    summary: dict[str, Array]  #: each figure that applies, [B]
    _slots: list[Rows]
    device: Any

    def __getitem__(self, name: str) -> Array:
        if name not in self._slots[0]:
            raise InputError(f"a rollout keeps no {name!r}; it has {', '.join(self._slots[0])}")
        return join([put(rows[name], self.device)[:, None] for rows in self._slots], 1)


class _Keeper:
    def __init__(self, watch: Callable[[Rows], None] | None) -> None:
        self.slots: list[Rows] = []
        self._watch = watch

    def record(self, slot: Slot) -> None:
        rows = {name: row for name, row in slot.rows.items() if not name.startswith("channels/")}
        self.slots.append(rows | {"running": slot.running})
        if self._watch:
            self._watch(self.slots[-1])


def rollout(
    scenario: ScenarioSource | Network,
    controller: Controllers = None,
    *,
    batch: int = 1,
    device: Any = "cpu",
    seed: int = 0,
    episodes: Sequence[int] | None = None,
    overrides: Overrides = (),
    training: bool = True,
    watch: Callable[[Rows], None] | None = None,
) -> Rollout:
    """Run `batch` episodes together, on a torch `device` (or on NumPy, if it is None), with no trace.

    Training worlds are apart from those of `run`, whatever the seed; `training=False` gives `run`'s.
    `episodes` lists their numbers in place of 0 to `batch` - 1. Pass a Network to lay a scenario out only once.
    `watch` is given each slot's true rows as the slot ends, for a learner that updates within an episode.
    """
    network = network_of(scenario, overrides)
    assignments, keeper = assign(network, controller), _Keeper(watch)
    count = batch if episodes is None else len(episodes)
    require_fit("the batch", count, network, assignments, keeps_slots=True, on_torch=device is not None)
    seeds = Seeds(seed, range(batch) if episodes is None else episodes, training)
    summary = Simulation(network, assignments, seeds, [keeper], device).run()
    return Rollout({name: put(values, device) for name, values in summary.items()}, keeper.slots, device)

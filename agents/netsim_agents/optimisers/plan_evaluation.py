"""Plans, and what the engine makes of them in the episode's own world."""

import copy
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from netsim import Action, Controller, Network, Observation, Rollout, Setup, rollout
from netsim.control.action import FIELDS
from netsim.physics.arrays import length
from netsim_agents.optimisers.objectives import Objective

_ROWS = ("running", "radio/schedule", "radio/beams", "users/active", "users/rate_bps")
_UAV_ROWS = ("uavs/position_m", "uavs/velocity_mps", "uavs/acceleration_mps2", "uavs/power_w")
_TRAFFIC_ROWS = ("traffic/delivered_bits", "traffic/queue_bits", "traffic/dropped_packets")


@dataclass(frozen=True)
class Plan:
    """Commands for every slot, with their outcome. Arrays have the slot axis T first."""

    commands: Action
    rows: dict[str, np.ndarray]  # by trace dataset
    objective: float  # bit/J for the efficiency of a flight, and otherwise bit/s
    arrives: bool  # and keeps the airspace on the way
    violation_rate: float

    @property
    def rank(self) -> tuple[bool, float, float]:
        """Constraints come first."""
        return self.arrives, -self.violation_rate, self.objective


class _Script(Controller):
    """Issues fixed commands, [B, T, ...], for the parts that have them."""

    batched = True

    def __init__(self, fields: dict[str, np.ndarray]) -> None:
        self._fields = fields
        self.controls = tuple(part for part, names in FIELDS.items() if names[0] in fields)

    def act(self, obs: Observation) -> Action:
        return Action(**{name: values[:, obs.slot] for name, values in self._fields.items()})


class PlanEvaluation:
    """Runs commands through the engine, so that a plan's objective is exactly what a run will score."""

    def __init__(self, setup: Setup, objective: Objective, rule: Callable[[Action], Controller]) -> None:
        """`rule(commands)` makes the controller for the parts that these leave open."""
        self._objective, self._rule = objective, rule
        self._seeds, self._real = setup.future.seeds, setup.network
        scenario = setup.scenario
        # Reports have their own random streams, so making them perfect changes no other draw.
        self._ideal = copy.copy(self._real)
        self._ideal.scenario = scenario.model_copy(update={"csi": type(scenario.csi)()})

    def unaided(self, commands: Action) -> list[Plan]:
        """What the rule does with the parts left open: with perfect reports, and with the scenario's own."""
        same = self._real.scenario.csi == self._ideal.scenario.csi
        return [self._run(network, [commands])[0] for network in [self._ideal, self._real][: 2 - same]]

    def evaluate(self, *commands: Action) -> list[Plan]:
        """Each must leave the same parts open. Those go to the rule, with perfect reports."""
        together = self._ideal.scenario.in_step and self._rule(commands[0]).batched
        batches = [list(commands)] if together else [[one] for one in commands]
        return [plan for batch in batches for plan in self._run(self._ideal, batch)]

    def _run(self, network: Network, commands: list[Action]) -> list[Plan]:
        given = [name for name, values in vars(commands[0]).items() if values is not None]
        script = _Script({name: np.stack([getattr(one, name) for one in commands]) for name in given})
        present = {part for part in FIELDS if network.devices(part)}
        cast = [
            one
            for one, parts in (
                (script, present & {*script.controls}),
                (self._rule(commands[0]), present - {*script.controls}),
            )
            if parts
        ]
        seeds = self._seeds
        episodes = seeds.numbers * len(commands)
        run = rollout(network, cast, device=None, seed=seeds.seed, episodes=episodes, training=seeds.training)
        names = _ROWS + _UAV_ROWS * bool(network.uavs) + _TRAFFIC_ROWS * bool(network.users.queued.any())
        rows = {name: self._padded(name, run) for name in names + ("surfaces/coefficients",) * bool(network.surfaces)}
        return [
            self._plan({name: row[index] for name, row in rows.items()}, {k: v[index] for k, v in run.summary.items()})
            for index in range(len(commands))
        ]

    def _padded(self, name: str, run: Rollout) -> np.ndarray:
        """A run stops when a battery is flat."""
        row = run[name]
        missing = [(0, self._real.slots - row.shape[1] if axis == 1 else 0) for axis in range(row.ndim)]
        return np.pad(row, missing, constant_values=-(name == "radio/schedule"))

    def _plan(self, rows: dict[str, np.ndarray], summary: dict[str, float]) -> Plan:
        network, applied = self._real, rows.get("surfaces/coefficients")
        # The trace holds amplitudes after the hardware's loss, which would be lost again if they were commanded.
        coefficients = None if applied is None else np.sign(applied)
        commands = Action(rows.get("uavs/acceleration_mps2"), coefficients, rows["radio/schedule"], rows["radio/beams"])
        last = max(int(rows["running"].sum()) - 1, 0)
        arrives = not (summary.get("no_fly_s") or summary.get("too_close_s"))
        for uav, spec in enumerate(network.uavs.specs):
            if spec.destination_m is not None and network.uavs.commanded[uav]:
                end_m = (
                    rows["uavs/position_m"][last, uav]
                    + rows["uavs/velocity_mps"][last, uav] * network.scenario.time.slot_s
                )
                arrives &= bool(length(end_m - spec.destination_m) <= spec.arrival_tolerance_m)
        figure = next(
            name for name in ("energy_efficiency_bit_per_j", "throughput_bps", "sum_rate_bps") if name in summary
        )
        value = float(np.nan_to_num(summary[figure]))
        if not (self._objective.is_plain_sum and self._objective.per_joule):
            value = self._value(rows, summary.get("energy_j", 0.0))
        return Plan(commands, rows, value, arrives, summary.get("pu_violation_rate", 0.0))

    def _value(self, rows: dict[str, np.ndarray], energy_j: float) -> float:
        """The objective, from the bits of the users who ever had data."""
        time = self._real.scenario.time
        bits = rows["users/rate_bps"].sum(0, float) * time.slot_s
        if "traffic/delivered_bits" in rows:
            bits = np.where(self._real.users.queued, rows["traffic/delivered_bits"].sum(0), bits)
        value = self._objective.value(bits, rows["users/active"].sum(0) > 0)
        return value / (energy_j if self._objective.per_joule and energy_j > 0 else time.duration_s)

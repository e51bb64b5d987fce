"""What every environment does: it runs the engine from one of the policy's decisions to the next."""

from typing import Any, NamedTuple

import gymnasium
import numpy as np

from netsim.control import Observation
from netsim.control.assignment import Controllers, assign, listed
from netsim.control.slot import Rows, Slot
from netsim.engine import Simulation
from netsim.errors import InputError
from netsim.learning.coding import Coding
from netsim.learning.options import Names, Options, names_of
from netsim.learning.scoring import RewardSource, Scoring
from netsim.network import Network
from netsim.nodes.decider import Remote
from netsim.running.batches import require_fit
from netsim.running.run import network_of
from netsim.scenario import PARTS, Overrides, ScenarioSource
from netsim.scenario.draws import Seeds


class Step(NamedTuple):
    """Arrays have the mission's leading axes."""

    seen: Any
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    info: dict[str, Any]  # arrays, and under "slot" a dict of them


def stand_in(network: Network, controls: Names | None, devices: Names | None) -> Remote:
    """A controller that takes the policy's devices."""
    may_jam = devices is not None and bool(network.jammers())  # only a controller that names a jammer commands it
    present = tuple(part for part in PARTS if network.devices(part) or (part == "radio" and may_jam))
    remote = Remote(present if controls is None else names_of(controls))
    remote.label, remote.devices = "the environment", None if devices is None else names_of(devices)
    if devices is None and network.scenario.control.view != "shared":  # one policy takes them, and not one a cell
        remote.devices = tuple(name for part in PARTS for name in network.devices(part))
    if not remote.controls or not set(remote.controls) <= set(present):
        raise InputError(f"controls must be some of {present} in {network.scenario.name}, not {remote.controls}")
    return remote


class Episodes:
    """Which come next. A seed starts again at its episode 0; without one, the next episodes follow."""

    def __init__(self) -> None:
        self._seed: int | None = None
        self._first = 0

    def next(self, seed: int | None, rng: np.random.Generator, count: int) -> tuple[int, int]:
        """Their seed, and the first of them."""
        if seed is not None or self._seed is None:
            self._seed, self._first = int(rng.integers(2**63)) if seed is None else seed, 0
        self._first += count
        return self._seed, self._first - count


class Mission:
    """`lead` is (), or (B,) for a batch of episodes that end together."""

    without_batches = 'use vectorization_mode="sync", or Stable-Baselines3\'s make_vec_env'

    def __init__(
        self,
        lead: tuple[int, ...],
        scenario: ScenarioSource | Network = "irs-uav",
        controls: Names | None = None,
        *,
        devices: Names | None = None,
        controller: Controllers = None,
        overrides: Overrides = (),
        reward: RewardSource = None,
        truncate: bool = False,
        training: bool = True,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self.network = network = network_of(scenario, overrides)
        if render_mode not in (None, "rgb_array"):
            raise InputError(f'render_mode must be "rgb_array" or None, not {render_mode!r}')
        self._remote = stand_in(network, controls, devices)
        self._assignments = assign(network, [self._remote, *listed(controller)])
        if lead:
            require_fit("num_envs", lead[0], network, self._assignments)
            if lead[0] > 1 and not network.scenario.in_step:
                raise InputError(f"with jitter, episodes cannot stay in step; {self.without_batches}")
        self._coding = self._coding_for(options)
        self._lead, self._truncate, self._training, self.render_mode = lead, truncate, training, render_mode
        self._episodes, self._slots = Episodes(), list[Slot]()
        self._obs: Observation | None = None  # awaiting a decision
        self._shown: Observation | None = None
        self._flown_m: list[np.ndarray] = []
        self._simulation = Simulation(network, self._assignments, Seeds(0, 0, True))
        example = self._simulation.next_decision()
        assert example is not None
        self._scoring = self._scoring_for(reward)
        self._coding.reset(self._remote.setup)
        self.spaces = self._coding.spaces(example)

    def _coding_for(self, options: dict[str, Any]) -> Any:
        return Coding(self.network, self._assignments[0].indices, Options.of(options))

    def _scoring_for(self, reward: RewardSource) -> Scoring:
        return Scoring(self.network, self._lead, reward)

    @property
    def over(self) -> bool:
        return self._obs is None

    def record(self, slot: Slot) -> None:
        self._slots.append(slot)

    def reset(self, seed: int | None, rng: np.random.Generator) -> Any:
        return self.start(*self._episodes.next(seed, rng, self._lead[0] if self._lead else 1))

    def start(self, seed: int, first: int) -> Any:
        seeds = Seeds(seed, range(first, first + self._lead[0]) if self._lead else first, self._training)
        self._slots, self._obs, self._flown_m = [], None, []
        self._simulation.env.close()
        self._simulation = Simulation(self.network, self._assignments, seeds, [self])
        self._coding.reset(self._remote.setup)
        self._scoring.reset()
        self._obs = self._simulation.next_decision()
        assert self._obs is not None
        return self._show(self._obs)

    def step(self, chosen: Any) -> Step:
        if self._obs is None:
            raise gymnasium.error.ResetNeeded("no episode is running; call reset first")
        simulation = self._simulation
        simulation.answer(self._coding.command(self._obs, chosen))
        self._obs = None  # a failure below ends the episode
        self._obs = obs = simulation.next_decision()
        slots, self._slots = self._slots, []
        running, figures, never = slots[-1].running, self._scoring.figures(slots), np.zeros(self._lead, bool)
        reward = self._scoring.reward(slots)
        if obs is not None:
            return Step(self._show(obs), reward, never, never.copy(), {"running": running, "slot": figures})
        summary = self._summary()
        timed_out = running & self._truncate  # a flat battery is a true end
        seen, reward = self._show(simulation.last_observation()), reward + self._scoring.final_reward(summary)
        return Step(seen, reward, ~timed_out, timed_out, {"running": never, "slot": figures} | summary)

    def _summary(self) -> Rows:
        """Wall time is left out, so that a seed and its actions settle everything returned."""
        summary = self._simulation.summary()
        return {name: np.broadcast_to(x, self._lead) for name, x in summary.items() if name != "decision_time_s"}

    def _show(self, obs: Observation) -> Any:
        self._shown = obs
        if self.render_mode:
            self._flown_m.append(obs.uavs.position_m)
        return self._coding.observe(obs)

    def close(self) -> None:
        """It holds nothing but memory."""

    def frames(self) -> list[np.ndarray] | None:
        """An RGB image of each episode; None without a render mode."""
        if not self.render_mode:
            gymnasium.logger.warn('nothing is drawn without render_mode="rgb_array"')
            return None
        if self._shown is None:
            raise gymnasium.error.ResetNeeded("there is nothing to draw; call reset first")
        from netsim.learning.rendering import frame  # matplotlib is slow to load

        flown_m = np.array(self._flown_m)
        if not self._lead:
            return [frame(self._shown, flown_m)]
        return [frame(self._shown.episode(index), flown_m[:, index]) for index in range(self._lead[0])]


def plain(info: dict[str, Any]) -> dict[str, Any]:
    """One episode's info, with Python's own numbers."""
    return {name: plain(x) if isinstance(x, dict) else _plain_array(np.array(x)) for name, x in info.items()}


def _plain_array(values: np.ndarray) -> Any:
    return values if values.ndim else values.item()

"""`Network-v0`: any scenario as a Gymnasium environment, alone or on the engine's batch axis."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from netsim.control import Observation
from netsim.control.assignment import Controllers, assign
from netsim.control.slot import Slot
from netsim.engine import Simulation
from netsim.errors import InputError, RunError
from netsim.learning.coding import Coding, Names, Observer, names_of
from netsim.learning.rewards import Reward, Rows
from netsim.network import Network
from netsim.nodes.decider import Remote
from netsim.running.batches import require_fit
from netsim.running.run import network_of
from netsim.scenario import PARTS, Overrides, ScenarioSource
from netsim.scenario.draws import Seeds


class _Mission:
    """What both environments do. `lead` is () or (B,)."""

    def __init__(
        self,
        lead: tuple[int, ...],
        scenario: ScenarioSource | Network = "irs-uav",
        controls: Names | None = None,
        *,
        devices: Names | None = None,
        controller: Controllers = None,
        overrides: Overrides = (),
        structured: bool = False,
        observation: Observer | None = None,
        reward: Callable[[Rows, Network], Any] | None = None,
        training: bool = True,
        render_mode: str | None = None,
    ) -> None:
        self.network = network = network_of(scenario, overrides)
        if render_mode is not None:
            raise InputError("the environment draws nothing; run the policy as a controller and view its trace")
        for name, given in {"observation": observation, "reward": reward}.items():
            if not (given is None or callable(given)):
                raise InputError(f"{name} must be a function, not {given!r}")
        present = tuple(part for part in PARTS if network.devices(part))
        remote = Remote(present if controls is None else names_of(controls))
        remote.label, remote.devices = "the environment", None if devices is None else names_of(devices)
        if not remote.controls or not set(remote.controls) <= set(present):
            raise InputError(f"controls must be some of {present} in {network.scenario.name}, not {remote.controls}")
        others = [] if controller is None else controller if isinstance(controller, list | tuple) else [controller]
        self._assignments = assign(network, [remote, *others])
        self._coding = Coding(network, self._assignments[0].indices, structured, observation)
        self._lead, self._reward, self._training = lead, reward or Reward(), training
        self._seed: int | None = None
        self._episode, self._slots = 0, list[Slot]()
        self._obs: Observation | None = None
        example = Simulation(network, self._assignments, Seeds(0, 0, True)).next_decision()
        assert example is not None
        self.spaces = self._coding.observation_space(example), self._coding.action_space()

    def record(self, slot: Slot) -> None:
        self._slots.append(slot)

    def reset(self, seed: int | None, rng: np.random.Generator) -> Any:
        """A seed starts again at its episode 0; without one, the next episodes follow."""
        if seed is not None or self._seed is None:
            self._seed, self._episode = int(rng.integers(2**63)) if seed is None else seed, 0
        first, self._episode = self._episode, self._episode + (self._lead[0] if self._lead else 1)
        seeds = Seeds(self._seed, range(first, self._episode) if self._lead else first, self._training)
        self._slots, self._obs = [], None
        self._simulation = Simulation(self.network, self._assignments, seeds, [self])
        self._obs = self._simulation.next_decision()
        assert self._obs is not None
        return self._coding.observe(self._obs)

    def step(self, chosen: Any) -> tuple[Any, np.ndarray, bool, Rows]:
        """The next observation, the summed reward [...], whether the mission is over, and the info [...]."""
        if self._obs is None:
            raise gymnasium.error.ResetNeeded("no episode is running; call reset first")
        simulation = self._simulation
        simulation.answer(self._coding.action(self._obs, chosen))
        self._obs = None  # a failure below ends the episode
        self._obs = simulation.next_decision()
        slots, self._slots = self._slots, []
        reward = sum(map(self._slot_reward, slots))
        info = {"running": slots[-1].running & (self._obs is not None)}
        if self._obs is None:
            # Wall time is left out, so that a seed and its actions settle everything returned.
            summary = {name: np.asarray(x) for name, x in simulation.summary().items() if name != "decision_time_s"}
            info |= summary
            if final := getattr(self._reward, "final", None):
                reward = reward + final(summary, self.network)
        if not np.isfinite(reward).all():
            raise RunError(f"the reward is not finite in slot {slots[0].index}")
        return (
            self._coding.observe(self._obs or simulation.last_observation()),
            np.asarray(reward),
            self._obs is None,
            info,
        )

    def _slot_reward(self, slot: Slot) -> np.ndarray:
        if not slot.running.any():
            return np.zeros(self._lead)
        reward = self._reward(slot.rows, self.network)
        if np.shape(reward) != self._lead:
            raise RunError(f"the reward has shape {np.shape(reward)}; expected {self._lead}, a number for each episode")
        return np.where(slot.running, np.asarray(reward, float), 0.0)


class NetworkEnv(gymnasium.Env):
    """A step is one decision on the parts in `controls`; other controllers run the rest."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._mission = _Mission((), *arguments, **options)
        self.network, (self.observation_space, self.action_space) = self._mission.network, self._mission.spaces

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self._mission.reset(seed, self.np_random), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        seen, reward, over, info = self._mission.step(action)
        return seen, float(reward), over, False, {name: value.item() for name, value in info.items()}


class NetworkVectorEnv(VectorEnv):
    """`num_envs` episodes in one engine. They end together, and the step after that resets them all."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(self, num_envs: int = 1, *arguments: Any, **options: Any) -> None:
        self.num_envs, self._over = num_envs, False
        self._mission = _Mission((num_envs,), *arguments, **options)
        self.network = self._mission.network
        if num_envs > 1 and not self.network.scenario.in_step:
            raise InputError('with jitter, episodes cannot stay in step; use vectorization_mode="sync"')
        require_fit("num_envs", num_envs, self.network)
        self.single_observation_space, self.single_action_space = self._mission.spaces
        self.observation_space, self.action_space = (batch_space(space, num_envs) for space in self._mission.spaces)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if options and not np.all(options.get("reset_mask", True)):
            raise InputError("the episodes of this vector environment can only be reset together")
        super().reset(seed=seed)
        self._over = False
        return self._mission.reset(seed, self.np_random), {}

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        never = np.zeros(self.num_envs, bool)
        if self._over:
            return self.reset()[0], np.zeros(self.num_envs), never, never.copy(), {}
        seen, reward, self._over, info = self._mission.step(actions)
        info = {name: np.broadcast_to(values, self.num_envs).copy() for name, values in info.items()}
        return seen, reward, never | self._over, never, info | {f"_{name}": ~never for name in info}

"""The learner's options."""

import math
from dataclasses import dataclass, fields
from typing import Any

from netsim import InputError
from netsim.control.loading import construct
from netsim.errors import require_whole

# The paper prints no hyperparameters, so its preset is its method: one reward, one discount, one episode at a time.
PRESETS: dict[str, dict[str, Any]] = {
    "tuned": {},
    "paper": {
        "guard": False,
        "frames": False,
        "split_reward": False,
        "reward": "ratio",
        "warm_episodes": 0,
        "episodes": 1,
        "updates_per_slot": 1.0,
        "minibatch": 16,
        "replay": 20_000,
        "learning_rate": 3e-4,
        "polyak": 0.005,
    },
}
_SHARES = ("discount", "schedule_discount", "polyak", "epsilon")
_SIZES = {"episodes": 4096, "minibatch": 65_536, "replay": 10_000_000, "width": 4096, "local_width": 1024}


@dataclass(frozen=True)
class Settings:
    actions: str = "full"  # or "compact"
    guard: bool = True
    frames: bool = True  # beams and phases relative to the channel, in place of antenna coordinates
    width: int = 96  # of the layers that see the mission
    local_width: int = 32  # of the layers that subchannels or elements share

    reward: str = "difference"  # rate less power, which favours the ratio of sums; or "ratio", the paper's
    split_reward: bool = True  # each subchannel, and the surface, answers for its own part
    power_penalty: float = 0.1
    modulus_penalty: float = 0.01
    speed_penalty: float = 0.05
    acceleration_penalty: float = 0.05
    interference_penalty: float = 0.03
    arrival_penalty: float = 30.0
    correction_penalty: float = 0.1  # on what the arrival guard changed

    discount: float = 0.97
    schedule_discount: float = 0.2  # the D3QN's, where the reward is split
    learning_rate: float = 1.5e-3
    polyak: float = 0.03
    temperature: float = 0.02  # at the start
    target_entropy: float = -1.0  # for each number in an action
    epsilon: float = 0.1

    warm_episodes: int = 64
    episodes: int = 32  # in one step
    updates_per_slot: float = 0.1
    minibatch: int = 192
    replay: int = 60_000  # transitions

    def __post_init__(self) -> None:
        for name, allowed in {"actions": ("full", "compact"), "reward": ("difference", "ratio")}.items():
            if getattr(self, name) not in allowed:
                raise InputError(f"{name} must be {' or '.join(allowed)}, not {getattr(self, name)!r}")
        for field in fields(self):
            name, value = field.name, getattr(self, field.name)
            if field.type is int:
                require_whole(name, value, int(name in _SIZES), _SIZES.get(name, 100_000))
            elif field.type is float:
                low, high = -math.inf if name == "target_entropy" else 0, 1 if name in _SHARES else math.inf
                if not (math.isfinite(value) and low <= value <= high):
                    raise InputError(f"{name} must be a finite number from {low} to {high}, not {value!r}")
        if not (self.temperature and self.learning_rate and self.updates_per_slot):
            raise InputError("temperature, learning_rate and updates_per_slot must be above 0")

    @property
    def compact(self) -> bool:
        return self.actions == "compact"

    def form(self) -> dict[str, Any]:
        """The options that a trained policy keeps."""
        return {name: getattr(self, name) for name in ("actions", "guard", "frames", "width", "local_width")}


def settings_of(preset: str, options: dict[str, Any]) -> Settings:
    if preset not in list(PRESETS):
        raise InputError(f"preset must be {' or '.join(PRESETS)}, not {preset!r}")
    return construct(Settings, "d3qn-sac", PRESETS[preset] | options)

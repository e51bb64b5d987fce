"""The learner's options."""

from dataclasses import dataclass
from typing import Any

from netsim import InputError
from netsim_agents.learners.d3qn_sac.options import Options

# What `preset=paper` meant in release 0.1.0, whose training folders resume with it.
JOINT: dict[str, Any] = {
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
}


@dataclass(frozen=True)
class Settings(Options):
    kept_with_weights = ("actions", "guard", "frames", "width", "local_width")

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
        super().__post_init__()

    @property
    def compact(self) -> bool:
        return self.actions == "compact"

"""Line 1 of Algorithm 1. The paper prints no values."""

from dataclasses import dataclass

from netsim_agents.learners.d3qn_sac.options import Options


@dataclass(frozen=True)
class Settings(Options):
    guard: bool = False
    width: int = 96  # of the layers that see the whole state
    local_width: int = 12  # of the layers that users, subcarriers or elements share

    # The betas of eq. 26, whose efficiency is in Mbit/J.
    power_penalty: float = 0.1
    modulus_penalty: float = 0.1
    speed_penalty: float = 0.1
    acceleration_penalty: float = 0.1
    interference_penalty: float = 0.3
    arrival_penalty: float = 4.0

    discount: float = 0.95
    learning_rate: float = 1e-3
    polyak: float = 0.02
    temperature: float = 1e-4  # at the start
    target_entropy: float = -1.2  # for each number in an action
    epsilon: float = 0.1  # the chance of a random schedule

    episodes: int = 5  # in one step, one after another
    updates_per_slot: float = 1.0
    minibatch: int = 48
    replay: int = 20_000  # transitions

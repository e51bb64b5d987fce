"""The default preset's options."""

from dataclasses import dataclass

from netsim_agents.learners.d3qn_sac.options import Options


@dataclass(frozen=True)
class Settings(Options):
    guard: bool = True
    width: int = 128  # of the flight's layers
    local_width: int = 48  # of the layers that users or subchannels share

    interference_penalty: float = 1.0  # without the guard: bit/s/Hz for each doubling of the leak beyond the limit
    arrival_penalty: float = 30.0
    correction_penalty: float = 0.03  # on what the arrival guard changed

    discount: float = 0.995  # the flight's
    lookahead: int = 3  # rewards that the flight's critics see before they rely on their own forecast
    schedule_discount: float = 0.3  # from one round of a slot's schedule to the next
    wait_discount: float = 0.9  # on a gain in delivered bits, for each slot until it comes
    learning_rate: float = 1.5e-3
    polyak: float = 0.02
    temperature: float = 0.02  # at the start
    target_entropy: float = -1.5  # for each number in an action, at the end; it starts 1.5 higher
    drift: float = 0.25  # of a slowly changing offset to the exploring flight's numbers; it falls to 0
    epsilon: float = 0.05

    episodes: int = 64  # in one step
    updates_per_slot: float = 0.06  # of the flight; the other heads get a fifth as many
    minibatch: int = 256
    replay: int = 150_000  # of the flight's transitions; the other heads keep a fifth as many

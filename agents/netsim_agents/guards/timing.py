"""When a command takes effect, and for how long it may stay in force."""

import math

from netsim import Network


def lag_slots(network: Network, part: str) -> int:
    """Slots from a decision to the first transmission or manoeuvre that it governs."""
    return network.timing.command_lag(part)[0]


def risk_per_device(network: Network, risk: float) -> float:
    """Any station or surface that misses a command can cause a violation, so they share the risk."""
    return risk / max(len(network.devices("radio")) + len(network.devices("surface")), 1)


def losses_in_a_row(network: Network, part: str, risk: float) -> int:
    """The longest run of lost commands that is more likely than `risk`."""
    loss = network.scenario.delivery(part).loss
    return 0 if loss <= risk else math.ceil(math.log(risk) / math.log(min(loss, 0.999))) - 1


def hold_slots(network: Network, part: str, risk: float) -> int:
    """Further slots for which a command stays in force, in all but a share `risk` of cases."""
    scenario, (least, most) = network.scenario, network.timing.command_lag(part)
    losses = losses_in_a_row(network, part, risk)
    return scenario.time.every(scenario.part(part).period_s) * (1 + losses) - 1 + most - least

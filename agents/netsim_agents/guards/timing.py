"""When a command takes effect, and for how long it may stay in force."""

import math

from netsim import Scenario


def lag_slots(scenario: Scenario, part: str, extra_s: float = 0.0) -> int:
    """Slots from a decision to the first transmission or manoeuvre that it governs."""
    return scenario.time.slots_late(scenario.part(part).latency_s + scenario.delivery(part).delay_s + extra_s)


def hold_slots(scenario: Scenario, part: str, risk: float) -> int:
    """Further slots for which a command stays in force, in all but a share `risk` of cases."""
    link = scenario.delivery(part)
    losses = 0 if link.loss <= risk else math.ceil(math.log(risk) / math.log(min(link.loss, 0.999))) - 1
    jitter = lag_slots(scenario, part, link.jitter_s) - lag_slots(scenario, part)
    return scenario.time.every(scenario.part(part).period_s) * (1 + losses) - 1 + jitter

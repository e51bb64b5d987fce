"""Surfaces that do more than reflect, in words."""

from netsim.scenario import Scenario
from netsim.scenario.base import OwnModel
from netsim.scenario.models.surface import Active, Star


def surface_facts(scenario: Scenario) -> list[tuple[str, str]]:
    """A heading and a few words for each one that is not passive."""
    facts = []
    for name, surface in scenario.surfaces.items():
        if isinstance(mode := surface.mode, OwnModel):
            words = f"your own model, {mode.model.rpartition(':')[2]}"
        elif isinstance(mode, Star):
            words = f"STAR, by {mode.protocol.replace('-', ' ')}"
        elif isinstance(mode, Active):
            words = f"active, with a budget of {mode.max_power_dbm:g} dBm and a gain of up to {mode.max_gain_db:g} dB"
        else:
            continue
        facts.append((f"Surface {name}", words))
    return facts

"""Scenario files, read into a validated, frozen Scenario."""

from netsim.scenario.load import Overrides, ScenarioSource, find_scenario, load_scenario, parse_value, shipped
from netsim.scenario.schema import PARTS, Scenario, entry_of

__all__ = [
    "PARTS",
    "Overrides",
    "Scenario",
    "ScenarioSource",
    "entry_of",
    "find_scenario",
    "load_scenario",
    "parse_value",
    "shipped",
]

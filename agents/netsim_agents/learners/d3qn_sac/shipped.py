"""Which of the shipped weights suit a scenario."""

from functools import cache

from netsim import InputError, Network, Scenario, load_scenario
from netsim.errors import note
from netsim_agents.learners.d3qn_sac.form import fitting_station

# For each preset, the scenario that each file was trained on.
FILES = {
    "tuned": {"irs-uav": "d3qn-sac", "irs-uav-relay": "d3qn-sac-relay", "irs-uav-deadline": "d3qn-sac-deadline"},
    "paper": {"irs-uav": "d3qn-sac-paper"},
}
_COMPARED = ("time", "spectrum", "uavs", "stations", "surfaces", "users", "channels", "link", "csi", "commands")


def nearest_scenario(preset: str, network: Network) -> str:
    """An InputError if none is of its kind, and a note if the nearest is not the same."""
    name = next((name for name in FILES[preset] if _trained_on(name)[1] == _kind(network)), None)
    if name is None:
        known = ", ".join(FILES[preset])
        raise InputError(
            f"the shipped weights are for {known}, and none for {_kind(network)}; make some with `netsim train`"
        )
    scenario = _trained_on(name)[0]
    if other := [key for key in _COMPARED if getattr(scenario, key) != getattr(network.scenario, key)]:
        note(f"d3qn-sac's shipped weights may score far less here: {name} has other {' and '.join(other)}")
    return name


@cache
def _trained_on(name: str) -> tuple[Scenario, str]:
    scenario = load_scenario(name)
    return scenario, _kind(Network(scenario))


def _kind(network: Network) -> str:
    station = fitting_station(network)
    place = "on it" if network.stations.uav[station] >= 0 else "on the ground"
    traffic = "queues" if network.users.queued[network.stations.members[station]].any() else "full buffers"
    return f"a {type(network.airframes[0]).__name__} with the station {place} and {traffic}"

"""The users' detectors in words and tables, for `check` and `inspect`."""

import numpy as np
from rich.table import Table

from netsim.network import Network
from netsim.physics.detection import false_alarm_probability
from netsim.physics.units import to_db
from netsim.report.tables import counted, number, table
from netsim.scenario import Scenario
from netsim.trace.derived import SENSING_OUTCOMES, sensing_outcomes
from netsim.trace.selection import Selection


def sensing_lines(network: Network) -> list[str]:
    scenario, detectors, lines = network.scenario, network.detectors, []
    if network.timing.sensing_ns:
        share = f"{100 * network.timing.sensing_fraction:.3g}%"
        lines.append(
            f"Secondary stations are silent for the first {scenario.time.sensing_s:g} s of a slot, or {share}."
        )
    for name, sensing in detectors.groups.items() if detectors else ():
        assert detectors
        threshold = detectors.threshold(sensing)
        false_alarms = f"{100 * false_alarm_probability(detectors.samples, threshold):.3g}% false alarms"
        band = counted(sensing.subchannels or network.subchannels, "subchannel")
        lines.append(f"Each user of {name} senses {band}, with {counted(detectors.samples, 'sample')} of each.")
        lines.append(f"Its threshold is {to_db(threshold):+.3g} dB from the noise, which gives {false_alarms}.")
    silent = [name for name, group in scenario.users.items() if not group.reports]
    return lines + [f"The users of {', '.join(silent)} never report."] * bool(silent)


def sensing_facts(scenario: Scenario) -> list[tuple[str, str]]:
    groups = ", ".join(name for name, group in scenario.users.items() if group.sensing)
    return [("Sensing", f"{scenario.time.sensing_s:g} s a slot, by {groups or 'nobody'}")] * bool(
        scenario.time.sensing_s
    )


def sensing_table(part: Selection) -> Table:
    """What each detector found in one slot."""
    trace, rows = part.trace, []
    if "sensing/result" in trace:
        outcome, names = sensing_outcomes(part)[0, 0], trace.names("users")
        energy = part.read("sensing/energy_w", 0, 0) / trace.read("users/noise_w")[:, None]
        rows = [
            (
                names[user],
                subchannel,
                number(to_db(energy[user, subchannel])),
                SENSING_OUTCOMES[outcome[user, subchannel]],
            )
            for user, subchannel in np.argwhere(outcome >= 0)
        ]
    return table("", ["Sensed by", "Subchannel", "Energy over noise dB", "Outcome"], rows)

"""A scenario's timing and models in words, for `check` and `inspect`."""

from pathlib import Path

from netsim.network import Network
from netsim.physics.detection import false_alarm_probability
from netsim.physics.units import to_db
from netsim.report.tables import counted, remarked, unit_text
from netsim.scenario import Scenario
from netsim.scenario.airspace import Airspace
from netsim.scenario.base import OwnModel
from netsim.scenario.models.link import Shannon
from netsim.scenario.models.surface import Active, Star
from netsim.scenario.timing import slots_late


def timing_lines(network: Network) -> list[str]:
    scenario, timing, lines = network.scenario, network.timing, []
    for kind, (least, most) in timing.lags().items():
        sender, link = (scenario.csi,) * 2 if kind == "report" else (scenario.part(kind), scenario.delivery(kind))
        every = scenario.time.every(sender.period_s)
        what = "Reports" if kind == "report" else f"{kind.capitalize()} commands"
        often = "every slot" if every == 1 else f"every {every} slots"
        lines.append(f"{what} are sent {often} and arrive {slots_late(least, most)}; {100 * link.loss:g}% are lost.")
    if wait_ns := timing.transmit_ns - timing.sensing_ns:
        share = f"{100 * wait_ns / timing.slot_ns:.3g}%"
        lines.append(f"Stations wait {wait_ns / 1e9:g} s in each slot, which is {share} of the airtime.")
    return lines + _sensing_lines(network)


def model_lines(network: Network) -> list[str]:
    """The link model, the airspace, the user's metrics and nodes, and the backhaul that carries their messages."""
    scenario, backhaul = network.scenario, network.scenario.control.backhaul
    lines = [f"Link model: {link_model(scenario.link)}."]
    if network.channel_file and scenario.channels.file:
        lines.append(f"Channels: {Path(scenario.channels.file.path).name} holds {network.channel_file.check()}.")
    lines += [f"{heading}: {words}." for heading, words in surface_facts(scenario)]
    if scenario.airspace:
        lines.append(f"Airspace: {airspace_rules(scenario.airspace)}.")
    if network.metrics:
        named = (remarked(name, unit_text(str(metric.units))) for name, metric in network.metrics.items())
        lines.append(f"Metrics: {', '.join(named)}.")
    if network.nodes:
        lines.append(f"Nodes: {', '.join(remarked(name, type(x).__name__) for name, x in network.nodes.items())}.")
    for name, station in scenario.stations.items():
        if station.portable:
            lines.append(f"The stations of {name} are portable{', and move' * station.moves}.")
        elif (layout := station.layout) and (layout.sectors > 1 or layout.wraparound):
            sectors = f" of {layout.sectors} sectors" * (layout.sectors > 1)
            lines.append(f"{name} has {counted(layout.hex, 'site')}{sectors}{', with wraparound' * layout.wraparound}.")
    for name, group in scenario.users.items():
        if network.users.roams[network.users.groups[name]].any():
            rule = "as commanded" if group.association == "commanded" else f"to the {group.association} station"
            lines.append(f"The users of {name} are handed over {rule}.")
    if (view := scenario.control.view) != "shared":
        others = "the other cells over the backhaul" if view == "delayed" else "no other cell"
        lines.append(f"Each cell has its own controller, which hears {others}.")
    if network.nodes or view == "delayed" or backhaul.delay_s or backhaul.jitter_s or backhaul.loss:
        longest = f" to {backhaul.delay_s + backhaul.jitter_s:g}" * bool(backhaul.jitter_s)
        lines.append(f"Backhaul messages take {backhaul.delay_s:g}{longest} s; {100 * backhaul.loss:g}% are lost.")
    return lines


def _sensing_lines(network: Network) -> list[str]:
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
    sensing_s = scenario.time.sensing_s
    return [("Sensing", f"{sensing_s:g} s a slot, by {groups or 'nobody'}")] if sensing_s else []


def link_model(link: Shannon | OwnModel) -> str:
    """How SINRs become rates, in a few words."""
    if isinstance(link, OwnModel):
        return f"your own, {link.model.rpartition(':')[2]}"
    limits = {"a gap of": link.gap_db or None, "outage below": link.min_sinr_db, "a cap at": link.max_sinr_db}
    parts = [f"{words} {value_db:g} dB" for words, value_db in limits.items() if value_db is not None]
    return ", ".join(["Shannon", *parts, *["SIC"] * link.sic])


def airspace_rules(airspace: Airspace) -> str:
    """In a few words."""
    rules = [counted(len(airspace.no_fly), "no-fly zone")] * bool(airspace.no_fly)
    rules += [f"UAVs at least {airspace.min_separation_m:g} m apart"] * bool(airspace.min_separation_m)
    return ", and ".join(rules) or "no rules"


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

"""`list`, `init` and `check`."""

import inspect
from pathlib import Path
from typing import Annotated

import typer

from netsim.cli.common import ForceOption, ScenarioArgument, SeedOption, SetOption, show
from netsim.control import registered
from netsim.control.assignment import assign
from netsim.errors import InputError
from netsim.files import claim
from netsim.metrics import metrics_of
from netsim.network import Network
from netsim.nodes.own import check_nodes
from netsim.report.budget import budget_table
from netsim.report.descriptions import model_lines, timing_lines
from netsim.report.tables import counted, table
from netsim.scenario import find_scenario, load_scenario, shipped
from netsim.scenario.idle import idle_notes
from netsim.scenario.template import schema_json, template


def list_all() -> None:
    """List the shipped scenarios, and the installed controllers and learners."""
    scenarios = table(
        "", ["Scenario", "What it is"], [(name, load_scenario(name).description) for name in shipped()], labels=2
    )
    rows = []
    for name, entry in registered().items():
        try:
            found = entry.load()
            marks = " (oracle)" * found.oracle + " (trainable)" * (name in registered("netsim.learners"))
            rows.append((name, (inspect.getdoc(found) or "").partition("\n")[0] + marks))
        except Exception as error:  # one broken plug-in must not hide the others
            rows.append((name, f"cannot be loaded: {error}"))
    controllers = table("", ["Controller", "What it does"], rows, labels=2)
    show(scenarios, controllers)


def init(
    scenario: ScenarioArgument = "irs-uav",
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The copy; my-NAME.yaml by default.")] = None,
    force: ForceOption = False,
) -> None:
    """Write a commented copy of a scenario to edit, and beside it a JSON Schema for editors."""
    source = find_scenario(scenario)
    path = output or Path(f"my-{source.stem}.yaml")
    schema = path.with_name("netsim.schema.json")
    if path == schema:
        raise InputError(f"{path} is the name of the schema; give the copy another, such as my-{source.stem}.yaml")
    text = f"# yaml-language-server: $schema={schema.name}\n" + template(source)
    claim(path, force, load_scenario(source).files).write_text(text, encoding="utf-8")
    schema.write_text(schema_json(), encoding="utf-8")
    show(f"Wrote {path} and {schema}. Edit the first, then: netsim check {path}")


def check(scenario: ScenarioArgument, settings: SetOption = None, seed: SeedOption = 0) -> None:
    """Validate a scenario, and print its link budget and how late its messages arrive."""
    network = Network(load_scenario(scenario, settings or ()))
    notes = [f"Note: {text}" for text in idle_notes(network.scenario)]
    assign(network, None)
    metrics_of(network)
    check_nodes(network)
    jammers, listeners = len(network.jammers()), int(network.users.listener.sum())
    counts = {"station": len(network.stations) - jammers, "user": len(network.users) - listeners}
    counts |= {kind: count for kind, count in (("jammer", jammers), ("listener", listeners)) if count}
    counts |= {"UAV": len(network.uavs), "surface": len(network.surfaces)}
    counts |= {"subchannel": network.subchannels, "slot": network.slots}
    sizes = ", ".join(counted(count, kind) for kind, count in counts.items())
    heading = f"{network.scenario.name} is valid: {sizes}.\n"
    show(heading, budget_table(network, seed), "", *timing_lines(network), *model_lines(network), *notes)

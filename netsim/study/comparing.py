"""Controllers on the same worlds."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from netsim.control import Controller, load_controller
from netsim.control.assignment import assign
from netsim.control.controller import label_of
from netsim.errors import InputError, RunError
from netsim.plugins import own_neighbours
from netsim.running import run
from netsim.running.run import network_of
from netsim.scenario import Overrides, ScenarioSource
from netsim.study.members import members
from netsim.study.results import Results, Run, episode_table
from netsim.study.sweeping import Step, failure_lines, sweep


def compare(
    scenario: ScenarioSource,
    controllers: Sequence[str | Path | Controller] | Mapping[str, Any],
    *,
    seed: int = 0,
    episodes: int = 10,
    batch: int = 1,
    jobs: int = 1,
    overrides: Overrides = (),
    output: str | Path | None = None,
    force: bool = False,
    progress: Callable[[Step], None] | None = None,
) -> Results:
    """Run each controller on episodes 0 to `episodes` - 1 of `seed`.

    A mapping names the methods, and may give each a list of training folders.
    With `output` it is a sweep of one point, so traces and a table are kept, and instances cannot be used.
    """
    import pandas as pd

    methods = _methods(controllers)
    sizes: dict[str, Any] = {"episodes": episodes, "batch": batch, "jobs": jobs}
    if output is not None:
        if any(isinstance(source, Controller) for sources in methods.values() for source in sources):
            raise InputError(
                "with an output folder, name each controller, as in file.py:Class, so that it can be reloaded"
            )
        kept = sweep(
            scenario, methods, output, seeds=[seed], overrides=overrides, force=force, progress=progress, **sizes
        )
        if kept.failures:
            raise RunError("\n".join(failure_lines(kept.failures)))
        return kept

    network = network_of(scenario, overrides)
    runs: list[tuple[str, str | Controller, str | None]] = []
    for label, sources in methods.items():
        runs += [(label, *member) for member in members(one for one in sources if isinstance(one, str)).items()]
        instances = [one for one in sources if isinstance(one, Controller)]
        runs += [(label, one, f"#{index}" if len(sources) > 1 else None) for index, one in enumerate(instances)]
    for _, source, _ in runs:  # a misspelt last name should not wait for the first to finish
        with own_neighbours():
            assign(network, load_controller(source))
    finished = []
    for done, (label, source, training) in enumerate(runs, 1):
        with own_neighbours():
            result = run(network, source, seed=seed, record="none", **sizes)
        cell: dict[str, Any] = {"id": "", "controller": label, "training": training, "values": {}, "seed": seed}
        finished.append(Run(cell, vars(result), result.figures, ""))
        if progress:
            progress(Step("cells", done, len(runs), 0, training or label))
    columns, rows = episode_table([], finished)
    frame = pd.DataFrame(rows, columns=columns)
    frame.attrs["units"] = result.units
    return Results(network.scenario.name, [], frame, None)


def _methods(controllers: Sequence[str | Path | Controller] | Mapping[str, Any]) -> dict[str, list[str | Controller]]:
    if isinstance(controllers, Mapping):
        named = list(controllers.items())
    else:
        listed = [controllers] if isinstance(controllers, str) else controllers
        named = [(label_of(one) if isinstance(one, Controller) else str(one), one) for one in listed]
    if not named:
        raise InputError("name the controllers to compare, as in -c greedy -c random")
    methods: dict[str, list[str | Controller]] = {}
    for label, given in named:
        if label in methods:
            raise InputError(f"{label} is given twice")
        sources = given if isinstance(given, list | tuple) else [given]
        if not sources:
            raise InputError(f"{label} has no controller or training folder")
        methods[label] = [one if isinstance(one, Controller) else str(one) for one in sources]
    return methods

"""`raytrace`."""

from pathlib import Path
from typing import Annotated

import typer

from netsim.cli.common import ForceOption, ScenarioArgument, SetOption, progress_bar, show
from netsim.raytracing import Settings, trace_paths

_USUAL = Settings()


def raytrace(
    scenario: ScenarioArgument,
    scene: Annotated[str, typer.Option(metavar="NAME_OR_FILE", help="One of Sionna RT's scenes, or an XML file.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The file of paths.")] = Path("paths.h5"),
    spacing: Annotated[float, typer.Option(help="Metres between the points of users' grids.")] = _USUAL.spacing_m,
    flight_spacing: Annotated[float, typer.Option(help="Likewise, of UAVs' grids.")] = _USUAL.flight_spacing_m,
    flight_area: Annotated[
        tuple[float, float, float, float] | None,
        typer.Option(metavar="X0 X1 Y0 Y1", help="Where UAVs may fly; by default, round their missions and the users."),
    ] = None,
    samples: Annotated[int, typer.Option(help="Rays from each sender; a large scene needs more.")] = _USUAL.samples,
    depth: Annotated[int, typer.Option(help="The most interactions on one path.")] = _USUAL.depth,
    refraction: Annotated[bool, typer.Option(help="Paths through walls.")] = _USUAL.refraction,
    diffraction: Annotated[bool, typer.Option(help="Paths round edges; there are many.")] = _USUAL.diffraction,
    settings: SetOption = None,
    force: ForceOption = False,
) -> None:
    """Trace a scenario in a Sionna RT scene, and store the paths for `channels.file`."""
    how = Settings(spacing, flight_spacing, flight_area, samples, depth, refraction, diffraction)
    with progress_bar("Tracing") as progress:
        paths = trace_paths(scenario, scene, output, how, overrides=settings or (), force=force, progress=progress)
    show(
        f"Wrote {output}, {output.stat().st_size / 1e6:.2g} MB: {paths.summary}.",
        f"To use it: netsim run {scenario} --set channels.file.path={output}",
    )

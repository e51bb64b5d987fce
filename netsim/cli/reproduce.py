"""`reproduce`."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from netsim.cli.common import JobsOption, show
from netsim.cli.studies import (
    UNDERTRAINED,
    AgainOption,
    QuickOption,
    SchedulerOption,
    carry_out,
    raise_failures,
)
from netsim.errors import InputError
from netsim.study import load_study


def shipped_studies() -> dict[str, dict[str, Path]]:
    """The files PAPER.PART.yaml that come with netsim, by paper and part."""
    papers: dict[str, dict[str, Path]] = {}
    for path in sorted(Path(str(files("netsim_scenarios")), "studies").glob("*.*.yaml")):
        paper, part = path.stem.split(".")
        papers.setdefault(paper, {})[part] = path
    return papers


def reproduce(
    paper: Annotated[str, typer.Argument(metavar="PAPER", help="irs-uav or crn.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The folder; reproductions/PAPER by default.")
    ] = None,
    only: Annotated[list[str] | None, typer.Option(metavar="PART", help="Run only this part; may be repeated.")] = None,
    quick: QuickOption = False,
    jobs: JobsOption = 1,
    scheduler: SchedulerOption = None,
    force: AgainOption = False,
) -> None:
    """Train, run and draw a paper's figures. Run again, it goes on where it stopped."""
    papers = shipped_studies()
    if paper not in papers:
        raise InputError(
            f"{paper}: the papers are {' and '.join(papers)}; `netsim sweep FILE` runs a study of your own"
        )
    parts = papers[paper]
    for part in set(only or ()) - parts.keys():
        raise InputError(f"{paper} has no part {part}; its parts are {', '.join(parts)}")
    folder = output or Path("reproductions", paper + "-quick" * quick)
    sweeps = [
        carry_out(load_study(path), folder / part, folder, quick, jobs=jobs, scheduler=scheduler, force=force)
        for part, path in parts.items()
        if part in (only or parts)
    ]
    raise_failures(sweeps)
    if quick:
        show(UNDERTRAINED)

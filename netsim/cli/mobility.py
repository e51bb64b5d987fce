"""`netsim mobility`: look at a movement file before using it in a scenario."""

import json
import math
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import ValidationError
from typer import Argument, Option, echo

from netsim.errors import InputError
from netsim.files import claim
from netsim.movement import Movement, MovementFile, read_movement

MAX_LISTED = 50


def _mirror(field: str, *names: str, metavar: str | None = None) -> Any:
    """An option that is explained by the scenario key it stands for."""
    return Option(*names, help=MovementFile.model_fields[field].description, metavar=metavar, show_default=False)


def mobility(
    file: Annotated[Path, Argument(help=MovementFile.model_fields["path"].description)],
    at: Annotated[
        float | None, Option(metavar="SECONDS", help="Print where the nodes are at this time on the file's clock.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    plot: Annotated[Path | None, Option(help="Draw the paths in this PNG, SVG or PDF file.")] = None,
    force: Annotated[bool, Option("--force", help="Replace an existing plot.")] = False,
    kind: Annotated[str | None, _mirror("format", "--format", metavar="ns2|bonnmotion|fcd|gpx|table")] = None,
    nodes: Annotated[
        list[str] | None, Option("--node", metavar="ID", help="Use only this node. Repeat it for more.")
    ] = None,
    start_s: Annotated[float | None, _mirror("start_s")] = None,
    end_s: Annotated[float | None, _mirror("end_s")] = None,
    time_scale: Annotated[float | None, _mirror("time_scale")] = None,
    origin_m: Annotated[
        str | None, Option(metavar="X,Y[,Z]", help="The point that becomes the origin, and the ground's z.")
    ] = None,
    origin_deg: Annotated[
        str | None, Option(metavar="LAT,LON[,M]", help="The origin of a file in degrees, and the ground's elevation.")
    ] = None,
    heights: Annotated[bool, _mirror("heights")] = True,
    coordinates: Annotated[str | None, _mirror("coordinates", metavar="metres|degrees|degrees-e7|ned")] = None,
    columns: Annotated[
        list[str] | None,
        Option(
            "--column",
            metavar="ROLE=NAME",
            help="The header or number of a table's time, date, id, x, y, z, lat or lon column, or null. Repeatable.",
        ),
    ] = None,
    decimal: Annotated[str | None, _mirror("decimal", metavar=".|,")] = None,
    time_format: Annotated[str | None, _mirror("time_format")] = None,
    dimensions: Annotated[int | None, _mirror("dimensions", metavar="2|3")] = None,
) -> None:
    """Summarise or plot a movement file, or print its nodes' positions at one time."""
    fields = {
        "path": str(file),
        "format": kind,
        "nodes": nodes or None,
        "start_s": start_s,
        "end_s": end_s,
        "time_scale": time_scale,
        "origin_m": origin_m and origin_m.split(","),
        "origin_deg": origin_deg and origin_deg.split(","),
        "heights": heights,
        "coordinates": coordinates,
        "columns": _columns(columns) if columns else None,
        "decimal": decimal,
        "time_format": time_format,
        "dimensions": dimensions,
    }
    try:
        source = MovementFile.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(": ".join([*map(str, first["loc"][:2]), first["msg"].removeprefix("Value error, ")])) from None
    if at is not None and not math.isfinite(at):
        raise InputError("--at needs a finite number of seconds")

    movement = read_movement(source)
    if plot:
        from netsim.report.maps import plot_paths

        plot_paths(movement, file.name, claim(plot, force, [file]), force)
        echo(f"wrote {plot}", err=True)
    if at is None:
        summary = _summary(movement)
        echo(json.dumps(summary) if as_json else _summary_text(summary))
        return
    positions_m, present = movement.sample([at - movement.start_s])
    places = {movement.ids[node]: positions_m[0, node].tolist() for node in np.flatnonzero(present[0])}
    if not places:
        until_s = movement.start_s + movement.duration_s
        echo(f"no node is present at {at:g} s; the movement runs from {movement.start_s:g} to {until_s:g} s", err=True)
    echo(json.dumps(places) if as_json else _table(["x (m)", "y (m)", "z (m)"], places))


def _columns(options: list[str]) -> dict[str, str | int | None]:
    columns: dict[str, str | int | None] = {}
    for option in options:
        role, equals, name = (part.strip() for part in option.partition("="))
        if not equals:
            raise InputError(f"--column takes ROLE=NAME, such as time=flyTime, not {option!r}")
        if role.lower() in columns:
            raise InputError(f"--column {role} is given twice")
        columns[role.lower()] = None if name == "null" else int(name) if name.isdecimal() else name
    return columns


def _summary(movement: Movement) -> dict[str, Any]:
    """The window's extent and each node's part in it, with times on the file's clock."""
    nodes, corners_m = {}, []
    for name, (times_s, path_m) in zip(movement.ids, movement.paths(), strict=True):
        legs_m, legs_s = np.linalg.norm(np.diff(path_m, axis=0), axis=1), np.diff(times_s)
        moving = (legs_s > 0) & ~np.isnan(legs_m)
        nodes[name] = {
            "first_s": movement.start_s + times_s[0],
            "last_s": movement.start_s + times_s[-1],
            "distance_m": legs_m[moving].sum(),
            "top_speed_mps": (legs_m[moving] / legs_s[moving]).max(initial=0.0),
        }
        corners_m += [np.nanmin(path_m, axis=0), np.nanmax(path_m, axis=0)]
    return {
        "format": movement.format,
        "start_s": movement.start_s,
        "duration_s": movement.duration_s,
        "min_m": np.min(corners_m, axis=0).tolist(),
        "max_m": np.max(corners_m, axis=0).tolist(),
        "has_height": movement.has_height,
        "origin_deg": movement.origin_deg,
        "skipped": movement.skipped,
        "nodes": nodes,
    }


def _summary_text(summary: dict[str, Any]) -> str:
    spans = [f"{low:.2f} to {high:.2f} m" for low, high in zip(summary["min_m"], summary["max_m"], strict=True)]
    facts = {
        "format": summary["format"],
        "nodes": len(summary["nodes"]),
        "time": f"{summary['start_s']:.2f} to {summary['start_s'] + summary['duration_s']:.2f} s",
        "x": spans[0],
        "y": spans[1],
        "z": spans[2] if summary["has_height"] else "no heights",
        "origin": summary["origin_deg"] and "latitude {:.7f}, longitude {:.7f}".format(*summary["origin_deg"]),
        "skipped": summary["skipped"] and f"{summary['skipped']} records without a time or a position",
    }
    rows = {name: list(node.values()) for name, node in list(summary["nodes"].items())[:MAX_LISTED]}
    lines = [f"{label:<8} {fact}" for label, fact in facts.items() if fact]
    lines += ["", _table(["first (s)", "last (s)", "distance (m)", "top speed (m/s)"], rows)]
    if len(summary["nodes"]) > MAX_LISTED:
        lines.append(f"and {len(summary['nodes']) - MAX_LISTED} more; --json lists them all")
    return "\n".join(lines)


def _table(headings: list[str], rows: dict[str, list[float]]) -> str:
    # An id with control characters would otherwise drive the terminal.
    cells = [["node", *headings]] + [
        [name if name.isprintable() else repr(name), *(f"{value:.2f}" for value in values)]
        for name, values in rows.items()
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells)

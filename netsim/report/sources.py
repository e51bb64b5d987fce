"""Traces opened for a plot, each under the name that its legend shows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from matplotlib.figure import Figure

from netsim.errors import InputError
from netsim.report.style import credit, shown
from netsim.report.tables import incomplete, marks, remarked, trespassing
from netsim.running.result import AIRSPACE_BREACHES
from netsim.trace import Trace
from netsim.trace.completion import completed
from netsim.trace.selection import ALL, Selection, select

Traces = str | Path | Sequence[str | Path] | Mapping[str, str | Path]


@contextmanager
def selections(traces: Traces, episode: int | None, slots: slice = ALL) -> Iterator[dict[str, Selection]]:
    """Named by a mapping's keys, or else by controller, or by file where two share a controller."""
    paths = (
        [traces] if isinstance(traces, str | Path) else list(traces.values() if isinstance(traces, Mapping) else traces)
    )
    with ExitStack() as stack:
        opened = [stack.enter_context(Trace(path)) for path in paths]
        choices = [
            *([list(traces)] if isinstance(traces, Mapping) else []),
            [trace.attrs["controller"] for trace in opened],
            [trace.path.stem for trace in opened],
            [f"{number}: {path}" for number, path in enumerate(paths, 1)],
        ]
        names = next(names for names in choices if len(set(map(shown, names))) == len(names))
        parts = {}
        for name, trace in zip(names, opened, strict=True):
            part = select(trace, episode, slots)
            parts[remarked(shown(name), *remarks(part))] = part
            if not part.slots:
                raise InputError(f"{trace.path} holds no slot yet")
        yield parts


def credit_traces(figure: Figure, paths: Iterable[str | Path]) -> None:
    for path in paths:
        with Trace(path) as trace:
            credit(figure, path, f"{trace.scenario.name} under {trace.attrs['controller']}, seed {trace.attrs['seed']}")


def remarks(part: Selection) -> list[str]:
    """What a legend must say of episodes: their controller's marks, and that they failed or trespassed."""
    trace, chosen = part.trace, slice(part.episodes.start, part.episodes.stop)
    figures = {name: trace.read(f"summary/{name}", chosen) for name in AIRSPACE_BREACHES if f"summary/{name}" in trace}
    failures = [incomplete({"completed": completed(trace)[chosen]}), trespassing(figures)]
    failures = [text.removeprefix("100% ") for text in failures] if len(part.episodes) == 1 else failures
    return list(filter(None, [*marks(trace.attrs), *failures]))

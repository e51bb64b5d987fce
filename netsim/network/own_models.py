"""Models that a scenario takes from a user's own code."""

import copy
import itertools
import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

from netsim.errors import InputError, RunError
from netsim.plugins import FAULTS, described, load_object
from netsim.scenario import Scenario
from netsim.scenario.base import OwnModel
from netsim.scenario.schema import Key


class OwnModels:
    """Builds the models that a scenario names.

    With `supplied`, the scenario is not trusted: only those files or modules run, matched by name.
    """

    def __init__(self, scenario: Scenario, supplied: Sequence[str] | None) -> None:
        self.files: set[Path] = set()
        self._scenario, self._supplied = scenario, supplied
        self._built: dict[str, Any] = {}

    @property
    def any_built(self) -> bool:
        return bool(self._built)

    def build(self, spec: Any, path: Key, method: str) -> Any:
        """A built-in model as it is, or an instance of the user's class."""
        if not isinstance(spec, OwnModel):
            return spec
        identity = f"{method} {spec.model_dump_json()}"
        if identity not in self._built:
            try:
                self._built[identity] = self._instance(spec, method)
            except InputError as error:
                raise self._scenario.fault((*path, "model"), str(error)) from None
        return self._built[identity]

    def plug_ins(self, kind: str, method: str) -> dict[str, Any]:
        """The scenario's "metrics" or "nodes". In a replay, those whose code was not supplied are left out."""
        specs = getattr(self._scenario, kind).items()
        return {name: self.build(spec, (kind, name), method) for name, spec in specs if self._source(spec)}

    def _source(self, spec: OwnModel) -> str | None:
        """The file or module to load, or None if it may not be."""
        source = spec.model.rpartition(":")[0]
        if self._supplied is None:
            return source
        wanted = PureWindowsPath(source).name  # splits at either kind of slash
        return next((given for given in self._supplied if PureWindowsPath(given).name == wanted), None)

    def _instance(self, spec: OwnModel, method: str) -> Any:
        source, (written, _, name) = self._source(spec), spec.model.rpartition(":")
        if source is None:
            wanted = PureWindowsPath(written).name
            raise InputError(f"this run used the model {name} from {wanted}; supply that code with --model {wanted}")
        model_class = load_object(f"{source}:{name}")
        if source.endswith(".py"):
            self.files.add(Path(source).resolve())
        if not callable(getattr(model_class, method, None)):
            raise InputError(f"{name} has no method {method}")
        try:
            return model_class(**(spec.model_extra or {}))
        except FAULTS as error:
            given = ", ".join(spec.model_extra or {}) or "none"
            raise InputError(f"{name} does not take these keys ({given}), which go to its __init__: {error}") from error


def is_built_in(model: Any) -> bool:
    return type(model).__module__.startswith("netsim.scenario.")


def attempt(model: Any, call: Callable[[], Any]) -> Any:
    """Call a model, and stop the run with its name and line if a user's one fails."""
    if is_built_in(model):
        return call()
    try:
        return call()
    except FAULTS as error:
        frame = [*traceback.walk_tb(error.__traceback__)][-1][0]
        if isinstance(error, NotImplementedError) and frame.f_globals["__name__"].startswith("netsim."):
            raise RunError(f"the model {type(model).__name__} must define {frame.f_code.co_name}") from None
        raise RunError(f"the model {type(model).__name__} raised {described(error, model)}") from error


def checked(model: Any, call: Callable[[], Any], shape: tuple[int, ...]) -> Any:
    """As `attempt`, for a call that must give a finite array of this shape."""
    value, name = attempt(model, call), type(model).__name__
    if is_built_in(model):
        return value
    if (given := tuple(getattr(value, "shape", "?"))) != tuple(shape):
        raise RunError(
            f"the model {name} must give an array of shape {tuple(shape)}, not {value if given == ('?',) else given}"
        )
    if not (abs(value) < 1e15).all():
        raise RunError(f"the model {name} gave NaN or infinity")
    return value


def stream(model: Any, method: str, argument: Any, shape: tuple[int, ...]) -> Iterator[Any]:
    """The arrays that a model's generator yields, checked, and copied since it may go on writing to them."""
    values = attempt(model, lambda: getattr(model, method)(argument))
    if not isinstance(values, Iterator):
        raise RunError(f"the model {type(model).__name__}: {method} must yield an array for each slot, not return one")
    if is_built_in(model):
        return values
    return (copy.copy(checked(model, values.__next__, shape)) for _ in itertools.count())

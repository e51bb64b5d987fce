"""A study: what to run, what to train and what to draw."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PrivateAttr, ValidationError, field_validator, model_validator

from netsim.errors import InputError
from netsim.running.job import MAX_EPISODES
from netsim.scenario.base import Section, key
from netsim.scenario.explain import explain
from netsim.scenario.schema import Key, Places
from netsim.scenario.yamlfile import read_yaml


def _listed(value: Any) -> Any:
    values = value if isinstance(value, list | tuple) else [value]
    values = [str(item) if isinstance(item, Path) else item for item in values]
    if any(isinstance(item, bool) for item in values):
        raise ValueError("true and false mean nothing here")
    if len(set(map(repr, values))) < len(values):
        raise ValueError("a value is given twice")
    return values


OneOrMore = BeforeValidator(_listed)
Seeds = Annotated[list[Annotated[int, Field(ge=0, lt=2**63)]], OneOrMore]
Texts = Annotated[list[str], OneOrMore]
Labels = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value or [])]


class Method(Section):
    """One line of a plot: controllers that are ready to `run`, or a learner to `train`."""

    run: Texts = key("a controller, or several training folders that count as one method", [])
    train: str | None = key("a learner, with any ,key=value options", None)
    steps: int | None = key("the budget of each training", None, ge=1)
    minutes: float | None = key("the budget in wall time, which does not repeat exactly", None, gt=0)
    seeds: Seeds = key("one training for each", [0], min_length=1)
    options: dict[str, Any] = key("lists of the learner's options; each combination is a method of its own", {})
    policy: Literal["shared", "each"] = key("one policy for all points, or one trained at each", "shared")
    eval_episodes: int | None = key("episodes in each evaluation during training", None, ge=0)
    eval_every: int | None = key("steps between those evaluations", None, ge=1)
    score: str | None = key("the figure that picks the best checkpoint; -NAME if less is better", None)
    device: str | None = key("where it trains, such as cuda", None)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.run) == bool(self.train):
            raise ValueError("give one of `run` and `train`")
        for name in sorted(self.model_fields_set - {"run"}) if self.run else ():
            raise ValueError(f"`{name}` goes with `train`, not `run`")
        if self.steps and self.minutes:
            raise ValueError("give `steps` or `minutes`, not both")
        return self


class Drawing(Section):
    """One plot of a study."""

    draw: Literal["lines", "bars", "cdf", "curves", "rates", "map", "walks"] = key("the kind of figure")
    title: str = key("above the figure", "")
    x: str | None = key("a varied key for lines; step, episodes, slots or cpu_s for curves", None)
    x_label: Labels = key("the x axis's title, or one for each panel", [])
    y_label: Labels = key("likewise, the y axis's", [])
    y: Texts = key("figures of a run, learning curves, or for a cdf any of rate, sinr and delay", [])
    where: dict[str, Any] = key("values of the other varied keys", {})
    controllers: Texts = key("names under `controllers`; all by default", [])
    smooth: int = key("points in the running mean of a curve", 1, ge=1)
    baseline: str | None = key("lines and bars show paired differences from this controller", None)
    log: Annotated[list[Literal["x", "y"]], OneOrMore] = key("the logarithmic axes of lines", [])


class Quick(Section):
    """What `--quick` uses instead. It also keeps only each learner's first seed."""

    episodes: int = key("for each cell", 2, ge=1, le=MAX_EPISODES)
    steps: int = key("for each training", 2, ge=1)
    vary: Any = key("a smaller grid", None)


class Study(Section):
    scenario: Any = key("a shipped name or a file")
    name: str = key("by default the file's name", "")
    set: dict[str, Any] = key("scenario keys changed at every point", {})
    vary: Any = key("dotted keys, each with a list of values; or a list of such grids", {})
    controllers: dict[str, Method] = key("by the names that tables show; by default the scenario's own", {})
    seeds: Seeds = key("of the worlds; each is a cell", [0], min_length=1)
    episodes: int = key("for each cell", 10, ge=1, le=MAX_EPISODES)
    batch: int = key("episodes run together, which changes no result", 1, ge=1)
    record: Literal["standard", "channels", "none"] = key("what each trace holds", "standard")
    figures: dict[str, Drawing] = key("by file name", {})
    quick: Quick = key("a short form", Quick())
    _places: Places = PrivateAttr(default_factory=Places)
    _home: Path = PrivateAttr(default_factory=Path.cwd)

    @field_validator("controllers", mode="before")
    @classmethod
    def _short_forms(cls, value: Any) -> Any:
        if isinstance(value, str | list | tuple):
            if not all(isinstance(item, str) for item in _listed(value)):
                raise ValueError("a list holds names such as file.py:Class; to train, write `name: {train: ...}`")
            value = {item: item for item in _listed(value)}
        if not isinstance(value, Mapping):
            return value
        return {name: item if isinstance(item, Mapping) else {"run": item or name} for name, item in value.items()}

    @property
    def home(self) -> Path:
        """The folder that its file names count from."""
        return self._home

    @property
    def grids(self) -> list[Any]:
        return self.vary if isinstance(self.vary, list) else [self.vary]

    def fault(self, path: Key, reason: str) -> InputError:
        return self._places.fault(path, reason.removeprefix("--vary ")) if self._places.lines else InputError(reason)

    def shortened(self) -> "Study":
        """The quick form."""
        methods = {
            name: method.model_copy(
                update={"steps": self.quick.steps, "minutes": None, "eval_every": None, "seeds": method.seeds[:1]}
            )
            for name, method in self.controllers.items()
        }
        changes = {"controllers": methods, "episodes": self.quick.episodes, "vary": self.quick.vary or self.vary}
        return self.model_copy(update=changes | {"seeds": self.seeds[:1]})


def is_study(source: str) -> bool:
    """Whether this is a study file rather than a scenario."""
    return Path(source).is_file() and not read_yaml(Path(source))[0].keys().isdisjoint(
        {"scenario", "controllers", "vary"}
    )


def load_study(source: str | Path | Mapping[str, Any]) -> Study:
    """From a YAML file, or a mapping with the same keys."""
    if isinstance(source, Mapping):
        data, places, home = dict(source), Places(""), Path.cwd()
    else:
        data, lines = read_yaml(Path(source))
        data, places, home = (
            {"name": Path(source).stem} | data,
            Places(str(source), lines),
            Path(source).absolute().parent,
        )
    try:
        study = Study.model_validate({name: value for name, value in data.items() if value is not None})
    except ValidationError as error:
        raise explain(error, places, Study) from None
    study._places, study._home = places, home
    if places.lines and not isinstance(study.scenario, str | dict):
        raise study.fault(("scenario",), "expected a shipped name or a file")
    for name, drawing in study.figures.items():
        _check_drawing(study, name, drawing)
    return study


def _check_drawing(study: Study, name: str, drawing: Drawing) -> None:
    def refuse(field: str, reason: str) -> InputError:
        return study.fault(("figures", name, field), reason)

    if Path(name).name != name or Path(name).suffix not in (".pdf", ".svg", ".png"):
        raise study.fault(("figures", name), "expected a file name that ends in .pdf, .svg or .png")
    keys = list(dict.fromkeys(key for grid in study.grids if isinstance(grid, dict) for key in grid))
    for method in set(drawing.controllers) - study.controllers.keys():
        raise refuse("controllers", f"{method} is not one of: {', '.join(study.controllers)}")
    for varied in drawing.where.keys() - set(keys):
        raise refuse("where", f"{varied} is not varied")
    for field, kinds in (("baseline", ("lines", "bars")), ("log", ("lines",))):
        if getattr(drawing, field) and drawing.draw not in kinds:
            raise refuse(field, f"it is only for {' and '.join(kinds)}")
    if drawing.draw in ("curves", "rates"):
        if not any(study.controllers[method].train for method in drawing.controllers or study.controllers):
            raise refuse("draw", f"{drawing.draw} need a controller with `train`")
        return
    if drawing.draw == "lines" and drawing.x not in keys:
        raise refuse("x", f"expected one of the varied keys: {', '.join(keys) or 'there are none'}")
    if drawing.draw == "lines" and len(drawing.y) > 1:
        raise refuse("y", "lines show one figure")
    if drawing.draw == "cdf" and set(drawing.y) - {"rate", "sinr", "delay"}:
        raise refuse("y", "a cdf shows rate, sinr or delay")
    if drawing.draw in ("cdf", "map", "walks") and study.record == "none":
        raise refuse("draw", "this needs traces, but `record` is none")

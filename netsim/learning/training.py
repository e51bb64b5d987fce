"""`train`: from a scenario and a learner to a folder that works as a controller."""

import json
import math
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch

from netsim.control.loading import construct, find_class, registered, split_options
from netsim.errors import InputError, RunError, require_whole
from netsim.files import sha256
from netsim.learning import folder as folders
from netsim.learning.curves import read_curves
from netsim.learning.learner import Learner, Task
from netsim.learning.trainer import Status, Trainer
from netsim.metrics import metrics_of
from netsim.network import Network
from netsim.plugins import FAULTS, described
from netsim.running.run import network_of
from netsim.scenario import Overrides, ScenarioSource
from netsim.scenario.idle import require_effect
from netsim.scenario.load import parse_overrides
from netsim.scenario.vary import Vary, combinations, parse_vary, with_choice

DEFAULT_MINUTES = 10.0
MAX_COMBINATIONS = 1000
MAX_EVAL_EPISODES = 100_000
_GROUP = "netsim.learners"
_FLAGS = ("seed", "device", "eval_episodes", "eval_every", "score")


@dataclass(frozen=True)
class Training:
    """What `train` gives back. Times cover every resumed part, and leave out imports and work lost to a kill."""

    folder: Path
    steps: int
    episodes: int
    slots: int
    wall_s: float
    cpu_s: float
    best_step: int
    best_score: float | None  # None if nothing was evaluated

    @property
    def curves(self) -> dict[str, dict[str, np.ndarray]]:
        return read_curves(self.folder)


def train(
    scenario: ScenarioSource,
    learner: str | Learner,
    output: str | Path,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    device: str = "cpu",
    resume: bool = False,
    force: bool = False,
    overrides: Overrides = (),
    vary: Vary = (),
    eval_episodes: int = 32,
    eval_every: int | None = None,
    score: str | None = None,
    checkpoint_s: float = 10.0,
    threads: int = 1,
    progress: Callable[[Status], None] | None = None,
) -> Training:
    """Train for `minutes` of wall time or `steps` calls of `Learner.step`, in all, counting resumed parts.

    `learner` is a name or `file.py:Class` with any `,key=value` options, or an instance.
    `eval_every` is in steps, and `eval_episodes=0` turns evaluation off.
    `score` names the figure that picks the best checkpoint, as "-NAME" if less is better.
    """
    budget = _budget(minutes, steps)
    require_whole("seed", seed, 0, 2**63 - 1)
    require_whole("eval_episodes", eval_episodes, 0, MAX_EVAL_EPISODES)
    require_whole("threads", threads, 1, 1024)
    if eval_every is not None:
        require_whole("eval_every", eval_every, 1, 2**63 - 1)
    varied, fixed, folder = parse_vary(vary), parse_overrides(overrides), Path(output)
    choices = combinations(varied, MAX_COMBINATIONS)
    networks = [network_of(scenario, with_choice(fixed, choice)) for choice in choices]
    require_effect(list(varied), [network.scenario for network in networks])
    scoring = _scoring(score, networks, eval_episodes)
    task = Task(networks, seed, _usable(device), np.random.default_rng(seed))
    with _torch_for(seed, threads):
        pupil, identity = _load_learner(learner)
        settings = (
            identity
            | scoring
            | {
                "seed": seed,
                "device": task.device,
                "eval_episodes": eval_episodes,
                "eval_every": eval_every,
                "vary": varied,
                "scenario": networks[0].scenario.as_data(),
            }
        )
        folders.earlier_record(folder, settings, resume, force)  # refuses before any slow start
        with _blamed(pupil):
            pupil.start(task)
        with folders.locked(folder):
            earlier = folders.earlier_record(folder, settings, resume, force)
            default = {"steps": pupil.default_steps} if pupil.default_steps else {"minutes": DEFAULT_MINUTES}
            record = earlier or {
                "netsim_training": folders.FOLDER_VERSION,
                "learner": learner if isinstance(learner, str) else type(learner).__name__,
                "commands": [],
                "budget": default,
                "spent": None,
                "versions": {name: version(name) for name in ("netsim-spectrum", "torch", "numpy")},
                "settings": settings,
            }
            record["budget"] = budget or record["budget"]
            record["commands"].append(_command(scenario, record, folder, fixed, resume))
            with _blamed(pupil):
                Trainer(pupil, task, folder, record).run(resume, checkpoint_s, progress)
    names = ("step", "episodes", "slots", "wall_s", "cpu_s", "best_step", "best_score")
    return Training(folder, *(record["spent"][name] for name in names))


def _budget(minutes: float | None, steps: int | None) -> dict[str, float] | None:
    if minutes is not None and steps is not None:
        raise InputError("give --minutes or --steps, not both")
    if steps is not None:
        require_whole("steps", steps, 1, 2**63 - 1)
        return {"steps": steps}
    if minutes is not None and not 0 < minutes < math.inf:
        raise InputError(f"minutes must be a number above 0, not {minutes}")
    return None if minutes is None else {"minutes": minutes}


def _scoring(score: str | None, networks: list[Network], eval_episodes: int) -> dict[str, Any]:
    """What must be the same about the score when resuming, so that the earlier best can be compared."""
    if score is None:
        return {"score": None}
    if not eval_episodes:
        raise InputError("--score ranks evaluations, but --eval-episodes 0 turns them off")
    for network in networks:
        metrics = network.shared(metrics_of)
        if (metric := metrics.get(score.removeprefix("-"))) is None:
            raise InputError(f"--score takes NAME, or -NAME if less is better, of: {', '.join(metrics)}; not {score!r}")
    file = folders.own_file(metric)
    return {"score": score} | ({"score_file_sha256": sha256(file)} if file else {})


def _usable(device: str) -> str:
    try:
        torch.ones(1, device=device).cpu()
    except Exception as error:  # each back end has its own way to say no
        reason = str(error).partition("\n")[0].partition(". ")[0]
        raise InputError(f"the device {device} is not available ({reason}); use --device cpu") from None
    return "cpu" if torch.device(device).type == "cpu" else str(device)


@contextmanager
def _torch_for(seed: int, threads: int) -> Iterator[None]:
    """Seed torch and set its threads, and put both back for the caller."""
    before = torch.get_num_threads()
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        torch.set_num_threads(threads)
        try:
            yield
        finally:
            torch.set_num_threads(before)


def _load_learner(source: str | Learner) -> tuple[Learner, dict[str, Any]]:
    """The learner, and what must be the same about it when resuming."""
    options: dict[str, Any] = {}
    if isinstance(source, Learner):
        learner, name = source, type(source).__name__
    else:
        name, options = split_options(str(source))
        known = registered(_GROUP)
        if name not in known and (name in registered() or Path(name).is_dir()):
            raise InputError(f"{name} is not a learner; installed: {', '.join(known)}")
        learner_class = find_class(name, _GROUP)
        if not (isinstance(learner_class, type) and issubclass(learner_class, Learner)):
            raise InputError(f"{name} is not a subclass of netsim.learning.Learner")
        learner = construct(learner_class, name, options)
    folders.controller_name(learner)
    if file := folders.own_file(learner):
        return learner, {"learner": type(learner).__name__, "options": options, "learner_file_sha256": sha256(file)}
    return learner, {"learner": name, "options": options}


@contextmanager
def _blamed(learner: Learner) -> Iterator[None]:
    """Turn a fault in a learner's code into a RunError that gives its line."""
    try:
        yield
    except (InputError, RunError, OSError):
        raise
    except FAULTS as error:
        raise RunError(f"{type(learner).__name__} failed: {described(error, learner)}") from error


def _command(
    scenario: ScenarioSource, record: dict[str, Any], folder: Path, fixed: dict[str, Any], resume: bool
) -> str:
    """The command that does what this call of `train` does."""
    settings = record["settings"]
    source = scenario if isinstance(scenario, str | Path) else settings["scenario"]["name"]
    words = ["netsim", "train", source, "-c", record["learner"], "-o", folder]
    for name, value in (record["budget"] | {key: settings.get(key) for key in _FLAGS}).items():
        words += [f"--{name.replace('_', '-')}", value] * (value is not None)
    for key, value in fixed.items():
        words += ["--set", f"{key}={json.dumps(value, default=str)}"]
    for key, values in settings["vary"].items():
        words += ["--vary", f"{key}={json.dumps(values)[1:-1]}"]
    return shlex.join(map(str, words + ["--resume"] * resume))

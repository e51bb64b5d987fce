"""The `gnn` controller."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from netsim import Action, Controller, InputError, Network, Observation, Setup
from netsim.errors import require_whole
from netsim.learning.checkpoint import load_checkpoint
from netsim.physics.arrays import ROUNDING, to_numpy
from netsim_agents.common.commands import silence
from netsim_agents.common.link import CAP, GAP, OWN_MODEL, THRESHOLD, note_ignored, note_unused_sic
from netsim_agents.common.weights import SHIPPED
from netsim_agents.guards import Protection
from netsim_agents.guards.channel_forecast import RISK, checked_risk
from netsim_agents.learners.gnn.policy import Layers, layer_shapes
from netsim_agents.learners.gnn.sampling import allocate
from netsim_agents.rules.link_gains import LinkGains, as_commands, levelled

WEIGHTS = SHIPPED / "gnn.pt"
MAX_SAMPLES = 256
MAX_VALUES = 20_000_000  # gains held at once, over episodes and samples
_HOTTEST = 6  # sample n is drawn at temperature n, up to this: at 1, a trained policy mostly repeats itself
_TURNS = 8  # whose noise is drawn together, which is quicker


def allocated_stations(network: Network, stations: np.ndarray) -> np.ndarray:
    """Those of `stations` that have users, or an InputError if the policy cannot run them."""
    serving = np.array([station for station in stations if len(network.stations.members[station])], int)
    for station in np.setdiff1d(serving, levelled(network, serving)):
        raise InputError(
            f"it chooses power levels, but {network.stations.names[station]} has no power_levels_dbm; "
            "name the stations that have with devices=, or try wmmse"
        )
    if not network.stations.secondary[serving].any():
        raise InputError("there is nothing to allocate: it commands no secondary station with users")
    return serving


class Gnn(Controller):
    """Makes `samples` allocations, the likeliest and some drawn from the policy, and sends the best.

    `margin=False` trusts late or inexact reports; `risk` is otherwise the chance of a violation that it accepts.
    """

    controls = ("radio",)
    batched = True

    def __init__(
        self, weights: str | Path | Layers = WEIGHTS, samples: int = 8, margin: bool = True, risk: float = RISK
    ) -> None:
        require_whole("samples", samples, 1, MAX_SAMPLES)
        self._samples, self._margin, self._risk = samples, margin, checked_risk(risk)
        if not isinstance(weights, dict):
            self.files = (Path(weights),)
        self._layers = _checked(weights if isinstance(weights, dict) else load_checkpoint(weights, "gnn"))

    def reset(self, setup: Setup) -> None:
        self._stations = allocated_stations(setup.network, setup.stations)
        self._guard = Protection(setup, self._margin, self._risk)
        note_ignored(setup.network, "gnn prices links", OWN_MODEL)
        if self.files == (WEIGHTS,):
            note_ignored(setup.network, "gnn's shipped weights were trained", GAP, THRESHOLD, CAP, OWN_MODEL)
        note_unused_sic(setup, "gnn")

    def act(self, obs: Observation) -> Action:
        forecast = self._guard.forecaster(obs)
        gains = LinkGains.of(self._guard, obs, forecast)
        size = max(MAX_VALUES // (gains.gain[0].size * self._samples), 1)
        parts = [self.best(gains.rows(slice(at, at + size)), obs.slot) for at in range(0, len(gains.gain), size)]
        user, power_w = (np.concatenate(part) for part in zip(*parts, strict=True))
        schedule, beams = as_commands(forecast, user, power_w, *silence(obs))
        schedule, beams = self._guard.in_any_mix(obs, forecast, schedule, beams)
        return Action(schedule=schedule, beams=beams)

    def best(self, gains: LinkGains, slot: int) -> tuple[np.ndarray, np.ndarray]:
        """Users and powers, [B, S, D] each."""
        count = self._samples

        def noise(turn: int, rows: np.ndarray, options: int) -> np.ndarray:
            return _noise(slot, turn // _TURNS, count, options)[turn % _TURNS, rows % count]

        samples = allocate(self._layers, self.setup.network, self._stations, gains, count, noise)
        # Many allocations tie, and rounding should not choose among them.
        as_good = np.isclose(samples.value, samples.value.max(1, keepdims=True), ROUNDING, 0)
        best = np.arange(len(samples.value)) * count + as_good.argmax(1)
        return samples.allocation.user[best], samples.allocation.power_w[best]


@lru_cache(1)
def _noise(slot: int, block: int, count: int, options: int) -> np.ndarray:
    """[_TURNS, N, O]. All episodes share these draws, so one gets the same allocation alone and in any batch."""
    turns = range(block * _TURNS, (block + 1) * _TURNS)
    gumbel = [np.random.default_rng([slot, turn]).gumbel(size=(count, options)) for turn in turns]
    return np.array(gumbel) * np.minimum(np.arange(count), _HOTTEST)[:, None]


def _checked(weights: dict[str, Any]) -> Layers:
    layers = {name: to_numpy(layer).copy() for name, layer in weights.items()}
    shapes = {name: layer.shape for name, layer in layers.items()}
    if shapes != layer_shapes(len(layers.get("score", ())) - 1) or not all(
        np.isfinite(layer).all() for layer in layers.values()
    ):
        raise InputError("these weights do not fit gnn's network, or are not finite")
    return layers

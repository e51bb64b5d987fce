"""The `local-power` controller."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from netsim import Action, Controller, InputError, Network, Observation, Setup
from netsim.errors import note, require_whole
from netsim.learning.checkpoint import load_checkpoint
from netsim.physics.arrays import Array, at_least, exp, to_numpy
from netsim_agents.common.commands import silence
from netsim_agents.common.link import OWN_MODEL, link_constants, note_ignored, note_unused_sic
from netsim_agents.common.requirements import secondary_stations
from netsim_agents.common.weights import SHIPPED, chosen_weights
from netsim_agents.guards import Protection
from netsim_agents.learners.local_power.features import FEATURES, features_of
from netsim_agents.learners.local_power.news import News, Reported, floor_w
from netsim_agents.rules.link_scheduler import Links, LinkScheduler

NAME = "local-power"
WIDTH, NEIGHBOURS = 64, 6
_OFF = 1e-6  # of full power: a weaker link is not sent


def first_layers(width: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Each is a matrix whose last row is the bias."""
    layers = [
        np.vstack([rng.normal(0, (2 / inputs) ** 0.5, (inputs, outputs)), np.zeros(outputs)])
        for inputs, outputs in pairwise((FEATURES, width, width, 1))
    ]
    return [*layers[:-1], 0.1 * layers[-1]]


def power_share(layers: list[Array], features: Array) -> Array:
    """Of each link's full power, on NumPy or torch: [N, FEATURES] -> [N]."""
    for layer in layers[:-1]:
        features = at_least(features @ layer[:-1] + layer[-1], 0.0)
    score = (features @ layers[-1][:-1] + layers[-1][-1])[:, 0]
    return 1 / (1 + exp(-at_least(4 * score, -40.0)))


def require_fit(network: Network) -> None:
    stations = network.stations
    for station in np.flatnonzero(stations.commanded & stations.secondary):
        if stations.antennas[station] > 1 or stations.levels_w[station].size:
            has = "several antennas; try wmmse" if stations.antennas[station] > 1 else "power_levels_dbm; try gnn"
            raise InputError(f"it sets single antennas' continuous power, but {stations.names[station]} has {has}")


class LocalPower(Controller):
    """Each link sets its own power, with weights that all share. The guard protects any primary users.

    `trained=true` loads the weights that ship for `hex-power`. With neither that nor `weights`, it is untrained.
    """

    controls = ("radio",)
    batched = True

    def __init__(self, weights: str | Path | dict[str, Any] | None = None, trained: bool = False) -> None:
        if not isinstance(weights, dict):
            path = chosen_weights(NAME, weights, trained)
            self.files, self.untrained = (path,) if path else (), path is None
            untrained = {"layers": first_layers(WIDTH, np.random.default_rng(0)), "neighbours": NEIGHBOURS}
            weights = load_checkpoint(path, NAME) if path else untrained
        self._layers, self._neighbours = _checked(weights)

    def reset(self, setup: Setup) -> None:
        network = setup.network
        self._scheduler, self._news = network.shared(LinkScheduler, secondary_stations(setup)), News(setup)
        require_fit(network)
        self._guard = Protection(setup) if network.users.primary.any() else None
        note_ignored(network, f"{NAME} weighs gain and harm", OWN_MODEL)
        if self.files == (SHIPPED / f"{NAME}.pt",) and not np.allclose(link_constants(network), (1, 0, 1000)):
            note(f"{NAME}'s shipped weights were trained for Shannon's capacity with a cap at 30 dB")
        note_unused_sic(setup, NAME)

    def act(self, obs: Observation) -> Action:
        links, (now, old) = self._scheduler.by_rate(obs, obs.channels(), floor_w(obs)), self._news(obs)
        share = self.decide(links, features_of(obs, links, now, old, self._neighbours), now)
        schedule, beams = links.commands(links.full_w * share * (share > _OFF), *silence(obs))
        if self._guard:
            schedule, beams = self._guard(obs, schedule, beams)
        return Action(schedule=schedule, beams=beams)

    def decide(self, links: Links, features: np.ndarray, now: Reported) -> np.ndarray:
        """[..., U, D]: each link's share of full power."""
        share, exists = np.zeros(links.sender.shape), links.sender >= 0
        share[exists] = power_share(self._layers, features[exists].astype(float))
        return share


def _checked(weights: dict[str, Any]) -> tuple[list[np.ndarray], int]:
    """In double precision, so that a link's power does not depend on how many are worked out with it."""
    try:
        layers = [to_numpy(layer).astype(float) for layer in weights["layers"]]
        require_whole("neighbours", weights["neighbours"], 0, 512)
        if np.isfinite(power_share(layers, np.ones((1, FEATURES)))).all():
            return layers, weights["neighbours"]
    except (KeyError, IndexError, TypeError, ValueError):
        pass
    raise InputError(f"these weights do not fit {NAME}'s network, or are not finite")

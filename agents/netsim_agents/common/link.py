"""The link model as controllers plan with it, and the notes that they give where they cannot.

Outside kernels, `network.link.spectral_efficiency` gives the rates of any model.
"""

import math

import numpy as np

from netsim import Network, Setup
from netsim.compiled import formula
from netsim.errors import note
from netsim.physics.signal import SHANNON, effective_sinr
from netsim.scenario.models.link import Shannon

Link = tuple[float, float, float]  # the gap, the threshold and the cap
GAP, THRESHOLD, CAP, OWN_MODEL = "the SINR gap", "the outage threshold", "the cap", "the scenario's own link model"
_HAIR = 1e-4


def link_constants(network: Network) -> Link:
    """The built-in model's. Shannon's stand in for a user's own model."""
    return network.link.constants() if type(network.link) is Shannon else SHANNON


def kernel_link(network: Network, capped: bool = True) -> Link | None:
    """For the formulas below. With None in place of Shannon's constants, they compile to no extra work."""
    gap, lowest, highest = link_constants(network)
    constants = gap, lowest, highest if capped else math.inf
    return None if constants == SHANNON else constants


@formula
def planned_sinr(sinr: float, link: Link | None) -> float:
    """The SINR whose capacity is the link's rate."""
    if link is None:
        return sinr
    return effective_sinr(sinr, link)


@formula
def growth_factor(sinr: float, link: Link | None) -> float:
    """2 to the power of a link's spectral efficiency; but 0 in outage, which bars any plan that has such a link."""
    if link is None:
        return 1 + sinr
    return (1 + effective_sinr(sinr, link)) * (sinr >= link[1])


def rate_to_rank_by(network: Network, sinr: np.ndarray) -> np.ndarray:
    """The spectral efficiency, raised by a hair so that of users who tie, as at a cap, the strongest wins."""
    rate = network.link.spectral_efficiency(sinr)
    return rate * (1 + _HAIR * np.log1p(sinr)) if network.shared(_can_tie) else rate


def _can_tie(network: Network) -> bool:
    return type(network.link) is not Shannon or link_constants(network)[2] < math.inf


def has_outage(network: Network) -> bool:
    """Whether a faint signal carries nothing at all."""
    return bool(network.link.spectral_efficiency(np.array([1e-12])) == 0)


def note_ignored(network: Network, planning: str, *features: str) -> None:
    """Say, once for a network, what is planned for instead, if the link model has any of these features."""
    network.shared(_note_ignored, planning, features)


def _note_ignored(network: Network, planning: str, features: tuple[str, ...]) -> None:
    gap, lowest, highest = link_constants(network)
    has = {GAP: gap > 1, THRESHOLD: lowest > 0, CAP: highest < math.inf, OWN_MODEL: type(network.link) is not Shannon}
    ignored = " and ".join(name for name in has if has[name] and name in features)
    kept = " and ".join(name for name in has if has[name] and name not in features)
    if ignored:
        note(f"{planning} for Shannon's capacity{kept and f' with {kept}'}, and not for {ignored}")


def note_unused_sic(setup: Setup, name: str) -> None:
    """SIC matters only between the layers of one station."""
    network = setup.network
    if getattr(network.link, "sic", False) and (network.stations.layers[setup.stations] > 1).any():
        network.shared(_note_unused_sic, name)


def _note_unused_sic(_: Network, name: str) -> None:
    note(f"{name} plans for receivers that cancel nothing, and not for SIC")

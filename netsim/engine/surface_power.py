"""The part of a slot that surfaces settle on the air: their power budgets, their noise and their consumption."""

from netsim.control.dataset import Dataset
from netsim.control.slot import Slot
from netsim.network import Network, amplifiers
from netsim.physics.arrays import Array, read_only, to_numpy

_METERED = {"surfaces/radiated_w": Dataset("ETR", "f8", "W"), "surfaces/consumed_w": Dataset("ETR", "f8", "W")}
_ACTIVE = {"users/amplifier_noise_w": Dataset("ETUD", "real", "W")}


def surface_datasets(network: Network) -> dict[str, Dataset]:
    return (_METERED if network.surfaces.metered else {}) | (_ACTIVE if network.surfaces.any_active else {})


def power_surfaces(network: Network, slot: Slot, share: float) -> Array:
    """Fill those rows, for transmissions that last this share of the slot. Returns the noise [..., U, D], or None.

    What a surface radiates depends on the beams, so a command is cut to its budget afresh in every slot.
    """
    surfaces, rows, channel = network.surfaces, slot.rows, slot.truth.channel
    coefficients, radiated_w, over = amplifiers.within_budgets(
        surfaces, channel, rows["surfaces/coefficients"], rows["radio/beams"]
    )
    slot.add("control/cuts", to_numpy(over).sum(-1))
    rows["surfaces/coefficients"] = coefficients
    rows["surfaces/radiated_w"] = radiated_w * share + (slot.quiet["surfaces/radiated_w"] if slot.quiet else 0.0)
    rows["surfaces/consumed_w"] = surfaces.consumed_w(coefficients, rows["surfaces/radiated_w"])
    if not surfaces.any_active:
        return None
    rows["users/amplifier_noise_w"] = read_only(amplifiers.noise_by_surface_w(surfaces, channel, coefficients).sum(-1))
    return rows["users/amplifier_noise_w"]

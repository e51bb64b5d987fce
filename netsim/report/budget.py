"""A scenario's link budget, for `netsim check`."""

from contextlib import nullcontext

import numpy as np
from rich.table import Table

from netsim.compiled import interpreted
from netsim.network import Network, amplifiers
from netsim.network.crowd import start_m
from netsim.physics.arrays import Array, abs2
from netsim.physics.units import to_db, w_to_dbm
from netsim.report.tables import narrow, remarked, table
from netsim.scenario.draws import Seeds


def link_budget(network: Network, seed: int) -> dict[str, np.ndarray]:
    """Median powers on one subchannel in slot 0 of episode 0, [U] each, with stations' power spread evenly.

    Direct and reflected powers are for a matched beam and co-phased surfaces; leaks are for beams that ignore the user.
    A user with several stations has the strongest.
    A listener's are the leaks of the secondary station that it hears best.
    """
    stations, users, count = network.stations, network.users, len(network.stations)
    with nullcontext() if network.channel_file else interpreted():  # summing paths is too slow in plain Python
        gain, lit = _first_gains(network, Seeds(seed))
    each_w = np.minimum(stations.subchannel_w, [levels.max(initial=0) or np.inf for levels in stations.levels_w])
    direct_w, reflected_w = gain[:, :count] * each_w, np.zeros((len(users), count))
    leak_w, amplified_w = direct_w, np.zeros(len(users))
    if network.surfaces:
        lit = lit.reshape(len(network.surfaces), -1, count, network.antennas)
        surfaces = network.surfaces
        lit = lit * ~surfaces.backward[..., None, None]  # a surface with two sides may give everything to either
        ports_w = lit.sum(-1) @ stations.max_power_w + surfaces.noise_w[:, None] * network.subchannels
        boost = amplifiers.full_gain(surfaces, ports_w)
        lit, amplified_w = (
            lit * boost[:, None, None, None],
            gain[:, count:] @ (boost * surfaces.noise_w * surfaces.elements),
        )
        reflected_w = (np.sqrt(gain[:, count:]) @ np.sqrt(lit.sum(-1)).sum(1)) ** 2 * each_w
        leak_w = direct_w + gain[:, count:] @ lit.sum((1, 3)) * each_w / stations.antennas
    best = np.where(users.can_join.T, direct_w, -1).argmax(1)
    station = np.where(users.listener, (leak_w * stations.secondary).argmax(1), best)
    own = np.arange(len(users)), station
    signal_w = direct_w[own] * np.where(users.listener, stations.secondary[station], stations.antennas[station])
    secondary_w, jamming_w = (leak_w[:, role].sum(1) for role in (stations.secondary, stations.jammer))
    allowed_w = np.minimum(
        users.max_interference_w,
        np.where(users.min_sinr > 0, signal_w / np.maximum(users.min_sinr, 1e-30) - users.noise_w - jamming_w, np.inf),
    )
    return {
        "noise_w": users.noise_w,
        "direct_w": signal_w,
        "reflected_w": np.where(users.listener, (leak_w - direct_w)[own], reflected_w[own]),
        "jamming_w": jamming_w,
        "amplified_w": amplified_w,
        "secondary_w": secondary_w + amplified_w,
        "allowed_w": allowed_w,
    }


def _first_gains(network: Network, seeds: Seeds) -> tuple[np.ndarray, Array]:
    """From each end to each user, [U, E], and from each antenna to each element, [R N, S A], if there are any."""
    propagation, (users_m, portable_m) = network.propagation, start_m(network, seeds)
    ends_m = propagation.ends_m(network.start_m(), portable_m)
    if network.channel_file:
        truth = network.channel_source(seeds).next(ends_m, users_m)
        return truth.gain, abs2(truth.channel.incident).mean((0, 1)) if network.surfaces else None
    gain = propagation.mean_gain(ends_m[None], users_m).gain
    return gain, abs2(propagation.incident(ends_m)) if network.surfaces else None


def budget_table(network: Network, seed: int) -> Table:
    budget, rows = link_budget(network, seed), []

    def span(values_db: np.ndarray) -> str:
        finite = values_db[np.isfinite(values_db)]
        return " to ".join(dict.fromkeys(f"{x:.0f}" for x in (finite.min(), finite.max()))) if finite.size else "-"

    with np.errstate(divide="ignore", invalid="ignore"):
        margin_db = np.where(
            network.users.primary, to_db(np.maximum(budget["allowed_w"], 1e-99) / budget["secondary_w"]), np.nan
        )
        powers = ["noise", "direct", "reflected", *["jamming"] * bool(network.jammers())]
        powers += ["amplified"] * network.surfaces.any_active
        columns = {f"{name.capitalize()}\ndBm": w_to_dbm(budget[f"{name}_w"]) for name in powers}
        columns["Direct\nSNR dB"] = to_db(budget["direct_w"] / budget["noise_w"])
        if network.users.any_primary:
            columns["Primary\nmargin dB"] = margin_db
    for name, members in network.users.groups.items():
        title = remarked(name, "listener" * (network.scenario.users[name].role == "listener"))
        rows.append([title, *(span(column[members]) for column in columns.values())])
    grid = table("Link budget on one subchannel, at the start", ["Users", *columns], rows)
    grid.caption = "The SNR is Direct over Noise, so it leaves out reflections and all interference."
    if network.users.any_primary:
        grid.caption += (
            " A negative margin is how far secondary stations must null or back off from an even spread of power."
        )
    if network.surfaces.any_active:
        grid.caption += " Active surfaces are at their budgets, and Amplified is their noise."
    if network.users.listener.any():
        grid.caption += " A listener's row is for the secondary station that it hears best, with beams aimed elsewhere."
    return narrow(grid)

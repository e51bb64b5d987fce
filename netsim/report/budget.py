"""A scenario's link budget, timing and pitfalls, for `netsim check`."""

import numpy as np
from rich.table import Table

from netsim.compiled import interpreted
from netsim.network import Network
from netsim.network.crowd import start_m
from netsim.physics.arrays import abs2
from netsim.physics.units import to_db, w_to_dbm
from netsim.report.tables import table
from netsim.scenario.draws import Seeds
from netsim.scenario.timing import slots_late


def link_budget(network: Network, seed: int) -> dict[str, np.ndarray]:
    """Median powers on one subchannel in slot 0 of episode 0, [U] each, with stations' power spread evenly.

    Direct and reflected powers are for a matched beam and co-phased surfaces; leaks are for beams that ignore the user.
    """
    propagation, stations, users = network.propagation, network.stations, network.users
    ends_m, count = propagation.ends_m(network.start_m()), len(stations)
    with interpreted():
        gain = propagation.mean_gain(ends_m[None], start_m(network, Seeds(seed))).gain
    each_w = np.minimum(
        stations.max_power_w / network.subchannels, [levels.max(initial=0) or np.inf for levels in stations.levels_w]
    )
    direct_w, reflected_w = gain[:, :count] * each_w, np.zeros((len(users), count))
    leak_w = direct_w
    if network.surfaces:
        lit = abs2(propagation.incident(ends_m)).reshape(len(network.surfaces), -1, count, network.antennas)
        reflected_w = (np.sqrt(gain[:, count:]) @ np.sqrt(lit.sum(-1)).sum(1)) ** 2 * each_w
        leak_w = direct_w + gain[:, count:] @ lit.sum((1, 3)) * each_w / stations.antennas
    own = np.arange(len(users)), users.station
    signal_w, secondary_w = direct_w[own] * stations.antennas[users.station], leak_w[:, ~stations.primary].sum(1)
    allowed_w = np.minimum(
        users.max_interference_w,
        np.where(users.min_sinr > 0, signal_w / np.maximum(users.min_sinr, 1e-30) - users.noise_w, np.inf),
    )
    return {
        "noise_w": users.noise_w,
        "direct_w": signal_w,
        "reflected_w": reflected_w[own],
        "secondary_w": secondary_w,
        "allowed_w": allowed_w,
    }


def budget_table(network: Network, seed: int) -> Table:
    budget, rows = link_budget(network, seed), []

    def span(values_db: np.ndarray) -> str:
        finite = values_db[np.isfinite(values_db)]
        return " to ".join(dict.fromkeys(f"{x:.0f}" for x in (finite.min(), finite.max()))) if finite.size else "-"

    with np.errstate(divide="ignore", invalid="ignore"):
        margin_db = np.where(
            network.users.primary, to_db(np.maximum(budget["allowed_w"], 1e-99) / budget["secondary_w"]), np.nan
        )
        columns = [
            *(w_to_dbm(budget[name]) for name in ("noise_w", "direct_w", "reflected_w")),
            to_db(budget["direct_w"] / budget["noise_w"]),
            margin_db,
        ]
    for name, members in network.users.groups.items():
        rows.append([name, *(span(column[members]) for column in columns)])
    grid = table(
        "Link budget on one subchannel, at the start",
        ["Users", "Noise dBm", "Direct dBm", "Reflected dBm", "SNR dB", "Primary margin dB"],
        rows,
    )
    grid.caption = "A negative margin is how far secondary stations must null or back off from an even spread of power."
    return grid


def timing_lines(network: Network) -> list[str]:
    scenario, timing, lines = network.scenario, network.timing, []
    for kind, (least, most) in timing.lags().items():
        sender, link = (scenario.csi,) * 2 if kind == "report" else (scenario.part(kind), scenario.delivery(kind))
        every = scenario.time.every(sender.period_s)
        what = "Reports" if kind == "report" else f"{kind.capitalize()} commands"
        often = "every slot" if every == 1 else f"every {every} slots"
        lines.append(f"{what} are sent {often} and arrive {slots_late(least, most)}; {100 * link.loss:g}% are lost.")
    if timing.transmit_ns:
        share = f"{100 * (1 - timing.data_fraction):.3g}%"
        lines.append(f"Stations wait {timing.transmit_ns / 1e9:g} s in each slot, which is {share} of the airtime.")
    return lines

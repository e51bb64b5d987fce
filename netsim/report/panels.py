"""Which panels each kind of plot over time has. A panel is a function that draws on the axes it is given."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from netsim.errors import InputError
from netsim.report import spectrum, timelines, values
from netsim.scenario.schema import entry_of
from netsim.trace.derived import primary_users, station_roles, user_roles
from netsim.trace.selection import Selection

_MAX_PANELS, _MAX_DETECTORS = 12, 4


def value_panels(parts: timelines.Parts, names: Sequence[str]) -> list[Callable[..., None]]:
    names = names or list(dict.fromkeys(name for part in parts.values() for name in values.own_names(part.trace)))
    if not names:
        raise InputError("this run had no metric or log of yours; name what to draw, as in --metric users/rate_bps")
    if len(names) > _MAX_PANELS:
        raise InputError(
            f"{len(names)} metrics and logs are more than the {_MAX_PANELS} that fit; choose with --metric"
        )
    return [partial(values.draw_values, parts=parts, name=name) for name in names]


def _sensing_panels(part: Selection) -> list[Callable[..., None]]:
    """The first few detectors."""
    groups = part.trace.scenario.users
    users = [user for user, name in enumerate(part.trace.names("users")) if groups[entry_of(name)].sensing]
    if not users:
        raise InputError("--kind sensing needs a trace whose users have `sensing`")
    return [partial(spectrum.draw_sensing, part=part, user=user) for user in users[:_MAX_DETECTORS]]


def fixed_panels(parts: timelines.Parts, kind: str) -> list[Callable[..., None]]:
    first = next(iter(parts.values()))

    def panel(draw: Callable[..., None], **options: object) -> Callable[..., None]:
        return partial(draw, parts=parts, **options)

    def holders(groups: Mapping[str, np.ndarray]) -> list[Callable[..., None]]:
        return [partial(spectrum.draw_holders, part=first, title=name, users=users) for name, users in groups.items()]

    protected = all(primary_users(part.trace).any() for part in parts.values())
    if kind == "interference" and not protected:
        raise InputError("--kind interference needs traces with primary users")
    flying = all("uavs/power_w" in part.trace for part in parts.values())
    limits = [panel(timelines.draw_protection, column=column) for column in timelines.limits_of(first)]
    violations = [panel(timelines.draw_violations)] * protected
    overheard = all("users/secrecy_bps" in part.trace for part in parts.values())
    rates = ["sum_rate_bps", *["secrecy_rate_bps"] * overheard, *["primary_rate_bps"] * protected]
    jamming = [partial(spectrum.draw_jamming, part=first)] * ("jammer" in station_roles(first.trace))
    sharing = [partial(spectrum.draw_sharing, part=first)] * protected
    if kind == "sensing":
        return [*_sensing_panels(first), *sharing]
    kinds: dict[str, list[Callable[..., None]]] = {
        "overview": [
            panel(timelines.draw_rate),
            *[panel(timelines.draw_rate, name="secrecy_rate_bps")] * overheard,
            *holders({"secondary": np.flatnonzero(user_roles(first.trace) == "secondary")} if len(parts) == 1 else {}),
            *jamming * (len(parts) == 1),
            *[partial(spectrum.draw_serving, part=first)] * (len(parts) == 1 and "users/handover" in first.trace),
            *limits,
            *violations,
            *[panel(timelines.draw_power)] * flying,
        ],
        "rate": [*(panel(timelines.draw_rate, name=name) for name in rates), *violations],
        "energy": [panel(timelines.draw_power), panel(timelines.draw_energy)],
        "spectrum": [*holders(spectrum.user_groups(first)), *jamming, *sharing],
        "serving": [partial(spectrum.draw_serving, part=first)],
        "interference": [*limits, *violations],
        "queues": [panel(timelines.draw_queues, column=column) for column in timelines.QUEUE_TITLES],
    }
    return kinds[kind]

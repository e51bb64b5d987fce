"""The `channels` block of a scenario."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Discriminator, Tag, model_validator

from netsim.physics.tdl import rms_spread_s, tdl_profile
from netsim.scenario.base import Decibels, Name, OwnModel, Positive, Section, key, one_of
from netsim.scenario.channel_file import ChannelFile
from netsim.scenario.models.pathloss import AlHourani, LogDistance, StreetCanyon, Tr38901

PathLossModel: Any = one_of(LogDistance, Tr38901, StreetCanyon, AlHourani)
Fading: Any = Annotated[
    Annotated[Literal["none", "fixed", "redrawn", "jakes"], Tag("<word>")] | Annotated[OwnModel, Tag("<own>")],
    Discriminator(lambda value: "<own>" if isinstance(value, dict | OwnModel) else "<word>"),
]
FREE_SPACE = {"path_loss": LogDistance(), "min_distance_m": 1e-3}


class Taps(Section):
    """The delay profile of the scattered power."""

    profile: Literal["exponential", "tdl-a", "tdl-b", "tdl-c", "tdl-d", "tdl-e"] = key(
        "evenly spaced taps, or a TR 38.901 delay line", "exponential"
    )
    count: int = key("exponential: the number of taps", 1, ge=1, le=128)
    spacing_s: float = key("exponential: the delay between taps", 100e-9, ge=1e-12, le=1)
    decay_taps: Positive = key("exponential: power falls as exp(-tap / decay_taps)", 1.5)
    spread_s: float = key("TDL: the RMS delay spread", 300e-9, ge=1e-12, le=1)

    @model_validator(mode="after")
    def _spread_needs_a_delay_line(self) -> Self:
        if self.profile == "exponential" and self.spread_s != Taps.model_fields["spread_s"].default:
            raise ValueError("spread_s applies only with a profile such as tdl-a")
        return self

    def table(self) -> tuple[np.ndarray, np.ndarray, float]:
        """Delays [K], scattered powers [K] that sum to 1, and the profile's own line-of-sight share."""
        if self.profile != "exponential":
            return tdl_profile(self.profile[-1], self.spread_s)
        powers = np.exp(-np.arange(self.count) / self.decay_taps)
        return np.arange(self.count) * self.spacing_s, powers / powers.sum(), 0.0


class LinkClass(Section):
    """The channel of one class of link."""

    path_loss: PathLossModel = key("the large-scale loss", LogDistance())
    extra_loss_db: Decibels = key("added to the path loss", 0.0)
    min_distance_m: float = key("shorter distances count as this", 1.0, ge=1e-3, le=1e7)
    shadowing_db: float | None = key("log-normal spread; if absent, the path-loss model's own", None, ge=0, le=30)
    decorrelation_m: Positive | None = key(
        "movement over which shadowing and a drawn line of sight lose 1/e; if absent, the path-loss model's own, or 50",
        None,
    )
    fading: Fading | None = key(
        "none, fixed, redrawn each slot, jakes, or file.py:Class; if absent, redrawn where there are taps, a Rician "
        "factor or no line of sight",
        None,
    )
    doppler_hz: float | None = key(
        "makes fading jakes with this highest Doppler shift, however the ends move", None, ge=0, le=1e7
    )
    rician_k_db: Decibels | None = key("line of sight over all taps' scattering; if absent, Rayleigh (or TDL's)", None)
    taps: Taps | None = key("the delay profile; one tap if absent", None)

    @model_validator(mode="before")
    @classmethod
    def _scatters_if_described(cls, keys: Any) -> Any:
        if isinstance(keys, dict) and keys.get("doppler_hz") is not None:
            return {"fading": "jakes"} | keys
        return (
            {"fading": "redrawn"} | keys if isinstance(keys, dict) and keys.keys() & {"rician_k_db", "taps"} else keys
        )

    def profile(self) -> tuple[np.ndarray, np.ndarray, float]:
        """Delays [K], scattered powers [K] that sum to 1, and the share of all power that a line of sight has."""
        if self.fading in (None, "none"):
            return np.zeros(1), np.ones(1), 1.0
        taps = self.taps or Taps()
        delays_s, powers, own_share = taps.table()
        if self.rician_k_db is None:
            return delays_s, powers, own_share
        share = 1 / (1 + 10 ** (-self.rician_k_db / 10))
        if own_share and share < 1:  # TDL-D and E keep the spread that was asked for (TR 38.901, section 7.7.6)
            delays_s = delays_s * (taps.spread_s / rms_spread_s(delays_s, powers, share))
        return delays_s, powers, share


class Override(Section):
    """Different values for the links between two ends. It takes every key of a link class."""

    between: tuple[Name, Name] = key("a station and a user group or surface, or a surface and a user group")
    path_loss: PathLossModel | None = None
    extra_loss_db: Decibels | None = None
    min_distance_m: float | None = key("", None, ge=1e-3, le=1e7)
    shadowing_db: float | None = key("", None, ge=0, le=30)
    decorrelation_m: Positive | None = None
    fading: Fading | None = None
    doppler_hz: float | None = key("", None, ge=0, le=1e7)
    rician_k_db: Decibels | None = None
    taps: Taps | None = None


class Channels(Section):
    """A link is air-ground if either end is on a UAV."""

    air_ground: LinkClass = key("links with an end on a UAV", LinkClass())
    ground_ground: LinkClass = key("all other links", LinkClass())
    overrides: dict[Name, Override] = key("named exceptions, applied in order", {})
    path_delay: bool = key("a reflected path arrives after the direct one; false gives the narrowband sum", True)
    file: ChannelFile | None = key("your own arrays, or ray-traced paths, in place of all the above", None)

    def changes(self, first: str, second: str) -> dict[str, Any]:
        """What the overrides say of one pair of ends."""
        changes: dict[str, Any] = {}
        for override in self.overrides.values():
            if set(override.between) == {first, second}:
                changes |= {name: value for name, value in override if value is not None and name != "between"}
        return {"fading": "jakes"} | changes if "doppler_hz" in changes else changes

    def written(
        self, value: object, first: str, second: str, airborne: bool, key: str = "path_loss"
    ) -> tuple[str, ...]:
        """The key that gives a pair of ends this path loss, or this fading."""
        for name, override in self.overrides.items():
            if set(override.between) == {first, second} and getattr(override, key) == value:
                return "channels", "overrides", name, key
        return "channels", "air_ground" if airborne else "ground_ground", key

    def to_users(self, end: str, group: str, airborne: bool) -> LinkClass:
        """The channel from a station or a surface to a group of users."""
        link, changes = self.air_ground if airborne else self.ground_ground, self.changes(end, group)
        if changes.keys() & {"rician_k_db", "taps"} and link.fading in (None, "none"):
            changes = {"fading": "redrawn"} | changes
        return link.model_copy(update=changes) if changes else link

    def hop(self, station: str, surface: str, airborne: bool, one_airframe: bool) -> LinkClass:
        """The channel from a station to a surface: one tap, which only an override shadows or makes fade."""
        link, changes = self.air_ground if airborne else self.ground_ground, self.changes(station, surface)
        plain: dict[str, Any] = {"shadowing_db": 0.0, "rician_k_db": None, "fading": "none"}
        if "rician_k_db" in changes:
            plain["fading"] = "redrawn" if link.fading in (None, "none") else link.fading
        if one_airframe:
            plain |= FREE_SPACE
        return link.model_copy(update=plain | changes | {"taps": None})

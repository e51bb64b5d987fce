"""The `airspace` block of a scenario."""

import numpy as np

from netsim.scenario.base import Metres, Name, Section, key


class Zone(Section):
    """A circle that no UAV may fly over, at any height."""

    centre_m: tuple[Metres, Metres] = key("x, y")
    radius_m: float = key("its radius", gt=0, le=1e7)


class Airspace(Section):
    """Where UAVs may fly. The engine measures these rules, and the built-in controllers keep them."""

    min_separation_m: float = key("the least distance between any two UAVs, heights included", 0.0, ge=0, le=1e7)
    no_fly: dict[Name, Zone] = key("zones by name; they may overlap", {}, max_length=256)

    def circles_m(self) -> tuple[np.ndarray, np.ndarray]:
        """The zones' centres [Z, 2] and radii [Z]."""
        zones = self.no_fly.values()
        return np.reshape([zone.centre_m for zone in zones], (-1, 2)), np.array([zone.radius_m for zone in zones])

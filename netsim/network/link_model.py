"""From SINR to rate."""

from netsim.physics.arrays import Array
from netsim.physics.signal import spectral_efficiency


class LinkModel:
    """Shannon's capacity. The engine, and controllers that plan, ask `network.link`."""

    def spectral_efficiency(self, sinr: Array) -> Array:
        """In bit/s/Hz, entry by entry."""
        return spectral_efficiency(sinr)

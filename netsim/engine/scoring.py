"""One slot's rates and violations, from the true channel."""

import numpy as np

from netsim.network import Network
from netsim.physics.arrays import Array, as_slice, cast, like, namespace, scatter_add
from netsim.physics.signal import link_powers_w, per_user, spectral_efficiency

TOLERANCE = 1e-4  # a limit is violated when passed by more than this, in relative terms


class Scorer:
    def __init__(self, network: Network) -> None:
        scenario, users, real = network.scenario, network.users, network.propagation.real
        self._users, self._primary_user = len(users), users.primary
        self._usable_hz = scenario.spectrum.subchannel_hz * network.timing.data_fraction
        self._primary = np.flatnonzero(network.stations.primary)
        self._rows = as_slice(self._primary)
        self._sources = self._primary, np.flatnonzero(~network.stations.primary)
        # A schedule's -1 lands on the entry appended here.
        self._noise_w = np.append(users.noise_w, 1).astype(real)
        self._limit_w = np.append(users.max_interference_w * (1 + TOLERANCE), np.inf).astype(real)
        self._min_sinr = np.append(users.min_sinr * (1 - TOLERANCE), 0).astype(real)

    def rows(self, channels: Array, schedule: Array, beams: Array, active: Array) -> dict[str, Array]:
        """[..., S, U, D, A], [..., S, D, L], [..., S, D, L, A], [..., U] -> trace rows by dataset."""
        signal_w, others_w = link_powers_w(channels, schedule, beams)
        from_primary_w, secondary_w = (_total(others_w, sources) for sources in self._sources)
        sinr = signal_w / (from_primary_w + secondary_w + like(self._noise_w, schedule).take(schedule.mT).mT)
        secondary_w = secondary_w * cast(schedule >= 0, signal_w.dtype)
        rows = {
            "users/rate_bps": per_user(spectral_efficiency(sinr), schedule, self._users) * self._usable_hz,
            "radio/sinr": sinr,
            "radio/secondary_interference_w": secondary_w,
        }
        if self._primary.size:
            user, sinr, secondary_w, signal_w = (
                x[..., self._rows, :, :] for x in (schedule, sinr, secondary_w, signal_w)
            )
            user = namespace(user).where(signal_w > 0, user, -1)
            broken = (secondary_w > like(self._limit_w, user).take(user)) | (
                sinr < like(self._min_sinr, user).take(user)
            )
            flat = user.reshape(*user.shape[:-3], -1) + 1
            served = scatter_add(cast(flat > 0, float), flat, self._users + 1)[..., 1:]
            unserved = (active & like(self._primary_user, active) & (served == 0)).sum(-1)
            rows["primary/transmissions"] = (flat > 0).sum(-1) + unserved
            rows["primary/violations"] = broken.reshape(flat.shape).sum(-1) + unserved
        return rows


def _total(others_w: Array, sources: np.ndarray) -> Array:
    """[..., S', S, D, L] -> [..., S, D, L], adding slices, which NumPy does faster than it reduces a short axis."""
    parts = [others_w[..., source, :, :, :] for source in sources.tolist()]
    return sum(parts[1:], parts[0]) if parts else 0.0

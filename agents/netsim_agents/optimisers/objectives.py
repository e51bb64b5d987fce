"""What `ao` and `mpc` maximise, and the users' priorities that do so when they share a station's time.

`min-rate` and `fair` are concave in the users' bits, so each is the least, over all priorities, of a weighted sum of
those bits. With the priorities that give the least, serving the highest priority times rate is the best schedule.
"""

import numpy as np

from netsim import InputError, Network

OBJECTIVES = ("efficiency", "sum-rate", "min-rate", "fair")
_SHARPNESS = 60.0  # the p of the p-norm that stands in for a station's choice of its best user
_WIDEST = 20.0  # the logarithm of the ratio between two priorities
_LEAST_BITS = 1.0  # stands in for none, under a logarithm


def checked_objective(name: str) -> str:
    if name not in OBJECTIVES:
        raise InputError(f"objective must be one of {', '.join(OBJECTIVES)}, not {name}")
    return name


class Objective:
    """One episode's. It keeps the last `priority` [U], from which the next search starts."""

    def __init__(self, network: Network, name: str) -> None:
        users, self.name = network.users, name
        self.per_joule, self.balances = name == "efficiency", name in ("min-rate", "fair")
        weight = users.weight * users.secondary
        self.weight = weight / (weight.max() or 1.0)
        self.is_plain_sum = not self.balances and bool((self.weight == users.secondary).all())
        self.priority = np.array(users.weight, float)
        self._station = users.station

    def value(self, bits: np.ndarray, counted: np.ndarray) -> float:
        """The weighted sum, least share or geometric mean of the `counted` users' bits, [U] each."""
        counted = counted & (self.weight > 0)
        bits, weight = bits[counted], self.weight[counted]
        if not (self.balances and counted.any()):
            return float(weight @ bits)
        if self.name == "min-rate":
            return float((bits / weight).min())
        return float(np.exp(weight @ np.log(np.maximum(bits, _LEAST_BITS)) / weight.sum()))

    def balance(self, bits: np.ndarray, earlier_bits: np.ndarray) -> None:
        """Set `priority`, given what each user would get in X spans if served alone [X, U], and has got so far [U]."""
        from scipy.optimize import minimize

        if not (users := np.flatnonzero(bits.any(0) & (self.weight > 0))).size:
            return
        own, earlier, weight = bits[:, users], earlier_bits[users], self.weight[users]

        def bound(log_priority: np.ndarray) -> tuple[float, np.ndarray]:
            priority = np.exp(log_priority)
            parts = self._shared(own * priority, users).sum(0) + earlier * priority
            unit, unit_slope = self._unit(priority, weight)
            return np.log(parts.sum() / unit), parts / parts.sum() - unit_slope

        start = np.log(self.priority[users] / self.priority[users].max())
        limits = [(-_WIDEST, _WIDEST)] * len(users)
        found = minimize(bound, start, jac=True, method="L-BFGS-B", bounds=limits, options={"gtol": 1e-4}).x
        self.priority[self.weight > 0] = 1.0  # a user who cannot be foreseen is not left behind
        self.priority[users] = np.exp(np.maximum(found - found.max(), -_WIDEST))

    def by_span(self, bits: np.ndarray, earlier_bits: np.ndarray) -> np.ndarray:
        """Each span's part of the value under the present priorities: [..., X, U], [U] -> [..., X]."""
        users = np.flatnonzero(bits.reshape(-1, bits.shape[-1]).any(0) & (self.weight > 0))
        if not users.size:
            return 0 * bits[..., 0]
        priority = self.priority[users]
        earlier = earlier_bits[users] @ priority / bits.shape[-2]
        unit = self._unit(priority, self.weight[users])[0]
        return (self._shared(bits[..., users] * priority, users).sum(-1) + earlier) / unit

    def shares(self, bits: np.ndarray) -> np.ndarray:
        """The part of one span that each user should get, up to a factor for each station: [U] -> [U]."""
        return self._shared(bits * self.priority, np.arange(len(bits))) * (bits > 0)

    def _shared(self, claim: np.ndarray, users: np.ndarray) -> np.ndarray:
        """Each station's best claim, divided among its users as a smooth choice would: [..., n] -> [..., n]."""
        parts, station = np.empty(claim.shape), self._station[users]
        for own in station == np.unique(station)[:, None]:
            best = claim[..., own].max(-1, keepdims=True)
            odds = np.maximum(claim[..., own] / np.where(best > 0, best, 1.0), 1e-3) ** _SHARPNESS
            parts[..., own] = best * odds * odds.sum(-1, keepdims=True) ** (1 / _SHARPNESS - 1)
        return parts

    def _unit(self, priority: np.ndarray, weight: np.ndarray) -> tuple[float, np.ndarray]:
        """The least weighted sum of any bits whose value is 1, and its logarithm's slope in the priorities'."""
        if self.name == "min-rate":
            return priority @ weight, priority * weight / (priority @ weight)
        share = weight / weight.sum()
        return np.exp(share @ np.log(priority / share)), share

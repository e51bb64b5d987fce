"""What the presets' options have in common."""

import math
from dataclasses import dataclass, fields
from typing import Any, ClassVar

from netsim import InputError
from netsim.errors import require_whole

_SHARES = ("discount", "schedule_discount", "wait_discount", "polyak", "epsilon")
_POSITIVE = ("temperature", "learning_rate", "updates_per_slot")
_SIZES = {
    "lookahead": 100,
    "episodes": 4096,
    "minibatch": 65_536,
    "replay": 10_000_000,
    "width": 4096,
    "local_width": 1024,
}


@dataclass(frozen=True)
class Options:
    kept_with_weights: ClassVar[tuple[str, ...]] = ("guard", "width", "local_width")

    def __post_init__(self) -> None:
        for field in fields(self):
            name, value = field.name, getattr(self, field.name)
            if field.type is int:
                require_whole(name, value, int(name in _SIZES), _SIZES.get(name, 100_000))
            elif field.type is float:
                low, high = -math.inf if name == "target_entropy" else 0, 1 if name in _SHARES else math.inf
                if not (math.isfinite(value) and low <= value <= high):
                    raise InputError(f"{name} must be a finite number from {low} to {high}, not {value!r}")
                if name in _POSITIVE and not value:
                    raise InputError(f"{name} must be above 0")

    def form(self) -> dict[str, Any]:
        """The options that a trained policy keeps."""
        return {name: getattr(self, name) for name in self.kept_with_weights}

"""What nodes and controllers tell each other."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np


def is_array(value: Any) -> bool:
    return hasattr(value, "ndim") and not np.isscalar(value)


@dataclass(frozen=True)
class Message:
    """What a node or a controller sent with `send`."""

    kind: str  #: the word that the sender gave `send`
    sender: str  #: a node's name, or that of a controller's first device; a reply can be sent to it
    sent_s: float  #: when it left, from the episode's start
    payload: dict[str, Any]  #: read-only copies of the keywords given to `send`
    reached: Any = True  #: for a batched receiver, [B]: the episodes in which it was sent and not lost
    batched: bool = False  #: whether the payload's arrays have the batch axis, as a batched sender's do
    receiver: str = "controllers"  #: the name that it was sent to

    def in_episode(self, index: Any) -> "Message | None":
        """As one episode of a batch, or several, got it."""
        reached = self.reached[index]
        if not reached.any():
            return None
        payload = {
            name: value[index] if self.batched and is_array(value) else value for name, value in self.payload.items()
        }
        return replace(self, payload=payload, reached=reached, batched=self.batched and bool(reached.ndim))

"""Checkpoint files, which hold data and never code."""

from pathlib import Path
from typing import Any

import torch

from netsim.errors import InputError
from netsim.files import atomic

CHECKPOINT_VERSION = 1


def save_checkpoint(path: Path, kind: str, content: dict[str, Any]) -> None:
    with atomic(path) as temporary:
        torch.save({"netsim_checkpoint": CHECKPOINT_VERSION, "kind": kind, "content": content}, temporary)


def load_checkpoint(path: str | Path, kind: str | None = None) -> dict[str, Any]:
    """What `Learner.weights` gave, on the CPU. `kind` is the controller that the file must be for."""
    if not Path(path).is_file():
        raise InputError(f"{path}: no such checkpoint")
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
        version, stored_kind, content = int(saved["netsim_checkpoint"]), saved["kind"], saved["content"]
    except Exception:  # torch raises many types for a file that is not its own
        raise InputError(f"{path}: not a netsim checkpoint, or a truncated one") from None
    if version > CHECKPOINT_VERSION:
        raise InputError(f"{path}: checkpoint version {version} is newer than this netsim reads; upgrade netsim")
    if kind not in (None, stored_kind):
        raise InputError(f"{path} holds weights for {stored_kind}, not {kind}")
    return content

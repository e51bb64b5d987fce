"""Checkpoint files, which hold data and never code."""

import io
from pathlib import Path
from typing import Any

import torch

from netsim.errors import InputError, RunError
from netsim.files import atomic

CHECKPOINT_VERSION = 1


def save_checkpoint(path: Path, kind: str, content: dict[str, Any]) -> None:
    """Write atomically, and refuse now whatever `load_checkpoint` would refuse later."""
    data = io.BytesIO()  # in memory first, so that a full disk is a plain OSError
    torch.save({"netsim_checkpoint": CHECKPOINT_VERSION, "kind": kind, "content": content}, data)
    data.seek(0)
    if unsafe := torch.serialization.get_unsafe_globals_in_checkpoint(data):
        raise RunError(
            f"{path.name} can hold only tensors, numbers, strings, lists and dicts, not {', '.join(sorted(unsafe))}"
        )
    with atomic(path) as temporary:
        temporary.write_bytes(data.getbuffer())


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

"""Registers `Network-v0` with Gymnasium."""

import os
import sys


def register_environment() -> None:
    import gymnasium

    if "Network-v0" not in gymnasium.registry:
        module = "netsim.learning.environment"
        gymnasium.register("Network-v0", f"{module}:NetworkEnv", vector_entry_point=f"{module}:NetworkVectorEnv")


def is_the_command() -> bool:
    """The `netsim` command starts without Gymnasium, and registers only when it loads someone else's code."""
    program = sys.orig_argv[2:3] if sys.argv[:1] == ["-m"] else sys.argv[:1]
    return any(os.path.basename(name).removesuffix(".exe") == "netsim" for name in program)

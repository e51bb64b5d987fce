"""Registers `Network-v0` with Gymnasium, now or whenever that is imported, so that other runs never pay for it."""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any


def register_environment() -> None:
    if gymnasium := sys.modules.get("gymnasium"):
        _register(gymnasium)
    else:  # `gymnasium.make("netsim:...")` imports netsim, but that runs nothing if netsim came first
        sys.meta_path.insert(0, _AfterImport())


def _register(gymnasium: ModuleType) -> None:
    if "Network-v0" not in gymnasium.registry:
        module = "netsim.learning.environment"
        gymnasium.register("Network-v0", f"{module}:NetworkEnv", vector_entry_point=f"{module}:NetworkVectorEnv")


class _AfterImport:
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name == "gymnasium" else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_register(module: ModuleType) -> None:
                execute(module)
                _register(module)

            spec.loader.exec_module = execute_and_register  # type: ignore[method-assign]
        return spec

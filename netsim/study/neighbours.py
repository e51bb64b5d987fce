"""Keep apart the modules of plug-ins that one process loads in turn."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def own_neighbours() -> Iterator[None]:
    """Afterwards, forget the plug-in files loaded inside and the modules beside them.

    Otherwise two controllers in different folders, each with its own helpers.py, would share the first.
    """
    path, modules = list(sys.path), set(sys.modules)
    importlib.invalidate_caches()
    try:
        yield
    finally:
        folders = [Path(folder) for folder in sys.path if folder not in path]
        for name in set(sys.modules) - modules:
            top = name.partition(".")[0]
            file = Path(vars(sys.modules[name]).get("__file__") or "") if folders else Path()
            beside = any(file == folder / f"{top}.py" or folder / top in file.parents for folder in folders)
            if name.startswith("netsim_plugin_") or (beside and not top.startswith("netsim")):
                del sys.modules[name]
        sys.path[:] = path

"""The code and data that a result depends on."""

import ast
import importlib.util
import os
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from importlib.machinery import PathFinder
from pathlib import Path

from netsim.control.loading import registered
from netsim.files import sha256

_DATA = {".npy", ".npz", ".pt", ".pth", ".pkl", ".onnx", ".safetensors", ".zip", ".mat", ".json", ".yaml", ".toml"}
_PRESENTATION = ("cli", "report", "study")  # these cannot change a result


@cache
def netsim_hashes() -> tuple[str, ...]:
    package = Path(__file__).parents[1]
    files = (path for path in package.rglob("*.py") if path.relative_to(package).parts[0] not in _PRESENTATION)
    return tuple(sorted(map(sha256, files)))


def with_imports(paths: Iterable[Path]) -> set[Path]:
    """These files, and what the Python ones import or name, also inside functions. Installed libraries are left out."""
    found: set[Path] = set()
    waiting = list(paths)
    while waiting:
        path = Path(os.path.abspath(waiting.pop()))
        if path not in found:
            found.add(path)
            waiting += _needs(path) if path.suffix == ".py" else []
    return found


def _needs(path: Path) -> Iterator[Path]:
    imports, texts = _mentions(path.read_bytes())
    package = [path.parent, *path.parent.parents]
    root = next(folder for folder in package if not (folder / "__init__.py").is_file())
    own = path.relative_to(root).parts[0]
    for level, name in imports:
        top = name.partition(".")[0]
        if level:
            yield from _modules(package[level - 1], name)
        elif top == own:
            yield from _modules(root, name)
        elif top != "netsim" and top not in sys.stdlib_module_names:
            yield from _unless_installed(name)
    for text in texts:
        if text in registered() and (spec := importlib.util.find_spec(registered()[text].module)):
            yield Path(str(spec.origin))
        elif Path(text).suffix in _DATA:
            yield from filter(os.path.isfile, (path.parent / text, Path(text)))


@lru_cache(1024)
def _mentions(code: bytes) -> tuple[list[tuple[int, str]], list[str]]:
    """What a file imports, each with its count of leading dots, and its short strings."""
    imports: list[tuple[int, str]] = []
    texts: list[str] = []
    try:
        tree = ast.parse(code)
    except SyntaxError:  # reported if the file is ever imported
        return imports, texts
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                imports += [(0, alias.name) for alias in names]
            case ast.ImportFrom(module, names, level):
                imports += [(level, f"{module or ''}.{alias.name}".lstrip(".")) for alias in names]
            case ast.Call(ast.Name("import_module") | ast.Attribute(_, "import_module"), [ast.Constant(str(name))]):
                imports.append((0, name))
            case ast.Constant(str(text)) if len(text) < 200:
                texts.append(text)
    return imports, texts


def _modules(folder: Path, name: str) -> Iterator[Path]:
    """The files that importing a dotted name from this folder runs."""
    for part in name.split("."):
        yield from filter(Path.is_file, (folder / f"{part}.py", folder / part / "__init__.py"))
        folder /= part


def _unless_installed(name: str) -> Iterator[Path]:
    top = name.partition(".")[0]
    spec = PathFinder.find_spec(top) or (importlib.util.find_spec(top) if top not in sys.modules else None)
    spec = spec or getattr(sys.modules.get(top), "__spec__", None)
    for place in (spec.submodule_search_locations or filter(None, [spec.origin])) if spec else ():
        if not place.startswith(_libraries()):
            yield from _modules(Path(place).parent, name)


@cache
def _libraries() -> tuple[str, ...]:
    return (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())

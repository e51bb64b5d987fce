"""Compiled loops. Numba is imported, and a loop compiled or read from the cache, only when that loop is first called.

A `kernel` is a loop for one episode, called from Python. A `formula` is an ordinary function that kernels may call too.
"""

import dis
import hashlib
import logging
import os
import time
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, cached_property, update_wrapper
from typing import Any, TypeVar

import numpy as np

from netsim.interrupts import uninterrupted

F = TypeVar("F", bound=Callable[..., Any])

# Not "nnan" or "ninf": limits and ages are often infinite. Division by zero gives infinity, as in NumPy.
_OPTIONS: Any = {"fastmath": {"contract", "reassoc", "nsz", "arcp"}, "error_model": "numpy", "no_cfunc_wrapper": True}
# A call that stays a call counts references to each array that it is given, which can cost more than its work.
_INLINED = _OPTIONS | {"forceinline": True}
_IN_KERNELS: dict[Callable[..., Any], Callable[..., Any]] = {}  # what a kernel runs when it calls each function
_UNANNOUNCED: list[Callable[..., Any]] = []  # those that Numba has not yet been told of
_LEAN: set[Callable[..., Any]] = set()
_interpreting = ContextVar("interpreting", default=False)
_loading_s = 0.0


def working_time_s() -> float:
    """A wall clock that stands still while kernels are compiled or loaded."""
    return time.perf_counter() - _loading_s


def in_kernels(on_numbers: Callable[..., Any]) -> Callable[[F], F]:
    """For an operation that arrays and tensors spell their own way: what it is inside a kernel."""

    def note(function: F) -> F:
        _IN_KERNELS[function] = on_numbers
        _UNANNOUNCED.append(function)
        return function

    return note


def formula(function: F) -> F:
    """Let kernels call this function. It stays as it is for Python, where it may take arrays or tensors too."""
    return in_kernels(function)(function)


def lean_formula(function: F) -> F:
    """A formula that neither makes nor returns an array, and calls none that returns one.

    It counts no references, which for tuples of arrays can cost ten times the work.
    """
    _LEAN.add(function)
    return formula(function)


class kernel:
    """A loop for one episode. Call it with the batch's leading axes first: `loop(lead, *arguments)`.

    Arguments before the `/` in its signature have those leading axes, and the rest are shared by all episodes. It
    writes its results into C-contiguous arrays that the caller made, and may also return one number.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._own = formula(function), function.__code__.co_posonlyargcount
        update_wrapper(self, function)

    def __call__(self, lead: tuple[int, ...], *arguments: Any) -> Any:
        if not lead:
            return self._function(*arguments) if _interpreting.get() else self._alone(*arguments)
        if len(lead) == 1:
            return self._in_batch(*arguments)
        flat = [x.reshape(np.prod(lead), *x.shape[len(lead) :]) for x in arguments[: self._own]]
        return self._in_batch(*flat, *arguments[self._own :]).reshape(lead)

    def __deepcopy__(self, _: object) -> "kernel":
        return self

    @cached_property
    def _alone(self) -> Callable[..., Any]:
        return _dispatcher(self._function)

    @cached_property
    def _in_batch(self) -> Callable[..., Any]:
        code = self._function.__code__
        names = [f"x{index}" for index in range(code.co_argcount)]
        rows = [f"{name}[episode]" for name in names[: self._own]] + names[self._own :]
        source = (
            f"def {code.co_name}_in_batch({', '.join(names)}):\n"
            "    returned = np.empty(len(x0))\n"
            "    for episode in range(len(x0)):\n"
            f"        returned[episode] = or_zero(loop({', '.join(rows)}))\n"
            "    return returned"
        )
        scope = {"np": np, "or_zero": _or_zero, "loop": self._function, "__name__": self._function.__module__}
        exec(compile(source, code.co_filename, "exec"), scope)
        return _dispatcher(scope[f"{code.co_name}_in_batch"])


@formula
def _or_zero(value: float | None) -> float:
    return 0.0 if value is None else value


@contextmanager
def interpreted() -> Iterator[None]:
    """Run one episode's kernels as plain Python: for a little work that is not worth loading Numba, or a debugger."""
    token = _interpreting.set(True)
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        _interpreting.reset(token)


@contextmanager
def _loading() -> Iterator[None]:
    global _loading_s
    started_s = time.perf_counter()
    with uninterrupted():  # LLVM's callbacks would swallow a Ctrl-C
        yield
    _loading_s += time.perf_counter() - started_s


@_loading()
def _dispatcher(function: Any) -> Any:
    import numba

    dispatcher = numba.njit(**_OPTIONS)(function)

    def compile_one(signature: tuple) -> Any:
        compiled = _compiled(function, signature)
        dispatcher.add_overload(compiled)
        return compiled.entry_point

    dispatcher.compile = compile_one
    return dispatcher


@_loading()
def _compiled(function: Any, signature: tuple) -> Any:
    """Numba's cache misses edits to other files, and mixes up signatures that two processes store at one moment.

    So each version of a kernel, for each signature, is cached under a name of its own.
    """
    import numba
    from numba.core.event import Listener, install_listener

    class Notice(Listener):
        def on_start(self, event: object) -> None:
            _say_why_it_is_slow()

        def on_end(self, event: object) -> None: ...

    while _UNANNOUNCED:
        _announce(_UNANNOUNCED.pop())
    options = sorted(_OPTIONS["fastmath"]), sorted(_INLINED), os.environ.get("NUMBA_BOUNDSCHECK")
    version = hashlib.sha256(repr((signature, _field_names(signature), options, _fingerprint(function))).encode())
    named = types.FunctionType(function.__code__, function.__globals__, argdefs=function.__defaults__)
    named.__qualname__ = f"{function.__name__}_{version.hexdigest()[:16]}"
    one = numba.njit(**_OPTIONS)(named)
    with suppress(RuntimeError):  # neither the installation nor the user's cache folder can be written
        one.enable_caching()
    with install_listener("numba:compile", Notice()):
        try:
            one.compile(signature)
        except OSError:  # the cache's disk is full; the compiled code is still there
            if not one.overloads:
                raise
    return one.overloads[signature]


def _field_names(types: Any) -> list:
    """Of the named tuples among some Numba types, whose own names leave them out."""
    return [(one.fields, _field_names(one.types)) for one in types if hasattr(one, "instance_class")]


def _announce(function: Callable[..., Any]) -> None:
    from numba.extending import overload

    options = _INLINED | {"_nrt": function not in _LEAN}  # always stated, or a formula would take its caller's
    overload(function, options, strict=False)(lambda *arguments, **keywords: _IN_KERNELS[function])


@cache
def _say_why_it_is_slow() -> None:
    logging.getLogger("netsim").warning("Compiling the loops that this scenario needs. Later runs reuse them.")


@cache
def _fingerprint(function: Any) -> str:
    """A hash of a function's code, and of every formula and constant that it reaches."""

    def described(value: Any, names: tuple[str, ...]) -> Any:
        if isinstance(value, types.CodeType):
            loaded = {step.argval for step in dis.get_instructions(value) if step.opname == "LOAD_GLOBAL"}
            used = [function.__globals__.get(name) if name in loaded else None for name in value.co_names]
            return value.co_code, value.co_names, [described(x, value.co_names) for x in (*value.co_consts, *used)]
        if isinstance(value, types.FunctionType):
            return _fingerprint(_IN_KERNELS[value]) if value in _IN_KERNELS else None
        if isinstance(value, types.ModuleType) and value.__name__.partition(".")[0] not in ("numpy", "math", "cmath"):
            return [described(vars(value).get(name), ()) for name in names]
        if isinstance(value, np.ndarray):
            return value.tobytes()
        return repr(value) if isinstance(value, int | float | complex | str | tuple | type | np.generic) else None

    return hashlib.sha256(repr((described(function.__code__, ()), function.__defaults__)).encode()).hexdigest()

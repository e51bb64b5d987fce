"""Runs `sionna_side` in a child process, with an LLVM library that works."""

import glob
import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from netsim.errors import InputError, RunError
from netsim.raytracing import sionna_side

VARIABLE = "DRJIT_LIBLLVM_PATH"
OLDEST_LLVM = 16  # Sionna RT aborts with 14 and 15, and left to itself it may pick one of those
_FOLDERS = (f"{sys.prefix}/lib", "/usr/lib*", "/usr/lib/*-linux-gnu", "/usr/lib*/llvm*/lib*", "/usr/local/lib")


def sionna_version() -> str:
    try:
        return version("sionna-rt")
    except PackageNotFoundError:
        raise InputError("tracing needs Sionna RT: pip install 'netsim-spectrum[raytrace]'") from None


def llvm_libraries() -> list[str]:
    """Those installed that are new enough, the newest first."""
    found = {}
    for folder in _FOLDERS:
        for path in map(os.path.realpath, glob.glob(f"{folder}/libLLVM*.so*")):
            if (major := re.match(r"libLLVM(?:-|\.so\.)(\d+)", os.path.basename(path))) and os.path.isfile(path):
                found[path] = int(major[1])
    return sorted((path for path in found if found[path] >= OLDEST_LLVM), key=found.__getitem__, reverse=True)


def run_child(folder: Path, scene: str, batches: int, on_batch: Callable[[int], None]) -> None:
    """The user's own choice of LLVM is the only one tried. With none found, Sionna looks for itself, or takes a GPU."""
    chosen, installed = os.environ.get(VARIABLE), llvm_libraries()
    for library in [chosen] if chosen else installed or [""]:
        done, status, words = _attempt(folder, library, on_batch)
        if done == batches:  # however it then shut down
            return
        if status == sionna_side.REFUSED and (folder / "refusal").exists():
            raise InputError(f"{scene}: Sionna RT cannot trace it: {(folder / 'refusal').read_text('utf-8').strip()}")
        ending = f"{signal.strsignal(-status) if status < 0 else f'exit status {status}'}{f': {words}' * bool(words)}"
        if done or status == -getattr(signal, "SIGKILL", 9):
            raise RunError(f"the tracer stopped ({ending}); if memory ran out, use fewer samples")
    remedy = f"Install LLVM {OLDEST_LLVM} or later (Debian's libllvm19), or name its library in {VARIABLE}"
    if chosen and (others := [path for path in installed if path != os.path.realpath(chosen)]):
        remedy = f"Unset {VARIABLE}, and netsim will use {others[0]}"
    raise InputError(f"Sionna RT does not run with {library or 'the LLVM that it finds here'} ({ending}). {remedy}")


def _attempt(folder: Path, library: str, on_batch: Callable[[int], None]) -> tuple[int, int, str]:
    """The batches done, the exit status, and the last thing that it said."""
    command = [sys.executable, "-P", sionna_side.__file__, str(folder)]
    environment, done, said = os.environ | ({VARIABLE: library} if library else {}), 0, ""
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=environment, text=True, errors="replace"
    ) as child:
        try:
            for line in child.stdout or ():
                if line.startswith(sionna_side.DONE):
                    on_batch(done)
                    done += 1
                elif line.strip() and not said.startswith("LLVM ERROR"):  # a dump of its code follows that
                    said = line.strip()[:300]
        except BaseException:
            child.kill()
            raise
    return done, child.returncode, said

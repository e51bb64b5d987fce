"""A file system on which `flock` gives ENOLCK, as on some clusters."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from netsim.learning.curves import Curves

SHIM = "#include <errno.h>\nint flock(int file, int operation) { errno = ENOLCK; return -1; }\n"
# One process does it all, and ends without closing the second trace.
WORK = """
import os, h5py, netsim
from netsim.learning.curves import read_curves

try:
    h5py.File("curves.h5")
except OSError as error:
    print(os.strerror(error.errno))
print(len(read_curves(".")))
netsim.run("crn", "random", output="run.h5")
netsim.run("crn", "random", output="run.h5", force=True)
with netsim.open_trace("run.h5") as trace:
    netsim.replay("run.h5", verify=True, output="again.h5")

class Dies(netsim.Controller):
    controls = ("radio",)
    def act(self, obs):
        if obs.slot == 1:
            try:
                netsim.run("crn", output="killed.h5", force=True)
            except netsim.InputError as error:
                print(str(error).partition(";")[0], flush=True)
            os._exit(0)
        return netsim.Action()

netsim.run("crn", Dies(), output="killed.h5")
"""


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs LD_PRELOAD and a C compiler")
def test_traces_and_curves_are_written_and_read(monkeypatch):
    Path("shim.c").write_text(SHIM)
    subprocess.run(["cc", "-shared", "-fPIC", "-o", "shim.so", "shim.c"], check=True)
    Curves().write(Path(), {})
    monkeypatch.delenv("HDF5_USE_FILE_LOCKING", raising=False)
    monkeypatch.setenv("LD_PRELOAD", os.path.abspath("shim.so"))

    def python(*arguments):
        return subprocess.check_output([sys.executable, *arguments], text=True, timeout=300).splitlines()

    assert python("-c", WORK) == ["No locks available", "2", "another run is writing killed.h5"]
    assert python("-m", "netsim", "recover", "killed.h5", "-o", "whole.h5") == ["Recovered 1 slots to whole.h5"]

"""What importing netsim loads, and signals that arrive meanwhile."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

import netsim

# The command, with a signal while a library is imported. NumPy and others turn that into an ImportError.
SIGNALLED = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
class Press:
    def find_spec(self, name, *rest):
        if name == {module!r}:
            sys.meta_path.remove(self)
            try:
                signal.raise_signal({number})
            except KeyboardInterrupt as error:
                raise ImportError("initialisation failed") from error
sys.meta_path.insert(0, Press())
from netsim.cli.main import main
main()
"""


def python(code, *arguments):
    as_the_command = "import sys; sys.argv[0] = 'netsim'\n"
    return subprocess.run(
        [sys.executable, "-c", as_the_command + code, *arguments], capture_output=True, text=True, timeout=300
    )


@pytest.mark.parametrize(
    ("module", "number"), [("typer", signal.SIGINT), ("numpy", signal.SIGTERM), ("torch", signal.SIGINT)]
)
def test_a_signal_during_an_import_ends_the_command_without_a_word(module, number):
    outcome = python(SIGNALLED.format(module=module, number=int(number)), "run", "crn", "-c", "gnn")
    assert (outcome.returncode, outcome.stderr.strip()) == (128 + number, "")
    assert not list(Path().iterdir())


def test_the_package_and_its_version_load_no_library():
    code = "import atexit, sys; atexit.register(lambda: print('numpy' in sys.modules)); import netsim.cli.main as m"
    assert python(f"{code}; m.main()", "--version").stdout.split()[1:] == ["False"]


def test_every_public_name_is_listed_before_it_is_loaded_and_then_loads():
    assert python("import netsim; print(set(netsim.__all__) - set(dir(netsim)))").stdout == "set()\n"
    assert [getattr(netsim, name).__name__ for name in netsim.__all__] == netsim.__all__
    assert python("import netsim; print(netsim.learning.Learner.__name__)").stdout == "Learner\n"
    assert not hasattr(netsim, "runn")


def test_a_controllers_own_pool_of_processes_ends_quietly():
    Path("mine.py").write_text(
        "import multiprocessing, time, netsim\n"
        "class Pooled(netsim.Controller):\n"
        "    controls = ('radio',)\n"
        "    def reset(self, setup):\n"
        "        child = multiprocessing.get_context('fork').Process(target=time.sleep, args=(60,))\n"
        "        child.start(), time.sleep(0.2), child.terminate(), child.join()\n"
        "    def act(self, obs):\n"
        "        return netsim.Action()\n"
    )
    outcome = python("from netsim.cli.main import main; main()", "run", "crn", "-c", "mine.py:Pooled")
    assert (outcome.returncode, "Traceback" in outcome.stderr) == (0, False)

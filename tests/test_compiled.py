"""Kernels give the same results however they are called, and are never stale."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from netsim.compiled import interpreted, kernel
from netsim.physics.arrays import conjugate

LOOP = """
import numpy as np
from netsim.compiled import kernel
from formulas import OFFSET, scaled

@kernel
def total(x, /):
    return scaled(x[0]) + OFFSET

print(total((), np.ones(1)))
"""
FORMULAS = """
from netsim.compiled import formula
OFFSET = {offset}

@formula
def scaled(x):
    return {factor} * x
"""


@kernel
def _add(x, out, /, step):
    for index in range(len(x)):
        out[index] = x[index] + step
    return out[0]


@kernel
def _conjugate_twice(x, /):
    return conjugate(x[0].conjugate()).imag


def start(factor=2, offset=1, **environment):
    if not Path("loop.py").exists():
        Path("loop.py").write_text(LOOP)
    if factor:
        Path("formulas.py").write_text(FORMULAS.format(factor=factor, offset=offset))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-B", "loop.py"], text=True, env=os.environ | environment, **pipes)


def test_a_kernel_runs_alone_in_a_batch_and_as_python():
    for lead in ((), (3,), (2, 3)):
        x = np.random.default_rng(0).random((*lead, 4))
        out = np.empty_like(x)
        np.testing.assert_array_equal(_add(lead, x, out, 2.0), x[..., 0] + 2)
        np.testing.assert_array_equal(out, x + 2)
    with interpreted():
        assert _add((), [1], [0], 2) == 3


def test_a_formula_may_share_its_name_with_a_method():
    assert _conjugate_twice((), np.array([2j])) == 2


def test_an_edit_in_another_file_is_noticed_and_nothing_else_is_compiled_twice():
    outcomes = [start(*values).communicate() for values in ((2, 1), (2, 1), (3, 1), (3, 5))]
    assert [float(out) for out, _ in outcomes] == [3, 3, 4, 8]
    assert ["Compiling" in err for _, err in outcomes] == [True, False, True, True]


def test_processes_may_start_together():
    for _ in range(2):
        processes = [start(), start(None), start(None)]
        assert [float(process.communicate()[0]) for process in processes] == [3, 3, 3]


def test_it_works_where_no_cache_can_be_written():
    Path("__pycache__").touch()  # a file in the folder's place stops even root
    blocked = os.path.abspath("__pycache__")
    out, _ = start(HOME=blocked, XDG_CACHE_HOME=blocked, NUMBA_CACHE_DIR=blocked).communicate()
    assert float(out) == 3


def test_commands_that_simulate_nothing_do_not_import_numba(cli):
    assert cli("run", "irs-uav", "-o", "run.h5").status == 0
    commands = [
        *(f"check {name}" for name in ("irs-uav", "urban", "crn")),
        *("list", "init irs-uav -o mine.yaml", "inspect run.h5", "inspect run.h5 --slot 3"),
        *("plot run.h5 -o run.png", "view run.h5 -o run.html", "export run.h5 -o run.csv"),
    ]
    script = f"""
import sys
from netsim.cli.main import main
for command in {commands}:
    try:
        main(command.split())
    except SystemExit as stop:
        assert not stop.code and "numba" not in sys.modules, command
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

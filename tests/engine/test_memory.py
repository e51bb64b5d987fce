"""Large batches, under a limit of 4 GB."""

import re
import resource
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from support import SMALL, Scripted

import netsim
from netsim.running import batches

SHORT = ["time.duration_s=2", "uavs.uav.destination_m=[40, 0, 100]"]


def under_4_gb(*arguments):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9, 4 * 10**9))

    return subprocess.run([sys.executable, *arguments], preexec_fn=limit, capture_output=True, text=True, timeout=600)


def test_a_run_splits_a_batch_that_would_not_fit():
    options = ["--episodes", "20000", "--batch", "20000", "--record", "none", *(f"--set={one}" for one in SHORT)]
    outcome = under_4_gb("-m", "netsim", "run", "irs-uav", "-c", "random", *options)
    assert outcome.returncode == 0, outcome.stderr


def test_splitting_changes_no_result(monkeypatch):
    def rates_bps():
        return netsim.run("irs-uav", overrides=SMALL, episodes=5, batch=5).figures["sum_rate_bps"]

    whole = rates_bps()
    monkeypatch.setattr(batches, "_SPLIT_BYTES", 150_000)
    np.testing.assert_allclose(rates_bps(), whole, rtol=1e-5)


@pytest.mark.parametrize(
    "code",
    [
        "netsim.rollout('irs-uav', 'random', batch={size}, device=None, overrides={short})",
        "envs = gymnasium.make_vec('netsim:Network-v0', {size}, overrides={short}); envs.reset(); "
        "envs.step(envs.action_space.sample())",
    ],
    ids=["rollout", "environment"],
)
def test_a_batch_that_cannot_be_split_is_refused_with_a_size_that_fits(code):
    with pytest.raises(netsim.InputError, match="must be from 1 to") as refusal:
        exec(code.format(size=80_000, short=SHORT), {"netsim": netsim, "gymnasium": gymnasium})
    size = re.search(r"1 to ([\d,]+)", str(refusal.value))[1].replace(",", "")
    outcome = under_4_gb("-c", "import gymnasium, netsim; " + code.format(size=size, short=SHORT))
    assert outcome.returncode == 0, outcome.stderr


def test_a_rollout_counts_the_slots_that_it_keeps():
    with pytest.raises(netsim.InputError, match="must be from 1 to"):
        netsim.rollout("irs-uav", Scripted(("radio",), lambda obs: 1 / 0), batch=1000, overrides=["time.slot_s=0.01"])


def test_running_out_of_memory_gets_a_clear_message(cli, monkeypatch):
    monkeypatch.setattr(netsim.Network, "start_m", lambda network: np.empty(2**60, np.uint8))
    outcome = cli("run", "irs-uav")
    assert (outcome.status, outcome.err.startswith("error: out of memory")) == (1, True)

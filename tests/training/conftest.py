import shutil
from pathlib import Path

import pytest

from netsim.learning.training import train


@pytest.fixture
def tiny(_in_empty_folder):
    """Train the tiny learner, whose file is copied into the working folder, on one slot of crn."""
    shutil.copy(Path(__file__).with_name("tiny.py"), "tiny.py")

    def run(output="out", learner="tiny.py:Tiny", **options):
        defaults = {"overrides": ["time.duration_s=1"], "eval_episodes": 2} | (
            {} if "minutes" in options else {"steps": 4}
        )
        return train("crn", learner, output, **defaults | options)

    return run

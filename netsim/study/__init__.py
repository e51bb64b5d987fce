"""Controllers compared on the same worlds, over a grid of scenarios."""

from netsim.study.comparing import compare
from netsim.study.folder import Sweep, open_sweep
from netsim.study.results import Results, difference, estimate
from netsim.study.schema import Study, load_study
from netsim.study.sweeping import Step, run_study, sweep

__all__ = [
    "Results",
    "Step",
    "Study",
    "Sweep",
    "compare",
    "difference",
    "estimate",
    "load_study",
    "open_sweep",
    "run_study",
    "sweep",
]

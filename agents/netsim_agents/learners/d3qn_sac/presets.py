"""From `preset` and other options to a learner, whose `form` is the controller."""

from dataclasses import fields
from typing import Any

from netsim import InputError
from netsim.control.loading import construct
from netsim_agents.learners.d3qn_sac.guided.learner import GuidedLearner
from netsim_agents.learners.d3qn_sac.guided.settings import JOINT
from netsim_agents.learners.d3qn_sac.paper.learner import PaperLearner
from netsim_agents.learners.d3qn_sac.training import FormLearner
from netsim_agents.learners.d3qn_sac.tuned.learner import TunedLearner

LEARNERS: dict[str, type[FormLearner]] = {"tuned": TunedLearner, "paper": PaperLearner, "guided": GuidedLearner}


def learner_for(preset: str, options: dict[str, Any]) -> FormLearner:
    """An option that only `guided` has selects that preset, as it did when there was no other form."""
    if preset not in list(LEARNERS):
        raise InputError(f"preset must be tuned, paper or guided, not {preset!r}")
    own = _names(preset)
    given = {name: value for name, value in options.items() if name in own or (name, value) != ("warm_episodes", 0)}
    if given.keys() & (_names("guided") - own):
        return guided_learner(preset, options)
    return LEARNERS[preset](construct(LEARNERS[preset].form.settings_type, "d3qn-sac", given))


def guided_learner(preset: str, options: dict[str, Any]) -> FormLearner:
    """What these options meant in release 0.1.0."""
    values = (JOINT if preset == "paper" else {}) | options
    return GuidedLearner(construct(GuidedLearner.form.settings_type, "d3qn-sac,preset=guided", values))


def _names(preset: str) -> set[str]:
    return {field.name for field in fields(LEARNERS[preset].form.settings_type)}

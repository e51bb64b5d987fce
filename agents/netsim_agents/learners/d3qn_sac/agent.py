"""The `d3qn-sac` controller."""

from pathlib import Path
from typing import Any

from netsim import Action, Controller, InputError, Network, Observation, Setup
from netsim.errors import require_whole
from netsim.learning.checkpoint import load_checkpoint
from netsim_agents.common.weights import chosen_weights
from netsim_agents.learners.d3qn_sac.form import Form
from netsim_agents.learners.d3qn_sac.presets import LEARNERS, learner_for
from netsim_agents.learners.d3qn_sac.shipped import FILES, nearest_scenario


class D3qnSac(Controller):
    """The IRS paper's agent: a D3QN schedules, and SAC sets the acceleration, the surface and the beams.

    With `weights`, or the shipped ones of `trained=true`, only `guard` may be changed.
    Without, it is the untrained network that `netsim train --seed SEED` starts from.
    """

    controls = Form.controls
    batched = True

    def __init__(
        self, weights: str | None = None, trained: bool = False, preset: str = "tuned", seed: int = 0, **options: Any
    ) -> None:
        require_whole("seed", seed, 0, 2**63 - 1)
        learner = learner_for(preset, options)
        self._preset, self._trained, self.untrained = learner.form.preset, trained, weights is None and not trained
        names = FILES.get(self._preset, {"": "d3qn-sac,preset=guided"}) if trained else {"": ""}
        paths = {scenario: chosen_weights(name, weights, trained) for scenario, name in names.items()}
        self.files = tuple(filter(None, paths.values()))
        self._forms = {
            scenario: _loaded(path, self._preset, options) if path else learner.form(learner.settings, seed=seed)
            for scenario, path in paths.items()
        }

    def form_for(self, network: Network) -> Form:
        """The preset's own controller, with the weights that it would use there."""
        return self._forms[nearest_scenario(self._preset, network) if self._trained else ""]

    def reset(self, setup: Setup) -> None:
        self._form = self.form_for(setup.network)
        self._form.setup = setup
        self._form.reset(setup)

    def act(self, obs: Observation) -> Action:
        return self._form.act(obs)


def _loaded(path: Path, preset: str, options: dict[str, Any]) -> Form:
    saved = load_checkpoint(path, "d3qn-sac")
    try:
        form = LEARNERS[saved.get("preset", "guided")].form  # release 0.1.0 had no other
        kept = saved["form"] | {"guard": options.get("guard", saved["form"]["guard"])}
        settings = form.settings_type(**kept)
        policy = form.new_policy(settings, saved, 0)
        policy.load_state_dict(saved["policy"])
    except (KeyError, TypeError, RuntimeError):
        raise InputError(f"{path}: these weights do not fit this version of d3qn-sac") from None
    if preset not in ("tuned", form.preset) and "preset" in saved:
        raise InputError(f"{path} was trained with preset={form.preset}, but these options are for preset={preset}")
    for name, value in kept.items():
        if options.get(name, value) != value:
            raise InputError(f"{path} was trained with {name}={value}, which cannot be changed afterwards")
    return form(settings, policy)

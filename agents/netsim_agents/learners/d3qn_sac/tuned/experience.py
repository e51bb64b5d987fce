"""Exploring episodes, and what each head learns from them."""

from collections import defaultdict

import numpy as np

from netsim import Observation, Rollout, Setup
from netsim.physics.arrays import Array, gather, norm2, to_numpy
from netsim_agents.learners.d3qn_sac.experience import Table, rows_of, until_next
from netsim_agents.learners.d3qn_sac.flight import missed_share
from netsim_agents.learners.d3qn_sac.radio import Radio
from netsim_agents.learners.d3qn_sac.tuned.agent import Policy, Tuned
from netsim_agents.learners.d3qn_sac.tuned.backlog import early_worth
from netsim_agents.learners.d3qn_sac.tuned.settings import Settings

_PERSISTENCE = 0.9  # of the drift, from one decision to the next
_KEPT_SUBCHANNELS = 3  # of each decision


class Explorer(Tuned):
    """The agent as it trains, on a batch."""

    def __init__(self, settings: Settings, policy: Policy, drift: float = 0.0) -> None:
        super().__init__(settings, policy)
        self._drift = drift

    def reset(self, setup: Setup) -> None:
        super().reset(setup)
        self._slots: list[int] = []
        self._log: dict[str, list[np.ndarray]] = defaultdict(list)
        self._offset = setup.rng.standard_normal((*setup.lead, 1, 2))

    def _keep(self, **values: np.ndarray) -> None:
        for name, value in values.items():
            self._log[name].append(value)

    def _continuous(self, head: str, seen: np.ndarray) -> np.ndarray:
        action = to_numpy(self._policy.actors[head].sample(self._tensor(head, seen))[0])
        if head == "flight":  # independent draws cancel within a few slots, and would never try another route
            fresh = self.setup.rng.standard_normal(action.shape)
            self._offset = _PERSISTENCE * self._offset + (1 - _PERSISTENCE**2) ** 0.5 * fresh
            action = (action + self._drift * self._offset).clip(-1, 1)
        self._keep(**{f"{head}_seen": seen, head: action})
        return action

    def flight(self, obs: Observation) -> Array:
        self._slots.append(obs.slot)
        sent_mps2 = super().flight(obs)
        self._keep(correction=self._flight.penalties(obs, self._asked_mps2, sent_mps2)["correction"][..., 0])
        return sent_mps2

    def _schedule(self, radio: Radio, links: np.ndarray) -> np.ndarray:
        """It keeps a few subchannels' states, each with that of the subchannel in its place in the next round."""
        rng, subchannels = self.setup.rng, links.shape[1]
        self._drawn = np.where(rng.random(links.shape[:2]) < self.settings.epsilon, radio.random_choice(rng), -1)
        self._rounds: list[tuple[np.ndarray, np.ndarray]] = []
        choice = super()._schedule(radio, links)
        seen, due = (np.concatenate(parts, 1) for parts in zip(*self._rounds, strict=True))
        rows = np.arange(len(links))[:, None]
        kept = np.argsort(rng.random(choice.shape) - 0.1 * (self._drawn >= 0), -1)[:, :_KEPT_SUBCHANNELS]
        later = kept + self._rounds[0][0].shape[1]
        self._keep(kept=kept, links=seen[rows, kept], later_links=seen[rows, later % subchannels])
        self._keep(goes_on=later < subchannels, allowed=radio.allowed.repeat(kept.shape[1], 1), choice=choice)
        self._keep(due=gather(due, (choice - 1).clip(0)[..., None, None], -2)[:, :, 0])
        return choice

    def _discrete(self, radio: Radio, part: slice, seen: np.ndarray, due: np.ndarray) -> np.ndarray:
        self._rounds.append((seen, np.broadcast_to(due[:, None, :, [0, -1]], (*seen.shape[:-1], 2))))
        return np.where(self._drawn[:, part] >= 0, self._drawn[:, part], super()._discrete(radio, part, seen, due))

    def _beams(self, radio: Radio, choice: np.ndarray, seen: np.ndarray) -> np.ndarray:
        beams = super()._beams(radio, choice, seen)
        plain = gather(radio.efficiency, (choice - 1).clip(0)[:, None], 1)[:, 0]
        excess = 0 * plain if self.settings.guard else np.log2(1 + radio.penalties(beams)["interference"])
        self._keep(share=norm2(beams) / radio.each_w, plain=plain, excess=excess, offered=radio.efficiency.mean((1, 2)))
        return beams

    def tables(self, rollout: Rollout) -> dict[str, Table]:
        """Each head's transitions."""
        log = {name: np.stack(values, 1) for name, values in self._log.items()}  # [B, T, ...]
        slots = until_next(rollout["running"], self._slots)
        efficiency = self.setup.network.link.spectral_efficiency(rollout["radio/sinr"][:, :, self._station, :, 0])
        efficiency = until_next(efficiency, self._slots) / slots.clip(1)[..., None]
        worth = self._worth(rollout, log, efficiency)
        penalty, live = self.settings.interference_penalty * log["excess"], slots > 0

        def kept(values: np.ndarray) -> np.ndarray:
            return gather(values, log["kept"].reshape(log["kept"].shape + (1,) * (values.ndim - 3)), 2)

        schedule = {name: log[name] for name in ("links", "later_links", "allowed", "goes_on")}
        schedule |= {"choice": kept(log["choice"]), "reward": kept(worth)}
        # A share of the power costs what it brings the average subchannel. The plain beam's rate only cancels noise.
        price = (1 - 2**-efficiency).sum(-1, keepdims=True) / efficiency.shape[-1] / np.log(2)
        gain = efficiency - log["plain"] - price * (log["share"] - 1) - penalty
        beams = {"seen": log["beams_seen"], "action": log["beams"], "reward": gain}
        surface = {"seen": log["surface_seen"], "action": log["surface"], "reward": worth.mean(-1, keepdims=True)}
        return {
            "flight": rows_of(self._flight_table(rollout, log, slots), live),
            "surface": rows_of(surface, live),
            "schedule": rows_of(schedule, np.broadcast_to(live[..., None], log["kept"].shape)),
            "beams": rows_of(
                {n: kept(x)[:, :, :, None] for n, x in beams.items()}, live[..., None] & (schedule["choice"] > 0)
            ),
        }

    def _worth(self, rollout: Rollout, log: Table, efficiency: np.ndarray) -> np.ndarray:
        """[B, T, D]: each subchannel's bit/s/Hz, counted by what they add to the bits delivered."""
        if not self._backlog.queued:
            return efficiency
        early = early_worth(self.setup.network, rollout, self._members, self.settings.wait_discount)[:, self._slots]
        urgent, useful = np.moveaxis(np.minimum(efficiency[..., None], log["due"] * efficiency.shape[-1]), -1, 0)
        return urgent + (useful - urgent) * gather(early, (log["choice"] - 1).clip(0), -1)

    def _flight_table(self, rollout: Rollout, log: Table, slots: np.ndarray) -> Table:
        """Each decision, with the sums of rate and power and the slots left, at it and the next `lookahead` ones."""
        network, settings, count = self.setup.network, self.settings, len(self._slots)
        if self._backlog.queued:  # bursts would drown the flight's small part in the bits delivered
            efficiency = log["offered"] * slots
        else:
            rate_bps = rollout["users/rate_bps"][..., self._members].sum(-1)
            efficiency = until_next(rate_bps * rollout["running"], self._slots) / self._backlog.band_hz
        power_w = until_next(rollout["uavs/power_w"][..., 0] * rollout["running"], self._slots)
        steps = np.stack([efficiency, power_w, -slots], -1)
        totals = np.pad(steps.cumsum(1), ((0, 0), (1, 0), (0, 0)))
        totals[..., 2] += slots.sum(1, keepdims=True)
        ends = (slots > 0) & (totals[:, 1:, 2] == 0)
        miss = settings.arrival_penalty * missed_share(network, rollout)[:, None]
        penalty = np.pad(settings.correction_penalty * log["correction"] * (slots > 0) + miss * ends, ((0, 0), (0, 1)))
        window = np.minimum(np.arange(count)[:, None] + np.arange(settings.lookahead + 1), count)
        return {
            "seen": log["flight_seen"],
            "action": log["flight"],
            "later": log["flight_seen"][:, window[:, -1].clip(max=count - 1)],
            "totals": totals[:, window],
            "penalty": penalty[:, window[:, :-1]],
        }

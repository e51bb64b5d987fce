"""When things happen within a slot, and how late each kind of message acts."""

from netsim.physics.units import to_ns
from netsim.scenario.schema import PARTS, Scenario

_PATIENCE = 0.1  # the share of a slot, less sensing, that is spent on waiting for messages, unless `control_s` is given


class Timing:
    """Controllers decide `decide_ns` into each slot, and stations transmit from `transmit_ns` on.

    A message that would only just miss a slot is waited for, so a tiny delay costs its airtime and not a whole slot.
    Commands come first, and reports get the time that they leave. Reports are sent when sensing ends, at `sensing_ns`.
    """

    def __init__(self, scenario: Scenario) -> None:
        self._scenario, time, csi = scenario, scenario.time, scenario.csi
        self.slot_ns, self.sensing_ns = time.slot_ns, to_ns(time.sensing_s)
        self._every = {part: time.every(scenario.part(part).period_s) for part in PARTS}
        patience_ns = round(_PATIENCE * (self.slot_ns - self.sensing_ns))
        limit_ns = self.sensing_ns + patience_ns if time.control_s is None else to_ns(time.control_s)
        room_ns = limit_ns - to_ns(time.report_wait_s or time.sensing_s)
        overshoots_ns = [
            delay_ns % self.slot_ns + to_ns(scenario.delivery(part).jitter_s)
            for part in PARTS
            for delay_ns in self._command_delays_ns(part)
        ]
        commands_ns = max((overshoot for overshoot in overshoots_ns if overshoot <= room_ns), default=0)
        reports_ns = self.sensing_ns + to_ns(csi.delay_s) % self.slot_ns + to_ns(csi.jitter_s)
        self.decide_ns = reports_ns if reports_ns + commands_ns <= limit_ns else self.sensing_ns
        if time.report_wait_s is not None:
            self.decide_ns = to_ns(time.report_wait_s)
        self.transmit_ns = self.decide_ns + commands_ns if time.control_s is None else limit_ns
        self.data_fraction = 1 - self.transmit_ns / self.slot_ns
        self.sensing_fraction = self.sensing_ns / self.slot_ns

    def _command_delays_ns(self, part: str) -> list[int]:
        """For each device that takes this part's commands, the least time from a decision to its effect."""
        scenario = self._scenario
        switching_s = {
            "flight": [0.0 for uav in scenario.uavs.values() if uav.movement is None],
            "surface": [surface.switching_s for surface in scenario.surfaces.values()],
            "radio": [0.0 for station in scenario.stations.values() if station.policy == "commanded"],
        }
        travel_ns = to_ns(scenario.part(part).latency_s) + to_ns(scenario.delivery(part).delay_s)
        return [travel_ns + to_ns(extra_s) for extra_s in switching_s[part]]

    def due(self, part: str, slot: int) -> bool:
        """Whether this part's commands are sent in this slot."""
        return slot % self._every[part] == 0

    def report_lag(self) -> tuple[int, int]:
        """The fewest and the most slots from a measurement to the first decision that has it."""
        delay_ns, jitter_ns = self.sensing_ns + to_ns(self._scenario.csi.delay_s), to_ns(self._scenario.csi.jitter_s)
        return self._slots(delay_ns - self.decide_ns), self._slots(delay_ns + jitter_ns - self.decide_ns)

    def command_lag(self, part: str) -> tuple[int, int]:
        """The fewest and the most slots from a decision to the first transmission or manoeuvre that it governs."""
        delays_ns, room_ns = self._command_delays_ns(part), self.transmit_ns - self.decide_ns
        if not delays_ns:
            return 0, 0
        jitter_ns = to_ns(self._scenario.delivery(part).jitter_s)
        return self._slots(min(delays_ns) - room_ns), self._slots(max(delays_ns) + jitter_ns - room_ns)

    def command_lag_quantile(self, part: str, share: float) -> int:
        """The slots of lag that this share of commands keeps within, as jitter is uniform."""
        delay_ns = max(self._command_delays_ns(part), default=0)
        delay_ns += int(share * to_ns(self._scenario.delivery(part).jitter_s))
        return self._slots(delay_ns - (self.transmit_ns - self.decide_ns))

    def lags(self) -> dict[str, tuple[int, int]]:
        """Those of reports, and of each part that has a device to command."""
        commanded = {part: self.command_lag(part) for part in PARTS if self._command_delays_ns(part)}
        return {"report": self.report_lag()} | commanded

    def _slots(self, late_ns: int) -> int:
        return max(0, -(-late_ns // self.slot_ns))


def slots_late(least: int, most: int) -> str:
    return f"{least} to {most} slots late" if most > least else f"{least} slot{'s' * (least != 1)} late"


def late_notes(timing: Timing) -> list[str]:
    return [
        f"{'reports' if kind == 'report' else f'{kind} commands'} act {slots_late(*lag)}"
        for kind, lag in timing.lags().items()
        if lag[1]
    ]

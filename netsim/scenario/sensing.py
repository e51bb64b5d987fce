"""The block of a scenario that gives users an energy detector."""

from typing import Self

from pydantic import model_validator

from netsim.scenario.base import Section, key


class Sensing(Section):
    """An energy detector. Give `false_alarm`, or `detection` and `snr_db`, to set its threshold."""

    false_alarm: float | None = key("the chance that noise alone passes the threshold", None, gt=0, lt=1)
    detection: float | None = key("the chance that a steady signal of `snr_db` passes it", None, gt=0, lt=1)
    snr_db: float | None = key("the weakest signal that `detection` is promised for", None, ge=-100, le=60)
    subchannels: int | None = key("how many it senses in a slot, which a controller picks; all if absent", None, ge=1)

    @model_validator(mode="after")
    def _has_a_target(self) -> Self:
        if self.false_alarm is None and None in (self.detection, self.snr_db):
            raise ValueError("give false_alarm, or both detection and snr_db")
        return self

import numpy as np
import pytest

import netsim

ASKED = {"csi.interference": True, "time.duration_s": 5}


class Listening(netsim.Controller):
    """`random`, which keeps the reports that it was given."""

    controls, batched = ("radio",), True

    def reset(self, setup):
        self.reports, self.inner = [], netsim.load_controller("random")
        self.inner.setup = setup
        self.inner.reset(setup)

    def act(self, obs):
        self.reports.append(obs.users)
        return self.inner.act(obs)


def listen(overrides, device=None):
    controller = Listening()
    return netsim.rollout("crn-crowded", controller, batch=2, device=device, overrides=overrides), controller.reports


@pytest.mark.parametrize("device", [None, "cpu"])
def test_reported_interference_is_what_set_the_sinr_of_the_slot_before(device):
    rows, reports = listen(ASKED, device)
    heard_w = np.stack([np.asarray(one.interference_by_station_w) for one in reports], 1)
    assert not heard_w[:, 0].any()
    schedule = np.asarray(rows["radio/schedule"])[:, :-1]
    episode, slot, station, d, _ = sent = np.nonzero(schedule >= 0)
    by_station_w = heard_w[episode, slot + 1, schedule[sent], :, d]
    assert by_station_w[:, 0].any() and by_station_w[:, 1:].any()
    assert not by_station_w[np.arange(len(station)), station].any()
    secondary_w = np.asarray(rows["radio/secondary_interference_w"])[sent]
    np.testing.assert_allclose(by_station_w[:, 1:].sum(-1), secondary_w, rtol=1e-5)


def test_it_is_late_or_lost_with_its_report():
    rows, reports = listen(ASKED | {"csi.delay_s": 2, "csi.loss": 0.5, "time.duration_s": 12})
    last, schedule = reports[-1], rows["radio/schedule"]
    assert last.slot.max() == 9 and last.slot.min() < 9
    measured = np.take_along_axis(last.slot, schedule.reshape(2, -1), 1).reshape(schedule.shape)
    episode, _, _, d, _ = sent = np.nonzero((schedule >= 0) & (measured - 1 == np.arange(12)[:, None, None, None]))
    secondary_w = last.interference_by_station_w[episode, schedule[sent], 1:, d].sum(-1)
    assert secondary_w.any()
    np.testing.assert_allclose(secondary_w, rows["radio/secondary_interference_w"][sent], rtol=1e-5)


def test_asking_for_it_changes_nothing_else():
    (asked, _), (plain, reports) = listen(ASKED), listen(ASKED | {"csi.interference": False})
    assert reports[-1].interference_by_station_w is None
    np.testing.assert_array_equal(asked["users/rate_bps"], plain["users/rate_bps"])

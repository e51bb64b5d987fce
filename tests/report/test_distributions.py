import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import ROOT, Scripted, one_link, radio

import netsim
from netsim.report import distributions
from netsim.report.distributions import distribution
from netsim.report.plotting import Options, make_figure


@pytest.mark.parametrize("queue", [{}, {"deadline_s": 4}, {"deadline_s": 6, "capacity_packets": 900}])
def test_delays_are_those_of_every_packet_that_the_engine_counted(queue):
    group = {
        "traffic": {"model": "poisson", "rate_bps": 2.2e6},
        "queue": queue,
        "activity": {"mean_on_s": 9, "mean_off_s": 2},
    }
    overrides = {"time.duration_s": 60, "users.ue": group | {"positions_m": [[900, 0], [0, 1500], [700, 700]]}}
    result = netsim.run(one_link(fading="redrawn"), "random", overrides=overrides)
    delay_ms, shares = distribution([result.trace], "delay")
    assert len(delay_ms) > 3 and (result.summary["drop_rate"] > 0.01 or not queue)
    assert np.diff(shares, prepend=0) @ delay_ms / 1e3 == pytest.approx(result.summary["delay_mean_s"], rel=1e-12)
    assert delay_ms[np.searchsorted(shares, 0.95)] / 1e3 == result.summary["delay_p95_s"]

    with netsim.open_trace(result.trace) as trace:
        late = trace.frame("users", slots=slice(20, 40))
    delay_ms, shares = distribution([result.trace], "delay", slots=slice(20, 40))
    assert np.diff(shares, prepend=0) @ delay_ms / 1e3 == pytest.approx(
        np.average(late.delay_s, weights=late.delivered_bits)
    )


def test_delays_follow_from_a_trace_of_the_first_release():
    path = ROOT / "traces/v1/traces/urban.h5"
    with netsim.open_trace(path) as trace:
        means_s = trace.figures()["delay_mean_s"]
    for episode, mean_s in enumerate(means_s):
        delay_ms, shares = distribution([path], "delay", episode)
        assert np.diff(shares, prepend=0) @ delay_ms / 1e3 == pytest.approx(mean_s)


def test_rates_and_sinrs_are_the_secondary_users(watched, early, monkeypatch):
    for path in (watched, early):
        with netsim.open_trace(path) as trace:
            users, sent = (trace.frame(table).query("role == 'secondary'") for table in ("users", "transmissions"))
        means_mbps = users.groupby(["episode", "user"], observed=True).rate_bps.mean() / 1e6
        values, shares = distribution([path], "rate")
        np.testing.assert_allclose(shares, [(means_mbps <= value * (1 + 1e-12)).mean() for value in values])
        values, shares = distribution([path], "sinr")
        assert np.diff(shares, prepend=0) @ values == pytest.approx(10 * np.log10(sent.sinr).mean(), abs=0.005)
    monkeypatch.setattr(distributions, "MAX_STEPS", 20)
    drawn = make_figure([watched, early], "cdf", Options(["sinr"])).axes[0].lines[1].get_xydata()
    assert len(drawn) <= 21 and drawn[[0, -1]].tolist() == [[values[0], 0], [values[-1], 1]]


def test_a_cdf_says_why_it_cannot_be_drawn(cli, hostile):
    assert len(make_figure(hostile, "cdf").axes) == 2
    assert "full buffers" in cli("plot", hostile, "--kind", "cdf", "--metric", "delay").err
    assert "rate, sinr, delay" in cli("plot", hostile, "--kind", "cdf", "--metric", "fairness").err
    cli("sweep", "crn", "-c", "random", "--set", "time.duration_s=1", "--episodes", 1, "--record", "none", "-o", "out")
    assert "without --record none" in cli("plot", "out", "--kind", "cdf").err


def test_a_plots_metadata_names_its_source_and_statistic_and_no_absolute_path(cli, watched):
    Path("runs").mkdir()
    inside = Path(shutil.copy(watched, "runs/near.h5")).absolute()
    for suffix in ("png", "svg", "pdf"):
        cli("plot", inside, watched, "--kind", "cdf", "--metric", "delay", "-o", f"cdf.{suffix}")
    with Image.open("cdf.png") as image:
        texts = [image.text["Description"], Path("cdf.svg").read_text()]
    texts.append(Path("cdf.pdf").read_bytes().decode("latin1").replace("\\", ""))
    for text in texts:
        assert "Source: runs/near.h5 (watched under greedy, seed 0); run.h5 (" in text
        assert "Statistic: the empirical distribution of the delay of each packet" in text
        assert str(watched.parent.parent) not in text
    for kind in ("overview", "map", "walks", "rate", "energy", "queues", "spectrum", "interference", "values", "bars"):
        assert make_figure(watched, kind).statistics


@pytest.mark.parametrize(("amplitudes", "left_db"), [((1e-8, 1), -30), ((1e-8, 2e-5), -70), ((0.5, 1), None)])
def test_links_that_are_all_but_off_do_not_stretch_the_sinr_s_axis(amplitudes, left_db):
    """At 1 W the SINR is 63.6 dB."""
    faint = Scripted(("radio",), lambda obs: radio(0, amplitudes[obs.slot % 2])(obs))
    (axes,) = make_figure(netsim.run(one_link(), faint).trace, "cdf", Options(["sinr"])).axes
    assert axes.get_xlim()[0] == left_db or (left_db is None and axes.get_xlim()[0] > 50)
    assert ("below" in axes.get_title("right")) == (left_db is not None)

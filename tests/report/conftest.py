import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from support import Scripted
from viewer_support import SPY

import netsim

HOSTILE = {
    "scenario": "</script><img src=x onerror=alert(1)> $\\oops$",
    "station": "=1+cmd|' /C calc'!A0",
    "users": '@<b>é"$x^$',
    "uav": "_<!--$script",
}


class Rash(netsim.Controller):
    """Every station serves its users in turn at full power, whatever that does to the primary ones."""

    controls = ("radio",)

    def reset(self, setup):
        self.network = network = setup.network
        self.turns = np.array([np.resize(members, network.subchannels) for members in network.stations.members])
        self.beams = np.zeros((*self.turns.shape, 1, network.antennas), complex)
        self.beams[..., 0, 0] = np.sqrt(network.stations.max_power_w / network.subchannels)[:, None]

    def act(self, obs):
        return netsim.Action(schedule=np.roll(self.turns, obs.slot, 1)[..., None], beams=self.beams)


def _fixture(scenario, *overrides, **options):
    @pytest.fixture(scope="session")
    def trace(tmp_path_factory):
        output = tmp_path_factory.mktemp("trace") / "run.h5"
        return netsim.run(scenario, overrides=overrides, output=output, **options).trace

    return trace


flight = _fixture("two-uavs", episodes=2, batch=2)
lossy = _fixture("irs-uav-stale", "time.duration_s=0.04", "csi.loss=0.3", "csi.jitter_s=2e-3", controller=Rash())
cells = _fixture("crn-crowded", "time.duration_s=6", episodes=3, batch=3, record="channels", controller=Rash())
city = _fixture("crn-city", "time.duration_s=2", controller="random")
long = _fixture("crn", "time.duration_s=1e4", "users.su2=null", "stations.sbs2=null", controller=Rash())
# A straight flight through a zone, from 10 s to 14 s, and past another UAV at 30 m.
trespass = _fixture(
    "irs-uav",
    "time.duration_s=25",
    "uavs.other={start_m: [400, 30, 100], start_velocity_mps: [-15, 0, 0], min_speed_mps: 3}",
    "airspace={min_separation_m: 50, no_fly: {school: {centre_m: [180, 0], radius_m: 30}}}",
    controller=Scripted(("flight",)),
)
WATCHED = Path(__file__).with_name("watched.yaml")  # with a jammer, a listener, metrics and a node


@pytest.fixture(scope="session")
def watched(tmp_path_factory):
    """A trace whose user's code is gone."""
    folder = tmp_path_factory.mktemp("watched")
    copies = [Path(shutil.copy(path, folder)) for path in (WATCHED, WATCHED.with_name("mine.py"))]
    trace = netsim.run(copies[0], episodes=2, batch=2, output=folder / "run.h5").trace
    for path in copies:
        path.unlink()
    return trace


@pytest.fixture
def own_files(_in_empty_folder):
    for path in (WATCHED, WATCHED.with_name("mine.py")):
        shutil.copy(path, ".")


# Three episodes whose batteries run out at different times, with queues and users who switch off.
early = _fixture(
    "irs-uav",
    "uavs.uav.battery_j=4500",
    "users.su.traffic={model: poisson, rate_bps: 8e6}",
    "users.su.activity={mean_on_s: 8, mean_off_s: 3}",
    controller="random",
    episodes=3,
    batch=3,
)


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    """Awkward names, no primary network, and a user who is there only from 2 s to 4 s."""
    folder = tmp_path_factory.mktemp("hostile")
    (folder / "walk.csv").write_text("time,id,x,y\n0,a,10,0\n9,a,100,0\n2,b,0,50\n4,b,0,70\n")
    scenario = {
        "name": HOSTILE["scenario"],
        "time": {"slot_s": 1, "duration_s": 6},
        "spectrum": {"carrier_hz": 2e9, "bandwidth_hz": 1e6, "subchannels": 2},
        "uavs": {HOSTILE["uav"]: {"start_m": [0, 0, 50], "start_velocity_mps": [10, 0, 0], "min_speed_mps": 3}},
        "stations": {HOSTILE["station"]: {"mount": HOSTILE["uav"], "max_power_dbm": 20, "layers": 2, "antennas": 2}},
        "users": {HOSTILE["users"]: {"station": HOSTILE["station"], "movement": {"path": str(folder / "walk.csv")}}},
    }
    return netsim.run(scenario, "random", output=folder / "run.h5").trace


@pytest.fixture
def writer(tmp_path):
    """A run in another process that would go on for hours, once it has flushed some slots."""
    path = tmp_path / "live.h5"
    command = [sys.executable, "-m", "netsim", "run", "crn", "-c", "random", "--set", "time.duration_s=1e6", "-o", path]
    with subprocess.Popen(command, env=os.environ) as process:
        try:
            while not _slots_in(path):
                assert process.poll() is None
                time.sleep(0.2)
            yield process, path
        finally:
            process.kill()


def _slots_in(path):
    try:
        with netsim.open_trace(path) as trace:
            return trace.slots_done.sum()
    except netsim.InputError:
        return 0


@pytest.fixture
def names():
    return HOSTILE


@pytest.fixture(scope="module")
def browser():
    playwright, chromium = pytest.importorskip("playwright.sync_api"), shutil.which("chromium")
    if not chromium:
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as tools:
        yield tools.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, cli):
    """Open a trace's page offline. Any error, dialog or request for anything else fails the test."""
    pages, faults = [], []

    def show(trace, *options, slot=None, phone=False):
        assert cli("view", trace, "-o", "page.html", *options).status == 0
        size = {"width": 390, "height": 800} if phone else {"width": 1280, "height": 720}
        pages.append(page := browser.new_page(offline=True, viewport=size, has_touch=phone, is_mobile=phone))
        page.set_default_timeout(120_000)
        page.add_init_script(SPY)
        for event in ("pageerror", "console", "dialog"):
            page.on(event, lambda fault: faults.append(str(fault)))
        page.on("request", lambda request: "/page.html" in request.url or faults.append(request.url))
        page.goto(Path("page.html").resolve().as_uri() + ("" if slot is None else f"#slot={slot}"))
        page.wait_for_selector("body[data-ready]")
        return page

    yield show
    for page in pages:
        page.close()
    assert not faults

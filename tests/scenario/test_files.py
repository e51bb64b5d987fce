"""Scenario files as people write them, and the commands that read them."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

import netsim
from netsim.scenario import shipped

IRS_UAV = shipped()["irs-uav"].read_text()


def written(text, name="mine.yaml"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "stations:\n  sbs:\n    max_powr_dbm: 3",
            "mine.yaml:4: stations.sbs.max_powr_dbm: unknown key; did you mean max_power_dbm?",
        ),
        (
            "users:\n  su:\n    mobility: {max_speed: 3}",
            ":4: users.su.mobility.max_speed: unknown key; did you mean max_speed_mps?",
        ),
        ("tme: {slot_s: 1}", ":2: tme: unknown key; did you mean time?"),
        ("csi:\n  loss: 0\n  loss: 1", ":4: csi.loss: duplicate key, first given at mine.yaml:3"),
        ("csi:\n  delay_s: .nan", ":3: csi.delay_s: should be a finite number"),
        ("csi:\n  delay_s: NaN", ":3: csi.delay_s: should be a finite number"),
        ("csi:\n  loss: 30", ":3: csi.loss: should be less than or equal to 1, got 30"),
        ("csi:\n  loss: 0,3", ":3: csi.loss: should be a valid number"),
        ("csi:\n  loss: true", ":3: csi.loss: true and false mean nothing here"),
        ("surfaces:\n  irs:\n    # phase_bits: 2", ":3: surfaces.irs: has no value"),
        ("csi: 5", ":2: csi: expected a block of keys"),
        ("stations:\n  sbs: {antennas: 0}", ":3: stations.sbs.antennas: should be greater than or equal to 1"),
        ("stations:\n  pbs:\n    position_m: [1, 2]", ":4: stations.pbs.position_m.2: the list is too short"),
        ("surfaces:\n  irs:\n    mount: uva", ":4: surfaces.irs.mount: there is no UAV named 'uva'; did you mean uav?"),
        (
            "uavs:\n  uav:\n    destination_m: [900, 0, 100]",
            ":4: uavs.uav.destination_m: out of reach: it is 900 m away, and the range in 40 s is 795 m",
        ),
        ("spectrum:\n  subchannels: 1000000", ":3: spectrum.subchannels: should be less than or equal to 4096"),
        ("time:\n  duration_s: 1e8", ":3: time.duration_s: 100,000,000 slots is past the limit of 10,000,000"),
        ("time:\n  duration_s: 40.5", ":3: time.duration_s: 40.5 s is not a whole number of slots"),
        ("surfaces:\n  irs: {elements: [4096, 4096]}", ":2: surfaces: 16,777,216 elements"),
        ("spectrum: {subchannels: 4096}\nusers:\n  su: {count: 9000}", ":3: users: 295,043,072 (stations x users"),
        (
            "users:\n  su:\n    mobility: {model: walk}",
            ":4: users.su.mobility: the model must be one of static, random-walk",
        ),
        ("users:\n  su: {positions_m: [[5, 200]]}", "users.su.count: is 4, but 1 users are listed"),
        ("users:\n  su: {protection: {min_sinr_db: 3}}", ":3: users.su.protection: only users of a primary station"),
        ("users:\n  new: {count: 2}", ":3: users.new.station: this key is required"),
        ("users:\n  su:\n    movement: {path: gone.csv}", ":4: users.su.movement: "),
        ("csi:\n\tloss: 0", "indent with spaces"),
        ("csi: !!python/object/apply:os.getcwd []", ":2: csi: "),
        ("a: &a [*a]", "expands past the limit"),
        (
            "a0: &a0 [0,0,0,0,0,0,0,0,0]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
            "expands past the limit",
        ),
        ("a: " + "[" * 5000, "levels"),
        ("#" * 400_000, "larger than the limit"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_scenario_exits_2_with_its_place_and_reason(cli, body, message):
    outcome = cli("check", written("extends: irs-uav\n" + body))
    assert outcome.status == 2
    assert message in outcome.err
    assert outcome.err.count("\n") == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["irs-uab"], "did you mean irs-uav?"),
        (["crn", "--set", "csi.los=0.1"], "--set csi.los: csi.los: unknown key; did you mean loss?"),
        (["crn", "--set", "csi.loss"], "expected KEY=VALUE"),
        (
            ["crn", "--set", "stations.sbs.max_power_dbm=3"],
            "--set stations.sbs.max_power_dbm: stations.sbs: give either position_m",
        ),
        (["crn", "--set", "csi.los=null"], "csi.los: unknown key"),
        (["loop.yaml"], "extends itself"),
        (["empty.yaml"], "expected keys and values"),
        (["binary.yaml"], "not UTF-8 text"),
    ],
)
def test_bad_arguments(cli, arguments, message):
    written("extends: loop.yaml", "loop.yaml"), written("", "empty.yaml"), written(b"\x89HDF\xff\x00", "binary.yaml")
    outcome = cli("run", *arguments)
    assert outcome.status == 2
    assert message in outcome.err
    assert not Path("traces").exists()


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + IRS_UAV.replace("\n", "\r\n").encode(),
        IRS_UAV.encode("utf-16"),
        "---\n" + IRS_UAV.replace("2.5e9", "2.5E+9").rstrip(),
    ],
    ids=["bom-crlf", "utf-16", "typed"],
)
def test_a_file_as_editors_save_it_is_the_same_scenario(saved):
    assert netsim.load_scenario(written(saved, "irs-uav.yaml")) == netsim.load_scenario("irs-uav")


def test_extends_merges_mappings_replaces_lists_and_removes_with_null():
    written("time,id,x,y\n0,a,1,1\n99,a,2,2\n", "base/walk.csv")
    written("extends: irs-uav\nusers: {su: {count: null, movement: {path: walk.csv}}}", "base/first.yaml")
    body = "extends: base/first.yaml\nsurfaces: {irs: null}\nstations: {pbs: {position_m: [1, 2, 3]}}\n"
    body += "users: {pu: {mobility: {model: static}}}"
    scenario = netsim.load_scenario(written(body), ["stations.sbs.max_power_dbm=2e1"])
    assert (scenario.name, scenario.surfaces, scenario.users["pu"].mobility.model) == ("mine", {}, "static")
    assert (scenario.stations["pbs"].position_m, scenario.stations["pbs"].antennas) == ((1, 2, 3), 4)
    assert scenario.stations["sbs"].max_power_dbm == 20
    assert Path(scenario.users["su"].movement.path) == Path("base/walk.csv").absolute()


@pytest.mark.parametrize("name", shipped())
def test_init_gives_an_equal_copy_that_its_schema_accepts(cli, name):
    assert cli("init", name, "-o", "netsim.schema.json").status == 2
    assert cli("init", name).status == 0
    copy = Path(f"my-{name}.yaml")
    assert netsim.load_scenario(copy, {"name": name}) == netsim.load_scenario(name)
    assert "assumed" in copy.read_text()
    validator = jsonschema.Draft202012Validator(json.loads(Path("netsim.schema.json").read_text()))
    for path in (copy, shipped()[name]):
        validator.validate(YAML(typ="safe").load(path))
    assert not validator.is_valid({"csi": {"los": 0.1}})
    assert cli("init", name).status == 2
    assert cli("check", copy).status == 0


def test_check_prints_the_link_budget_and_lateness(cli):
    out = cli(
        "check", "crn", "--set", "csi.delay_s=2.5", "--set", "users.su1={count: 1, positions_m: [[750, 350]]}"
    ).out
    # 23 dBm + 21 dBi - (137.3 - 35.2) dB at 100 m
    assert re.search(r"su1 +-122 +-58 +- +64 ", out)
    assert "Reports are sent every slot and arrive 3 slots late" in out


def test_list_shows_every_scenario_and_controller(cli):
    out = cli("list").out
    assert all(name in out for name in [*shipped(), "greedy", "random", "neural-planner"])
    assert "cannot be loaded" not in out


def test_names_stay_text(cli):
    name = written('extends: crn\nname: "../[bold]x[/red] :smile:"\ntime: {duration_s: 1}')
    assert "../[bold]x[/red] :smile:" in cli("run", name).out
    assert [path.name for path in Path("traces").iterdir()] == ["bold-x-red-smile-1.h5"]


PIECES = [
    "",
    ":",
    "-",
    "[",
    "]",
    "{",
    "}",
    "&a",
    "*a",
    "<<",
    "!!int",
    "!!binary",
    "~",
    "1e999",
    "-1",
    "0",
    "\t",
    "\n",
    '"',
    "\\",
    "%",
    "?",
    "é",
    "1e-300",
    "0x",
    "_",
    ".",
]


@settings(max_examples=150, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(st.integers(0, 10**6), st.integers(0, 6), st.sampled_from(PIECES)), min_size=1, max_size=2))
def test_a_mangled_file_loads_or_is_refused_in_words(edits):
    text = re.sub(r" *#.*", "", IRS_UAV)
    for place, length, piece in edits:
        text = text[: place % len(text)] + piece + text[place % len(text) + length :]
    try:
        assert netsim.Network(netsim.load_scenario(written(text))).slots > 0
    except netsim.InputError as error:
        assert "mine.yaml" in str(error)


def test_short_forms_mean_what_they_seem_to():
    scenario = netsim.load_scenario("irs-uav", ["surfaces.irs.elements=64", "users.su.mobility=gauss-markov"])
    assert (scenario.surfaces["irs"].grid, scenario.users["su"].mobility.model) == ((8, 8), "gauss-markov")
    assert netsim.load_scenario("crn", ["channels.air_ground.rician_k_db=3"]).channels.air_ground.fading == "redrawn"
    with pytest.raises(netsim.InputError, match=r"--set made stations\.sbz; before, there were: pbs, sbs"):
        netsim.load_scenario("irs-uav", ["stations.sbz.max_power_dbm=20"])


def test_init_does_not_credit_the_paper_with_a_changed_value(cli):
    cli("init", "irs-uav-stale")
    (line,) = (line for line in Path("my-irs-uav-stale.yaml").read_text().splitlines() if line.startswith("time:"))
    assert "paper" not in line


def test_a_duplicate_key_s_message_starts_with_its_line():
    Path("twice.yaml").write_text("extends: crn\nextends: crn\n")
    with pytest.raises(netsim.InputError, match=r"^\S*twice.yaml:2: extends: duplicate key"):
        netsim.load_scenario("twice.yaml")


def test_another_model_starts_afresh_where_the_first_was_left_unnamed(cli):
    Path("mine.py").write_text(
        "class Flat:\n    def spectral_efficiency(self, sinr):\n        return 1.0 * (sinr > 0)\n"
    )
    Path("gap.yaml").write_text("extends: crn\nlink: {gap_db: 3}\n")
    Path("own.yaml").write_text("extends: gap.yaml\nlink: {model: mine.py:Flat}\n")
    assert cli("init", "own.yaml", "-o", "copy.yaml").status == 0
    for source in (["gap.yaml", "--set", "link=mine.py:Flat"], ["own.yaml"], ["copy.yaml"]):
        assert "your own, Flat" in cli("check", *source).out
    assert netsim.load_scenario("gap.yaml", ["link=shannon"]).link.gap_db == 3
    later = ["link.steps=4", "link.model=mine.py:Flat"]
    assert netsim.load_scenario("crn", later).link.steps == 4

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import netsim
from netsim.plugins import own_neighbours
from netsim.study import compare, open_sweep

STEADY = "mine/steady.py:Steady"


def test_json_holds_what_run_gives_for_each_controller_as_typed(cli):
    common = "crn", "--episodes", 2, "--seed", 4, "--set", "time.duration_s=3", "--json"
    found = json.loads(cli("compare", *common, "-c", "random", "-c", "guarded,inner=greedy").out)
    assert list(found) == ["random", "guarded,inner=greedy"]
    for name, summary in found.items():
        alone = json.loads(cli("run", *common, "-c", name, "--record", "none").out)
        assert summary | {"decision_time_s": 0} == alone | {"decision_time_s": 0}


def test_tables_mark_oracles_and_show_differences_and_violations(cli):
    out = cli("compare", "world.yaml", "-c", STEADY, "-c", "mine/steady.py:Seer,power_w=2").out
    assert "Seer,power_w=2 (oracle)" in out and "Steady (oracle)" not in out
    assert "Paired differences from" in out and "±" in out
    assert "Violations" in cli("compare", "crn", "-c", "random", "--set", "time.duration_s=2", "--episodes", 1).out


def test_four_times_the_power_adds_two_bits_a_hertz_in_every_world():
    loud = {"spectrum.noise_dbm_per_hz": -200}
    results = compare("world.yaml", {"low": f"{STEADY},power_w=0.5", "high": f"{STEADY},power_w=2"}, overrides=loud)
    mean, half = results.difference("high", "low")
    assert mean == pytest.approx(2e6, rel=1e-3)
    assert half < results.estimate("low")[1] / 100


def test_training_folders_count_as_one_method(cli, trained):
    for seed, power_w in enumerate((0.1, 0.4, 1.6)):
        trained(f"runs/a-{seed}", power_w)
    each = compare("world.yaml", [f"runs/a-{seed}" for seed in range(3)], episodes=3)
    means = [each.estimate(name)[0] for name in each.controllers]
    for name in ("runs/a-*", "runs/a-0+runs/a-1+runs/a-2"):
        mean, half = compare("world.yaml", [name], episodes=3).estimate(name)
        assert (mean, half) == pytest.approx((np.mean(means), 4.3027 * np.std(means, ddof=1) / 3**0.5), rel=1e-4)
    assert "(3 trainings)" in cli("compare", "world.yaml", "-c", "runs/a-*").out


@pytest.mark.parametrize("place", ["a[1]", "c++", "a,b", "lr=0.1,gamma=0.9", "a[1]+b, c=2"])
def test_signs_in_a_folders_name_are_part_of_it(cli, trained, place):
    for name in (place, f"{place}/x", f"{place}/y", "a1"):
        trained(name, 0.1 if name == "a1" else 0.5)

    def rate_bps(command, source, *more):
        with own_neighbours():
            outcome = cli(command, "world.yaml", "-c", source, "--episodes", 1, "--json", *more)
        assert outcome.status == 0, outcome.err
        summary = json.loads(outcome.out)
        return summary.get(source, summary)["sum_rate_bps"]

    expected = pytest.approx(rate_bps("run", f"{STEADY},power_w=0.5"))
    for source in (place, f"{place},pause_s=0", f"{place}/steady.py:Steady,power_w=0.5"):
        assert rate_bps("run", source) == expected and rate_bps("compare", source) == expected
    assert rate_bps("compare", place, "-o", "kept") == expected
    for source in (f"{place}/*", f"{place}/x+{place}/y,pause_s=0"):
        assert list(compare("world.yaml", [source], episodes=1).frame["sum_rate_bps"]) == [expected] * 2


def test_two_controllers_each_get_their_own_neighbours():
    shutil.copytree("mine", "yours")
    Path("yours/study_helper.py").write_text("def share():\n    return 0.0\n")
    results = compare("world.yaml", [STEADY, "yours/steady.py:Steady"], episodes=1)
    assert results.estimate(STEADY)[0] > 0 == results.estimate("yours/steady.py:Steady")[0]


def test_instances_can_be_compared():
    class Silent(netsim.Controller):
        controls = ("radio",)

        def act(self, obs):
            return netsim.Action()

    assert compare("world.yaml", [Silent(), "greedy"], episodes=2).summary["Silent"]["sum_rate_bps"] == 0
    with pytest.raises(netsim.InputError, match="name each controller"):
        compare("world.yaml", [Silent()], output="kept")


def test_an_output_folder_keeps_traces_that_replay(cli):
    found = json.loads(cli("compare", "world.yaml", "-c", STEADY, "-c", "greedy", "-o", "kept", "--json").out)
    assert netsim.replay(found[STEADY]["trace"], verify=True).summary["sum_rate_bps"] == found[STEADY]["sum_rate_bps"]
    assert open_sweep("kept").controllers == [STEADY, "greedy"]


@pytest.mark.parametrize(
    ("controllers", "message"),
    [
        ([], "name the controllers"),
        ([STEADY, STEADY], "given twice"),
        ([STEADY, "gredy"], "did you mean greedy"),
        ([STEADY, "runs/*"], "matches no training folder"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(cli, calls, controllers, message):
    outcome = cli("compare", "world.yaml", *(word for name in controllers for word in ("-c", name)))
    assert outcome.status == 2 and message in outcome.err
    assert not calls()


def test_an_empty_method_and_an_unknown_figure_are_refused():
    with pytest.raises(netsim.InputError, match="runs has no controller"):
        compare("world.yaml", {"rule": "greedy", "runs": []})
    results = compare("world.yaml", ["random"], episodes=1)
    with pytest.raises(netsim.InputError, match="rate is not one of: sum_rate_bps"):
        results.estimate("random", "rate")
    with pytest.raises(netsim.InputError, match="rate is not one of: sum_rate_bps"):
        results.difference("random", "random", "rate")


def test_an_untrained_network_is_marked_wherever_it_is_shown(cli):
    Path("mine/steady.py").write_text(
        Path("mine/steady.py").read_text() + "class Blank(Steady):\n    untrained = True\n"
    )
    blank, marked = "mine/steady.py:Blank", "Blank (untrained)"
    for kept in ((), ("-o", "kept")):
        out = cli("compare", "world.yaml", "-c", STEADY, "-c", blank, "--episodes", 1, *kept).out
        assert marked in out and "Steady (untrained)" not in out
    assert [one["untrained"] for one in open_sweep("kept").summary.values()] == [False, True]
    assert marked in " ".join(cli("run", "world.yaml", "-c", blank, "-o", "run.h5").out.split())
    assert marked in cli("inspect", "run.h5").out
    assert netsim.replay("run.h5").untrained and not netsim.replay("run.h5", controller=STEADY).untrained


CELLS = "stations.bs={position_m: null, layout: {hex: 2, spacing_m: 300}}", "control.view=local"


def test_a_split_controller_is_noted_and_marked_also_when_its_cells_are_reused(cli):
    common = "world.yaml", *(f"--set={setting}" for setting in CELLS), "-c", "random"
    for kept in ((), ("-o", "kept"), ("-o", "kept")):
        outcome = cli("compare", *common, "-c", "random,devices=bs", "--episodes", 1, *kept)
        assert outcome.err.count("each cell runs its own copy of random") == 1
        assert "random (per cell)" in outcome.out and "bs (per cell)" not in outcome.out
    assert "2 already done" in outcome.err
    split, whole = (Path("kept", name) for name in open_sweep("kept").frame["trace"])
    assert "(per cell)" in cli("inspect", split).out and "(per cell)" not in cli("inspect", whole).out
    assert netsim.replay(split).per_cell


def test_cut_commands_are_counted_and_explained(cli):
    loud = f"{STEADY},power_w=9"
    out = " ".join(cli("compare", "world.yaml", "-c", STEADY, "-c", loud, "--episodes", 1).out.split())
    assert "Commands" in out and "square-root watts" in out
    assert re.search(r"power_w=9 [\d.]+ 3 ", out)  # one in each slot
    assert "Commands" not in cli("compare", "world.yaml", "-c", STEADY, "--episodes", 1).out
    assert "square-root" in cli("run", "world.yaml", "-c", loud, "--record", "none").out


def test_rounding_is_no_difference(cli):
    others = (f"-c{STEADY},power_w={power_w}" for power_w in (1.000001, 1.1))
    out = cli("compare", "world.yaml", "-c", STEADY, *others, "--episodes", 2).out.partition("Paired")[2]
    assert re.search(r"1\.000001 +0 *\n.*1\.1 +\+0\.13", out)


def test_without_uavs_or_primary_users_nothing_is_said_of_them(cli):
    out = cli("run", "world.yaml", "-c", STEADY, "--record", "none").out
    assert "Missions" not in out and re.search(r"Total energy +1\.5 +J", out)
    out = cli("check", "world.yaml").out
    assert "margin" not in out and "Direct over Noise" in " ".join(out.split())

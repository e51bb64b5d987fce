import csv
import json
import multiprocessing
import os
import random
import time
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from rich.text import Text
from support import SMALL

import netsim
from netsim.cli.main import main
from netsim.plugins import own_neighbours
from netsim.study import open_sweep, sweep

STEADY, POWER = "mine/steady.py:Steady", "stations.bs.max_power_dbm"


def command(powers, *controllers):
    chosen = [word for name in controllers or [STEADY] for word in ("-c", name)]
    return ["sweep", "world.yaml", "--vary", f"{POWER}={powers}", *chosen, "--episodes", "1", "-o", "out"]


def test_cells_equal_single_runs_with_one_thread_a_worker(calls, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    vary = {POWER: list(np.arange(0, 20, 10)), "csi.error_db": [None, -20]}
    done = sweep("world.yaml", [STEADY, "random"], "out", vary=vary, seeds=[3, 4], episodes=2, jobs=2)
    assert len(done.frame) == 32 and len(list(Path("out/traces").iterdir())) == 16
    assert {threads for *_, threads in calls()} == {"1"}
    point = {POWER: 10, "csi.error_db": None}
    rows = done.at(point).rows("random").query("seed == 4")
    alone = netsim.run("world.yaml", "random", seed=4, episodes=2, overrides=point, record="none")
    assert list(rows["sum_rate_bps"]) == list(alone.figures["sum_rate_bps"])
    replayed = netsim.replay(Path("out", rows["trace"].iloc[0]), verify=True)
    assert list(replayed.figures["sum_rate_bps"]) == list(rows["sum_rate_bps"])
    with pytest.raises(netsim.InputError, match="several values"):
        done.estimate("random")


def test_the_time_left_is_not_judged_by_the_first_cell(cli):
    assert ["left" in line for line in cli(*command("0,10,15")).err.splitlines() if line[0] == "["] == [
        False,
        True,
        False,
    ]


def test_a_study_draws_differences_on_a_logarithmic_axis(cli):
    study = "scenario: world.yaml\nvary: {time.duration_s: [1, 2]}\ncontrollers: {a: greedy, b: random}\n"
    Path("study.yaml").write_text(study + "figures: {gap.svg: {draw: lines, x: time.duration_s, baseline: a, log: x}}")
    assert cli("sweep", "study.yaml", "-o", "out").status == 0
    assert "less that of a" in Path("out/gap.svg").read_text()
    Path("study.yaml").write_text(study + "figures: {gap.svg: {draw: cdf, baseline: a}}")
    assert "only for lines and bars" in cli("sweep", "study.yaml", "-o", "out").err


def test_running_again_does_only_what_is_missing(cli, calls):
    cli(*command("0,10"))
    calls()
    Path("out", open_sweep("out").frame["trace"][0]).write_bytes(b"cut short")
    assert "2 cells to do, 1 already done" in cli(*command("0,10,15")).err
    assert [power for power, *_ in calls()] == ["0.0", "15.0"]
    Path("out").rename("moved")
    assert cli(*command("10")[:-1], "moved", "--tidy").status == 0
    assert not calls() and len(list(Path("moved/traces").iterdir())) == 1
    cli(*command("10")[:-1], "moved", "--force")
    assert len(calls()) == 1


def test_an_edit_to_a_neighbour_is_run_even_within_one_process():
    before = sweep("world.yaml", [STEADY], "out", episodes=1).estimate(STEADY)[0]
    Path("mine/study_helper.py").write_text("def share():\n    return 0.0\n")
    assert before > 0 == sweep("world.yaml", [STEADY], "out", episodes=1).estimate(STEADY)[0]


def test_failed_cells_are_reported_and_the_rest_finish(cli):
    outcome = cli(*command("10,20,30", f"{STEADY},fault=raise", f"{STEADY},fault=die"))
    assert outcome.status == 1 and "2 failed" in outcome.err and "Traceback" not in outcome.err
    assert "ZeroDivisionError" in outcome.err and "ended with status 9" in outcome.err
    done = open_sweep("out")
    assert list(done.frame[POWER]) == [10, 30, 10, 30]
    assert [failure["values"] for failure in done.failures] == [{POWER: 20}] * 2


def test_a_cause_that_fails_several_cells_is_given_once(cli):
    outcome = cli(*command("20", f"{STEADY},fault=raise"), "--seed", 0, "--seed", 1, "--seed", 2)
    assert outcome.err.count("ZeroDivisionError") == 1 and "seed 0, and 2 more: " in outcome.err


def test_a_fault_that_a_worker_finds_names_its_line(cli):
    Path("own.yaml").write_text("extends: world.yaml\nlink: mine/steady.py:Absent\n")
    Path("study.yaml").write_text("scenario: own.yaml\ncontrollers: [random]\n")
    assert cli("sweep", "study.yaml", "-o", "out").err.startswith("error: own.yaml:2: link.model: ")


def test_names_stay_text_in_a_spreadsheet():
    names = ["=1+1", "@x", "-5", "NA", 'a,"b"\nc']
    done = sweep("world.yaml", dict.fromkeys(names, "random"), "out", vary={"name": ["+x"], POWER: [-10]}, episodes=1)
    with open("out/results.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["controller"] for row in rows] == ["'=1+1", "'@x", *names[2:]]
    assert (rows[0]["name"], rows[0][POWER]) == ("'+x", "-10")
    assert done.controllers == names and set(done.frame["name"]) == {"+x"}


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--vary", "time.duraton_s=1,2"], "--vary time.duraton_s: time.duraton_s: unknown key; did you mean"),
        (["--vary", "csi.loss=0,2"], "csi.loss"),
        (["--set", f"{POWER}=3"], "both --set and --vary"),
        (["-c", "gredy"], "did you mean greedy"),
        (["-c", STEADY], "given twice"),
        (["-j", "2", "--scheduler", "tcp://127.0.0.1:1"], "not both"),
        ([f"--vary=csi.{key}={','.join(map(str, range(99)))}" for key in ("delay_s", "jitter_s")], "past the limit"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(cli, more, message):
    outcome = cli(*command("0,10"), *more)
    assert outcome.status == 2 and message in outcome.err
    assert not Path("out").exists()


def test_folders_that_are_not_its_own_are_left_alone(cli):
    Path("out").mkdir()
    with FileLock("out/.lock"):
        assert "another sweep is running" in cli(*command("0")).err
    Path("out/results.csv").write_text("mine")
    assert "holds other files" in cli(*command("0")).err
    assert Path("out/results.csv").read_text() == "mine"
    Path("out/sweep.json").write_text('{"format_version": 2}')
    with pytest.raises(netsim.InputError, match="newer"):
        open_sweep("out")


def test_ten_kills_lose_nothing_finished(cli, calls):
    powers, rng = ",".join(map(str, range(30))), random.Random(0)
    arguments = command(powers, f"{STEADY},pause_s=0.02")
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["netsim.cli.studies"])  # imported once for all ten
    kept = {}
    for _ in range(10):
        process = processes.Process(target=main, args=(arguments,))
        process.start()
        begun, wanted = [], rng.randrange(3)
        while len(begun) < wanted and process.is_alive():
            time.sleep(0.005)
            begun += calls()
        time.sleep(rng.uniform(0, 0.1))
        process.kill()
        process.join()
        assert process.exitcode == -9
        time.sleep(0.1)
        redone = {float(power) for power, *_ in begun + calls()}
        for path, (stamp, power) in kept.items():
            assert os.stat(path).st_mtime_ns == stamp and power not in redone
        for record in Path("out/cells").glob("[!.]*.json"):
            trace = Path("out", *json.loads(record.read_text())["files"])
            with netsim.open_trace(trace) as opened:
                kept[trace] = trace.stat().st_mtime_ns, opened.scenario.stations["bs"].max_power_dbm
    assert 0 < len(kept) < 30
    assert f"{30 - len(kept)} cells to do, {len(kept)} already done" in cli(*arguments).err
    assert not list(Path("out").rglob("*.part.*"))
    for power, rate_bps in open_sweep("out").frame[[POWER, "sum_rate_bps"]].to_numpy():
        with own_neighbours():
            assert (
                rate_bps
                == netsim.run("world.yaml", STEADY, overrides={POWER: power}, record="none").summary["sum_rate_bps"]
            )


@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("users.su.movement.heights", [True, False]),
        ("name", ["007", "1.50"]),
        (POWER, np.arange(2)),
    ],
)
def test_each_point_is_found_by_the_value_that_was_given(key, values):
    Path("walk.csv").write_text("time,x,y,z\n0,50,50,2\n9,60,60,3\n")
    walking = {"users.su.count": None, "users.su.area_m": None, "users.su.movement": {"path": "walk.csv"}}
    done = sweep("world.yaml", ["random"], "out", vary={key: values}, overrides=walking, episodes=1, record="none")
    assert [list(done.at({key: value}).frame.index) for value in values] == [[0], [1]]


def test_a_cell_that_fails_under_force_is_retried_and_not_taken_from_the_earlier_run(calls, monkeypatch):
    def again(**how):
        return sweep("world.yaml", [STEADY], "out", episodes=1, **how)

    again()
    with monkeypatch.context() as patch:
        patch.setenv("CALLS", "absent/calls.log")
        assert again(force=True).failures
    calls()
    assert not again().failures and len(calls()) == 1


def test_a_table_too_wide_for_the_terminal_loses_no_digit_or_name(cli, monkeypatch):
    arguments = ["sweep", "irs-uav", "-c", "greedy", "-c", "random", "--episodes", "2", "-o", "wide"]
    arguments += ["--vary", "csi.loss=0,0.5", "--vary", "stations.sbs.max_power_dbm=10,20"]
    arguments += [part for key, value in SMALL.items() for part in ("--set", f"{key}={value}")]
    roomy = cli(*arguments).out
    monkeypatch.setenv("COLUMNS", "40")
    assert "±" in roomy
    assert cli(*arguments).out.split() == roomy.split()
    monkeypatch.setenv("COLUMNS", "60")
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    in_parts = Text.from_ansi(cli(*arguments).out).plain
    assert max(map(len, in_parts.splitlines())) <= 60 < max(map(len, roomy.splitlines()))
    assert {word for word in roomy.split() if "─" not in word} <= set(in_parts.split())


def test_differences_are_of_each_controller_less_the_first(cli):
    shown = cli(*command("30", STEADY, f"{STEADY},power_w=0.01")).out.split("Paired differences from")[1]
    rows = [line.split() for line in shown.splitlines() if "power_w=0.01" in line]
    first, second = (open_sweep("out").estimate(name)[0] for name in (STEADY, f"{STEADY},power_w=0.01"))
    assert float(rows[0][2]) == pytest.approx(100 * (second / first - 1), rel=1e-3)
    assert float(rows[1][3]) == pytest.approx((second - first) / 1e6, rel=1e-3)


def test_a_controller_s_note_reaches_the_user_once(cli):
    vary = ["--vary", "link.max_sinr_db=10,20", "--set", "time.duration_s=0.002"]
    outcome = cli("sweep", "mu-miso", "-c", "wmmse", *vary, "--episodes", 1, "--record", "none", "-o", "out")
    assert outcome.status == 0 and outcome.err.count("not for the cap") == 1

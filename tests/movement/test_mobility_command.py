import json

import pytest
from typer import Typer
from typer.testing import CliRunner

from netsim.cli.mobility import mobility
from netsim.errors import InputError

ODD_NAME = r"[/bold]$\oops$"


@pytest.fixture
def run(tmp_path):
    path = tmp_path / "walk.csv"
    path.write_text(f"clock,id,x,y\n10,a,0,0\n20,a,30,40\n15,{ODD_NAME},1,1\n16,{ODD_NAME},1,2\n")
    app = Typer()
    app.command()(mobility)

    def run(*options):
        arguments = [str(path), "--column", "time=clock", *map(str, options)]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    return run


def test_at_is_on_the_files_clock_and_lists_those_present(run):
    assert json.loads(run("--at", 12, "--json")) == {"a": [6, 8, 0]}
    assert json.loads(run("--at", 15, "--json", "--node", "a", "--origin-m", "5,5")) == {"a": [10, 15, 0]}
    assert json.loads(run("--at", 99, "--json")) == {}


def test_summary_covers_the_window(run):
    summary = json.loads(run("--json", "--start-s", 12, "--end-s", 14))
    assert summary["nodes"] == {"a": {"first_s": 12, "last_s": 14, "distance_m": 10, "top_speed_mps": 5}}
    assert (summary["min_m"], summary["max_m"]) == ([6, 8, 0], [12, 16, 0])


def test_names_stay_text_and_a_plot_is_not_overwritten(run, tmp_path):
    plot = tmp_path / "maps" / "walk.svg"
    assert ODD_NAME in run("--plot", plot)
    assert ODD_NAME in plot.read_text()
    with pytest.raises(InputError, match="force"):
        run("--plot", plot)
    run("--plot", plot, "--force", "--node", "a")
    assert ODD_NAME not in plot.read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--column", "x"], "ROLE=NAME"),
        (["--column", "Time=x"], "--column Time is given twice"),
        (["--time-scale", 0], "time_scale"),
        (["--origin-m", "1"], "origin_m"),
        (["--at", "nan"], "finite"),
    ],
)
def test_bad_options(run, options, message):
    with pytest.raises(InputError, match=message):
        run(*options)

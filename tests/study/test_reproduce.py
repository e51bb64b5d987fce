from pathlib import Path

import pytest

from netsim.cli.reproduce import shipped_studies
from netsim.study import load_study, open_sweep
from netsim.study.plan import Plan


class InThisProcess:
    def call(self, function, *arguments):
        return function(*arguments)


def test_shipped_studies_load_and_name_the_papers_figures():
    drawn = set()
    for path in (path for parts in shipped_studies().values() for path in parts.values()):
        study = load_study(path)
        assert Plan(study.shortened(), InThisProcess(), afresh=False).rows
        drawn |= {Path(name).stem for name in study.figures}
    assert {f"crn-fig{number}" for number in range(7, 14)} | {"crn-table2", "irs-delay"} <= drawn
    assert {f"irs-{reading}-fig{number}" for reading in ("mounted", "relay") for number in (2, 3)} <= drawn


def test_a_quick_part_draws_says_so_and_resumes(cli):
    outcome = cli("reproduce", "crn", "--quick", "--only", "walks")
    assert outcome.status == 0 and "undertrained" in outcome.out
    assert Path("reproductions/crn-quick/crn-fig11.png").read_bytes().startswith(b"\x89PNG")
    assert list(open_sweep("reproductions/crn-quick/walks").frame["duration_s"]) == [1000]
    assert "0 cells to do" in cli("reproduce", "crn", "--quick", "--only", "walks").err


@pytest.mark.parametrize(
    ("arguments", "message"), [(["irs"], "the papers are crn and irs-uav"), (["crn", "--only", "x"], "its parts are")]
)
def test_unknown_names_list_the_choices(cli, arguments, message):
    outcome = cli("reproduce", *arguments)
    assert outcome.status == 2 and message in outcome.err

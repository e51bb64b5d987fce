"""The README and the docs are true: their commands and code run, and their links lead somewhere."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
from support import EXAMPLES, ROOT

import netsim

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_commands_and_code_run(page, cli):
    """A block whose first line is `# NAME.yaml` or `# NAME.py` is saved as that file."""
    shutil.copytree(EXAMPLES, "examples")
    names = {"__name__": "__main__"}
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S):
        if saved := re.match(r"# ([\w-]+\.(yaml|py|csv))\n", block):
            Path(saved[1]).write_text(block, encoding="utf-8")
        elif language == "python":
            exec(compile(block, f"<{page.name}>", "exec"), names)
        elif language == "console":
            for line in re.findall(r"^\$ (.*)", block.replace("\\\n", " "), re.M):
                program, *arguments = shlex.split(line, comments=True)
                assert program == "netsim", line
                outcome = cli(*arguments)
                assert outcome.status == 0, f"{line}\n{outcome.err}"


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    assert all(f"docs/{page.name}" in PAGES[0].read_text(encoding="utf-8") for page in PAGES[1:])


def test_the_scenario_reference_is_up_to_date():
    script = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))
    assert script["page"]() == script["PAGE"].read_text(encoding="utf-8")


def test_every_dataset_is_documented():
    text = (ROOT / "docs" / "traces.md").read_text(encoding="utf-8")
    with netsim.open_trace(netsim.run("urban", record="channels").trace) as trace:
        names = list(trace.datasets)
    assert [name for name in names if f"`{name}`" not in text and not name.startswith("summary/")] == []


def test_the_validation_page_names_real_tests():
    tests = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    named = re.findall(r"`(test_\w+)`", (ROOT / "docs" / "validation.md").read_text(encoding="utf-8"))
    assert named
    assert [name for name in named if f"def {name}(" not in tests] == []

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
OTHER_PAGES = [ROOT / "CHANGELOG.md", EXAMPLES / "README.md"]
NUMBER = r"\d[\d,]*\.?\d*"
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def words_and_numbers(line):
    numbers = [float(number.replace(",", "")) for number in re.findall(NUMBER, line)]
    return re.sub(NUMBER, "N", line).split(), numbers


def assert_shown(shown, printed):
    """Each line was printed, with its numbers within 3%. A line may end early, in "...", and rules are not compared."""
    lines = [words_and_numbers(line) for line in printed.splitlines()]
    for line in filter(re.compile(r"\w").search, shown.splitlines()):
        words, numbers = words_and_numbers(line.removesuffix("..."))
        near = pytest.approx(numbers, rel=0.03)
        assert any(w[: len(words)] == words and n[: len(numbers)] == near for w, n in lines), f"{line}\n{printed}"


@each_page
def test_commands_and_code_run(page, cli, monkeypatch):
    """A block whose first line is `# NAME.yaml` or `# NAME.py` is saved as that file. Output is as shown."""
    monkeypatch.setenv("COLUMNS", "100")
    shutil.copytree(EXAMPLES, "examples")
    names = {"__name__": "__main__"}
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S):
        if saved := re.match(r"# ([\w-]+\.(yaml|py|csv))\n", block):
            Path(saved[1]).write_text(block, encoding="utf-8")
        elif language == "python":
            exec(compile(block, f"<{page.name}>", "exec"), names)
        elif language == "console":
            for line, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.replace("\\\n", " "), re.M):
                program, *arguments = shlex.split(line, comments=True)
                assert program == "netsim", line
                outcome = cli(*arguments)
                assert outcome.status == 0, f"{line}\n{outcome.err}"
                assert_shown(shown, outcome.out)


@pytest.mark.parametrize("page", PAGES + OTHER_PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    assert all(f"docs/{page.name}" in PAGES[0].read_text(encoding="utf-8") for page in PAGES[1:])


def test_the_api_reference_lists_every_public_name():
    text = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in netsim.__all__ if f"\n- `netsim.{name}`" not in text] == []


def test_every_example_is_listed():
    text = (EXAMPLES / "README.md").read_text(encoding="utf-8")
    paths = [path.relative_to(EXAMPLES) for pattern in ("*.py", "*.yaml") for path in EXAMPLES.rglob(pattern)]
    assert [path for path in paths if f"]({path.as_posix()})" not in text] == []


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

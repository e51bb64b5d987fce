"""Sphinx's settings for `make docs`.

The pages are plain Markdown, written to be read in the repository, so the site's source is the repository's root and
their links hold in both. What only the site needs is added to a page as Sphinx reads it.
"""

import re
import shutil
from pathlib import Path

from pygments.lexers.special import TextLexer
from sphinx.application import Sphinx
from sphinx.util import logging

project = html_title = "netsim"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx_copybutton"]
root_doc = "README"
source_suffix = {".md": "markdown", ".py": "markdown", ".yaml": "markdown"}  # each example is a page
include_patterns = ["*.md", "docs/*.md", "examples/**", "traces/README.md"]
exclude_patterns = [".*", "build"]
myst_heading_anchors = 4
myst_enable_extensions = ["colon_fence"]
smartquotes = False  # it would turn the dashes of an option into one

default_role = "literal"  # docstrings quote code as Markdown does
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
autodoc_typehints = "none"  # the aliases expand into long unions
autodoc_mock_imports = ["stable_baselines3", "pettingzoo"]
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_static_path = ["site.css"]
html_css_files = ["site.css"]
html_copy_source = html_show_copyright = False
html_show_search_summary = False  # a site that is opened from a disk cannot fetch them
copybutton_prompt_text = "$ "
copybutton_line_continuation_character = "\\"

ORPHAN = "---\norphan: true\n---\n"
HANDED_OUT = {"Message", "Movement", "Network", "Observation", "Reports", "Result", "Rollout", "Scenario", "Setup"}
API_ENTRY = re.compile(r"^- `(netsim[\w.]+)`(.*(?:\n  .*)*)", re.M)


def with_navigation(readme: str) -> str:
    """The README's groups of pages are the site's navigation."""
    for group in readme.partition("\n## Manual\n")[2].split("\n### ")[1:]:
        pages = "\n".join(re.findall(r"\]\(([^)#]+)\.md\)", group))
        readme += f"\n:::{{toctree}}\n:hidden:\n:caption: {group.splitlines()[0]}\n\n{pages}\n:::\n"
    return readme


def from_docstrings(entry: re.Match[str]) -> str:
    """A class whose entry is its name alone shows all members that have a docstring. Others show those listed."""
    name, members = entry[1], ", ".join(re.findall(r"`(\w+)`", entry[2]))
    if name.rpartition(".")[2].islower():
        return f"```{{eval-rst}}\n.. autofunction:: {name}\n```"
    options = "" if entry[2] else ":members:"
    if members:
        options = f":members: {members}\n   :undoc-members:"  # so that a missing docstring is reported
    return f"```{{eval-rst}}\n.. autoclass:: {name}\n   {options}\n```"


def prepare_page(app: Sphinx, page: str, source: list[str]) -> None:
    path = Path(app.env.doc2path(page, base=False))
    if page == root_doc:
        source[0] = with_navigation(source[0])
    elif page == "docs/api":
        source[0] = API_ENTRY.sub(from_docstrings, source[0])
    elif page == "traces/README":
        source[0] = ORPHAN + source[0]
    elif path.suffix != ".md":
        source[0] = f"{ORPHAN}# {path.as_posix()}\n\n````{path.suffix[1:]}\n{source[0]}````\n"


def require_docstring(app: Sphinx, what: str, name: str, thing: object, options: object, lines: list[str]) -> None:
    if not any(lines):
        logging.getLogger(__name__).warning(f"{name} is in the API reference, and has no docstring")


def hide_constructor(app: Sphinx, what: str, name: str, thing: object, *_: object) -> tuple[str, None] | None:
    """Users are handed these, and never make one."""
    return ("", None) if name.rpartition(".")[2] in HANDED_OUT else None


def write_index(app: Sphinx, error: Exception | None) -> None:
    if error is None and app.builder.format == "html":
        shutil.copyfile(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def setup(app: Sphinx) -> None:
    app.add_lexer("csv", TextLexer)
    app.connect("source-read", prepare_page)
    app.connect("autodoc-process-docstring", require_docstring)
    app.connect("autodoc-process-signature", hide_constructor)
    app.connect("build-finished", write_index)

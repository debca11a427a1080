"""Links and paths lead somewhere, in the manual and in whatever refers to it."""

import re
import tomllib

import pytest

from tests.docs.harness.blocks import PAGES, ROOT

FOLDERS = ("relay_actors", "pytest_relay_actors", "workers", "scripts", "schemas", "benchmarks", "tests")
SUFFIXES = {"", ".py", ".lua", ".js", ".md", ".sh", ".toml", ".txt", ".yml"}
FILES = [
    path
    for path in [*ROOT.iterdir(), *(path for folder in FOLDERS for path in (ROOT / folder).rglob("*"))]
    if path.suffix in SUFFIXES and path.is_file() and "node_modules" not in path.parts and path.name[0] != "."
]
MARKDOWN = sorted({*PAGES, *(path for path in FILES if path.suffix == ".md")})


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"(?s)```.*?```", "", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_nowhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return not target.exists() or (anchor and anchor not in anchors_of(target))


@pytest.mark.parametrize("page", MARKDOWN, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files_and_headings_that_exist(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    assert [link for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose) if leads_nowhere(link, page)] == []


def test_the_pages_that_source_and_messages_name_exist():
    page = re.compile(r"(?<![\w/.])docs/[\w/-]+\.md(?:#[\w-]+)?")
    named = [(path.name, link) for path in FILES for link in page.findall(path.read_text(errors="replace"))]
    assert len(named) > 20
    assert [(name, link) for name, link in named if leads_nowhere(link, ROOT / "README.md")] == []


def test_the_architecture_page_names_files_that_exist():
    paths = re.findall(r"`([\w.]+/[\w./-]*)`", (ROOT / "docs/contributing/architecture.md").read_text())
    assert paths
    assert [path for path in paths if not ((ROOT / path).exists() or (ROOT / "relay_actors" / path).exists())] == []


def test_the_readme_names_every_extra():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    sentence = re.search(r"The extras, .*?\n\n", (ROOT / "README.md").read_text(), re.DOTALL)[0]
    assert set(re.findall(r"`([\w-]+)`", sentence)) == set(extras)


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    unlisted = [page for page in PAGES[1:] if f"({page.relative_to(index.parent)})" not in index.read_text()]
    assert unlisted == [index]

"""The manual's links lead somewhere."""

import re
import tomllib

import pytest

from tests.docs.harness.blocks import PAGES, ROOT


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings_that_exist(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert broken == []


def test_the_architecture_page_names_files_that_exist():
    paths = re.findall(r"`([\w.]+/[\w./-]*)`", (ROOT / "docs/contributing/architecture.md").read_text())
    assert paths
    assert [path for path in paths if not ((ROOT / path).exists() or (ROOT / "relay_actors" / path).exists())] == []


def test_the_readme_names_every_extra():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    sentence = re.search(r"The extras, .*?\n\n", (ROOT / "README.md").read_text(), re.DOTALL)[0]
    assert set(re.findall(r"`([\w-]+)`", sentence)) == set(extras)


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if str(page.relative_to(ROOT)) not in readme] == []

"""The API reference is whole and current."""

import pytest

from tests.docs.harness.blocks import ROOT
from tests.docs.reference import Reference

REFERENCE = ROOT / "docs/reference"


@pytest.fixture(scope="module")
def reference():
    return Reference()


def test_every_public_name_and_method_has_a_docstring(reference):
    assert reference.undocumented() == []


def test_the_pages_are_what_the_source_gives(reference):
    stale = [name for name, text in reference.pages().items() if (REFERENCE / name).read_text() != text]
    assert stale == [], "run python scripts/api-reference"

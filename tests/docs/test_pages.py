"""Every page does what it says, when its blocks are run in order."""

import pytest

from tests.docs.harness.blocks import PAGES, blocks_of
from tests.docs.harness.reading import PATIENCE, companion_path, read


def has_something_to_run(page):
    return companion_path(page).exists() or {block.kind for block in blocks_of(page)} - {"skipped", "excerpt", "data"}


@pytest.mark.timeout(2 * PATIENCE)
@pytest.mark.parametrize("page", list(filter(has_something_to_run, PAGES)), ids=lambda page: page.name)
def test_the_page_runs(page, tmp_path):
    read(page, tmp_path)

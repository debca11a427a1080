"""What can be known of a block without running it."""

import ast
from importlib import import_module

import pytest

from relay_actors import Relay
from tests.docs.harness.blocks import DATA, PAGES, ROOT, SHELLS, blocks_of
from tests.docs.harness.commands import check_commands
from tests.docs.harness.data import check_data
from tests.docs.harness.reading import companion_path

BLOCKS = [block for page in PAGES for block in blocks_of(page)]


def each(condition):
    return pytest.mark.parametrize("block", list(filter(condition, BLOCKS)), ids=str)


def unindented(code):
    return "\n".join(line.strip() for line in code.strip().splitlines())


def check_imports(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("relay_actors"):
            assert {alias.name for alias in node.names} <= set(import_module(node.module).__all__)


@each(lambda block: block.language in DATA)
def test_data_parses_and_fits_its_schema(block):
    check_data(block)


@each(lambda block: block.kind == "excerpt")
def test_an_excerpt_is_in_the_file_that_it_names(block):
    source = unindented((ROOT / block.file).read_text())
    for part in unindented(block.text.partition("\n")[2]).split("\n...\n"):
        assert part in source


@each(lambda block: block.kind == "file")
def test_a_saved_file_is_used(block):
    uses = [later.text for later in blocks_of(block.page) if later.line > block.line and later.kind != "skipped"]
    companion = companion_path(block.page)
    uses = [use.removeprefix(f"# {block.file}") for use in uses] + [companion.read_text() if companion.exists() else ""]
    name = block.file.rpartition("/")[2].partition(".")[0]
    assert any(("pytest" if name.startswith(("test_", "conftest")) else name) in use for use in uses)


@each(lambda block: block.kind == "skipped")
def test_a_block_that_cannot_run_says_why_and_names_only_what_exists(block):
    assert block.marks["skip"], "give the reason"
    if block.language in SHELLS:
        for command, _ in block.commands():
            check_commands(command)
    elif block.language == "python":
        check_imports(block.text)
    elif block.text.startswith("redis"):
        Relay(block.text.strip())  # parses the URL, and connects to nothing

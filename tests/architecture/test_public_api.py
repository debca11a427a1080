"""Nothing public disappears, and nothing becomes public unnoticed."""

import ast
import textwrap

import click
import pytest
from fastapi import FastAPI

from tests.architecture.api import outside, snapshot
from tests.architecture.api.current import ROOT, current_api
from tests.architecture.api.python import python_api


@pytest.fixture(scope="module")
def api():
    return current_api()


def test_the_code_keeps_every_promise_of_the_snapshot_and_makes_no_other(api):
    promised = snapshot.read(snapshot.FILE)

    assert snapshot.breaks(promised, api) == []
    assert snapshot.additions(promised, api) == [], "to promise these for good, run scripts/api-snapshot"


def test_a_type_that_reaches_users_is_exported(api):
    """The snapshot lists any other under its bare name."""
    bare = {name for name in api if name.isidentifier() and name[0].isupper()}

    assert bare == {"Named", "Program", "Steps"}  # a protocol, a base class, and what `ctx.options` chains through


def test_the_example_apps_import_only_public_names(api):
    imported = {
        f"{node.module}.{each.name}"
        for file in (ROOT / "workers").rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("relay_actors")
        for each in node.names
    }

    assert "relay_actors.App" in imported
    assert imported - api.keys() == set()


LIBRARY = """
    from typing import Literal, TypedDict, Unpack
    from msgspec import Struct

    __all__ = ["Client", "Error", "Refused", "Budget"]

    class Error(Exception): ...
    class Refused(Error):
        code = "refused"
    class Budget(Struct):
        tokens: int = 0
    class Status(Struct, kw_only=True):
        state: Literal["idle", "running"]
    class Options(TypedDict, total=False):
        deadline: float

    class Client:
        def __init__(self, url=None):
            self.namespace, self._secret = url, url
        async def call(self, action, input=None, *, timeout=None) -> Status: ...
        def spawn(self, **options: Unpack[Options]): ...
"""


@pytest.fixture
def library(tmp_path):
    def api_of(before="", after=""):
        assert before in LIBRARY
        (tmp_path / "lib.py").write_text(textwrap.dedent(LIBRARY.replace(before, after)))
        return python_api("lib", tmp_path)

    return api_of


@pytest.mark.parametrize(
    ("before", "after", "reported"),
    [
        (', "Budget"]', "]", "lib.Budget is gone"),
        ("def spawn", "def start", "lib.Client.spawn is gone"),
        ("self.namespace", "self._namespace", "lib.Client.namespace is gone"),
        (", *, timeout=None", "", "lib.Client.call(timeout) is gone"),
        ("deadline: float", "other: float", "lib.Client.spawn(deadline) is gone"),
        ("timeout=None", "timeout", "lib.Client.call(timeout) no longer promises optional"),
        ("url=None", "url", "lib.Client(url) no longer promises optional"),
        ("tokens: int = 0", "tokens: int", "lib.Budget(tokens) no longer promises optional"),
        (", total=False", "", "lib.Client.spawn(deadline) no longer promises optional"),
        ("timeout=None", "timeout=None, key", "lib.Client.call(key) is new and required"),
        ("input=None, *,", "*, input=None,", "lib.Client.call(input) no longer promises position:1"),
        ("action, input", "action, /, input", "lib.Client.call(action) no longer promises keyword"),
        ("async def call", "def call", "lib.Client.call no longer promises async"),
        ("Refused(Error)", "Refused(Exception)", "lib.Refused no longer promises is:Error"),
        ('"refused"', '"denied"', "lib.Refused.code no longer promises 'refused'"),
        ("state:", "phase:", "Status.state is gone"),
        ('"idle", ', "", "Status.state no longer promises 'idle'"),
    ],
)
def test_a_change_that_breaks_users_is_reported(library, before, after, reported):
    assert reported in snapshot.breaks(library(), library(before, after))


def test_a_private_change_is_nothing_and_a_new_option_is_an_addition(library):
    old, new = library(), library("timeout=None", "timeout=None, key=None")

    assert library("_secret", "_hidden") == old
    assert (snapshot.breaks(old, new), snapshot.additions(old, new)) == ([], ["lib.Client.call(key)"])


def test_a_flag_or_a_query_that_goes_or_becomes_required_is_reported():
    def interface(flag, **option):
        web = FastAPI()
        web.get("/agents")((lambda limit: None) if option else (lambda limit=1: None))
        command = click.Command("ps", params=[click.Option([flag]), click.Option(["--kind"], **option)])
        return outside.commands(click.Group(commands=[command])) | outside.routes(web.openapi())

    assert snapshot.breaks(interface("--json"), interface("--jsonl", required=True)) == [
        "GET /agents(query limit) no longer promises optional",
        "relay-actors ps(--json) is gone",
        "relay-actors ps(--kind) no longer promises optional",
    ]


def test_the_snapshot_takes_an_addition_but_a_removal_only_by_force(library, tmp_path):
    file, smaller, larger = tmp_path / "api.txt", library(", *, timeout=None", ""), library()
    snapshot.update(file, smaller)

    assert snapshot.update(file, larger) == []
    assert snapshot.update(file, smaller) == ["lib.Client.call(timeout) is gone"]
    assert snapshot.read(file) == larger
    snapshot.update(file, smaller, force=True)
    assert snapshot.read(file) == smaller

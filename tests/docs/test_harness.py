"""A page that is wrong fails."""

import runpy
import sys
from unittest.mock import patch

import pytest

from tests.docs.harness.addresses import Addresses
from tests.docs.harness.blocks import ROOT, blocks_of
from tests.docs.harness.commands import check_commands
from tests.docs.harness.data import check_data
from tests.docs.harness.reading import read


@pytest.fixture
def write(tmp_path):
    def write(text):
        (tmp_path / "sample.md").write_text(text)
        return tmp_path / "sample.md"

    return write


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```python\nimport asyncio\nawait asyncio.sleep(0)\n1 / 0\n```", "ZeroDivisionError"),
        ("```python\nprint(1 + 1)  # 3\n```", "but the output was"),
        ("```python\nprint(1 + 1)\n```\n```text\n3\n```", "but the output was"),
        ("```python\ndef unused(): ...\n```", "never called"),
        ("```sh\nfalse\ntrue\n```", "exit code 1"),
        ("```sh\nfalse | cat\n```", "exit code 1"),
        ("```sh\npip install .\n```", "may not run pip"),
        ("```console\n$ echo one\ntwo\n```", "but the output was"),
        ("<!-- test background until: ready -->\n```sh\necho broken\n```", "ended before"),
        ("```ruby\nputs 1\n```", "nothing runs"),
    ],
)
def test_a_page_that_does_not_do_what_it_says_fails(write, tmp_path, text, complaint):
    with pytest.raises(AssertionError, match=complaint):
        read(write(text), tmp_path)


@pytest.mark.parametrize(
    "command",
    [
        "relay-actors work app",
        "cat rows | relay-actors worker app --no-such-flag",
        "pip install '.[no_such_extra]'",
        "scripts/no-such-script",
        "scripts/model-trial --no-such-flag",
        "docker compose logs no-such-service",
        "echo 'unclosed",
    ],
)
def test_a_command_that_is_not_run_must_still_exist(command):
    with pytest.raises(AssertionError):
        check_commands(command)


def test_json_that_breaks_its_schema_fails(write):
    (block,) = blocks_of(write('```json\n{"schemaVersion": "1.0.0", "type": "aproval"}\n```'))
    with pytest.raises(Exception, match="aproval"):
        check_data(block)


def test_a_misspelt_or_stray_mark_fails(write):
    for text in ("<!-- test skipp: why -->\n```sh\n```", "<!-- test skip: why -->\n\nProse\n"):
        with pytest.raises(AssertionError, match="mark"):
            blocks_of(write(text))


def test_addresses_become_the_tests_own_or_are_refused():
    addresses = Addresses("redis://127.0.0.1:40000")

    assert addresses.rewrite("redis://cache:6379 localhost:8000") == (
        f"redis://127.0.0.1:40000 localhost:{addresses.ports[8000]}"
    )
    with pytest.raises(AssertionError, match="not the test's"):
        addresses.rewrite("curl http://elsewhere/")


def test_the_guard_admits_only_free_ports_on_loopback():
    with patch.object(sys, "addaudithook") as add, patch("gc.set_threshold"):
        runpy.run_path(ROOT / "tests/docs/harness/site/sitecustomize.py")
    (guard,) = add.call_args.args  # It is called by hand, so no socket is involved.

    guard("socket.connect", (None, ("127.0.0.1", 40000)))
    for event, arguments in [("socket.connect", (None, ("127.0.0.1", 80))), ("socket.getaddrinfo", ("a.test", 40000))]:
        with pytest.raises(PermissionError):
            guard(event, arguments)

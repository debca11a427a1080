"""The installed plugin, in projects of their own."""

import os
import subprocess
import sys

import pytest

USER = """
import threading
import pytest
from relay_actors import App

app = App()
ping = app.register_action("ping", lambda ctx: "pong")
beds = []

@pytest.fixture(params=["asyncio"])
def anyio_backend(request):
    return request.param

@{fixture}
async def bed(relay_testbed):
    beds.append(await relay_testbed(app))
    return beds[-1]

@pytest.fixture
def faulty(bed):
    pytest.skip()

@pytest.mark.{mark}
class TestIt:
    async def test_through_a_fixture(self, bed):
        assert await bed.skip_until((await bed.relay.invoke(ping, delay=3600)).result()) == "pong"

    @pytest.mark.xfail(strict=True, raises=ZeroDivisionError)
    async def test_failing(self, relay_testbed):
        beds.append(await relay_testbed(app))
        1 / 0

    async def test_that_never_runs(self, faulty): ...

def test_all_were_closed():
    assert len(beds) == 3
    assert not [each for each in threading.enumerate() if "lease" in each.name]
    for bed in beds:
        with pytest.raises(RuntimeError, match="not open"):
            bed.relay
"""


def run_pytest(folder, source, *plugins):
    (folder / "test_user.py").write_text(source)
    loaded = [word for plugin in ("relay_actors", *plugins) for word in ("-p", plugin)]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-q", "-W", "error", *loaded]
    ended = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=100)
    return ended.stdout + ended.stderr


@pytest.mark.parametrize(("plugin", "fixture"), [("asyncio", "pytest_asyncio.fixture"), ("anyio", "pytest.fixture")])
def test_it_works_and_cleans_up_under_either_async_plugin(tmp_path, plugin, fixture):
    source = "import pytest_asyncio\n" + USER.format(mark=plugin, fixture=fixture)

    if plugin == "asyncio":
        (tmp_path / "pytest.ini").write_text("[pytest]\nasyncio_default_fixture_loop_scope = function")

    output = run_pytest(tmp_path, source, plugin)

    assert "2 passed, 1 skipped, 1 xfailed in" in output, output


def test_a_project_that_does_not_use_it_imports_nothing_more(tmp_path):
    source = """
import sys

def test_modules():
    assert "pytest_relay_actors" in sys.modules
    assert not {"relay_actors", "redis", "pydantic"} & sys.modules.keys()
"""
    assert "1 passed" in run_pytest(tmp_path, source)

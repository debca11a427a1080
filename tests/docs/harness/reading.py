"""Reads one page in a process of its own, with a Redis of its own and none of the user's keys."""

import asyncio
import os
import socket
import sys
import traceback
from importlib import import_module
from pathlib import Path

from tests.support.servers import RedisServer

from .blocks import ROOT
from .launching import SITE, run_in_session
from .page import Page
from .shell import install

PATIENCE = 240
NEVER_RUN = ("claude", "codex", "docker", "pip", "npm")
PROVIDERS = ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "OTEL_EXPORTER_OTLP_ENDPOINT", "http_proxy", "https_proxy")


def companion_path(page):
    return ROOT / "tests/docs/pages" / f"{page.stem.lower().replace('-', '_')}.py"


def companion_of(page):
    path = companion_path(page)
    return import_module(f"tests.docs.pages.{path.stem}") if path.exists() else None


def read(page, scratch):
    """Raises AssertionError, with all that the process wrote, unless the page does what it says."""
    companion = companion_of(page)
    python = Path(getattr(companion, "interpreter", lambda: sys.executable)())
    variables = getattr(companion, "variables", dict)()
    folder, log = scratch / "folder", scratch / "log"
    folder.mkdir()
    (folder / "workers").symlink_to(ROOT / "workers")
    with RedisServer(scratch / "redis") as server, socket.socket() as dead_end:
        dead_end.bind(("127.0.0.1", 0))  # held and never listened on, so it refuses every connection
        environment = _environment(python, scratch, server.url, f"http://127.0.0.1:{dead_end.getsockname()[1]}")
        arguments = (str(page), str(scratch))
        run_in_session(
            python, main, arguments, folder=folder, environment=environment | variables, log=log, timeout=PATIENCE
        )
    if not (scratch / "passed").exists():
        raise AssertionError(f"{page.name} failed; its commands' output is in {scratch}\n{log.read_text()}")


def _environment(python, scratch, url, dead_end):
    shims = scratch / "bin"
    shims.mkdir()
    programs = {name: f"echo 'a page may not run {name}: mark the block' >&2; exit 1" for name in NEVER_RUN}
    programs["relay-actors"] = f"exec '{python}' -m relay_actors \"$@\""
    for name, script in programs.items():
        install(shims, name, script)
    return dict.fromkeys(PROVIDERS, dead_end) | {
        "PATH": os.pathsep.join([str(shims), str(python.parent), os.environ["PATH"]]),
        "PYTHONPATH": os.pathsep.join([str(SITE), str(ROOT)]),
        "PYTHONUNBUFFERED": "1",
        "PYTEST_ADDOPTS": "-p no:schemathesis -p no:hypothesispytest",  # slow to load, and a reader has neither
        "HOME": str(scratch),
        "LANG": "C.UTF-8",
        "COLUMNS": "120",
        "RELAY_URL": url,
        "OPENAI_API_KEY": "made-up",
        "ANTHROPIC_API_KEY": "made-up",
        "no_proxy": "localhost,127.0.0.1",
    }


async def _walk(path, scratch):
    page = Page(path, scratch)
    if walk := getattr(companion_of(path), "walk", None):
        await walk(page)
    await page.run_rest()
    page.assert_exercised()


def main(path, scratch):
    del sys.argv[1:]
    sys.path.insert(0, str(Path.cwd()))
    try:
        asyncio.Runner().run(_walk(Path(path), Path(scratch)))
        Path(scratch, "passed").touch()
    except BaseException:
        traceback.print_exc()
    sys.stderr.flush()
    os._exit(0)  # The test ends whatever the page left running.

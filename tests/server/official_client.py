"""The official `@ag-ui/client`, whose verifier checks every event. It is installed into .tools on first use."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

VERSION = "1.0.5"
TOOLS = Path(__file__).parents[2] / ".tools"


def _unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"AG-UI's own client cannot run: {reason}")


def installed():
    home = TOOLS / f"ag-ui-client-{VERSION}"
    if not (shutil.which("node") and (home.is_dir() or shutil.which("npm"))):
        _unavailable("node and npm are not on PATH")
    if not home.is_dir():
        TOOLS.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=TOOLS) as scratch:
            fresh = Path(scratch) / "client"
            fresh.mkdir()
            flags = ["--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund"]
            command = ["npm", "install", "--prefix", fresh, *flags, f"@ag-ui/client@{VERSION}"]
            if (npm := subprocess.run(command, capture_output=True, text=True)).returncode:
                _unavailable(f"npm failed: {npm.stderr[-500:]}")
            with suppress(OSError):  # Another process of the suite was first.
                fresh.rename(home)
    return home


@contextmanager
def official_client():
    command = ["node", Path(__file__).with_suffix(".mjs"), installed()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as node:

        def run(**request):
            print(json.dumps(request), file=node.stdin, flush=True)
            return json.loads(node.stdout.readline())

        try:
            yield run
        finally:
            node.kill()

"""Private servers, and an environment for each peer."""

import getpass
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from tests.support.servers import RedisServer, free_port

ROOT = Path(__file__).parent.parent
TOOLS = ROOT / ".tools"


@cache
def python_for(module, requires):
    """Peers pin conflicting releases of redis-py, so each has an environment of its own."""
    if not requires:
        return sys.executable
    home = TOOLS / "peers" / module
    python, stamp = home / "bin" / "python", home / "installed"
    if not stamp.exists() or stamp.read_text() != repr(requires):
        print(f"Installing {' '.join(requires)}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", home], check=True)
        install = ["install", "--quiet", "uvloop", "hiredis", *requires]
        subprocess.run([sys.executable, "-m", "pip", "--python", python, *install], check=True)
        stamp.write_text(repr(requires))
    return str(python)


def version_in(python, package):
    code = f"from importlib.metadata import version; print(version({package!r}))"
    return subprocess.check_output([python, "-c", code], text=True).strip()


@contextmanager
def private_redis():
    with tempfile.TemporaryDirectory() as directory, RedisServer(Path(directory)) as server:
        yield server


def program_of(package, name):
    """From conda-forge's package if that can be had, else from PATH."""
    home = TOOLS / package
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if conda and not home.exists():
        channel = ["--override-channels", "--channel", "conda-forge"]
        subprocess.run([conda, "create", "--yes", "--quiet", "--prefix", home, *channel, package], check=True)
    found = shutil.which(name, path=f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return Path(found or sys.exit(f"This benchmark needs {package}: put {name} or micromamba on PATH."))


@contextmanager
def private_postgres():
    """With fsync off, since Redis runs with no persistence. Gives its URL and its version."""
    programs, port = program_of("postgresql", "initdb").parent, free_port()
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    with tempfile.TemporaryDirectory() as directory:
        if user:
            shutil.chown(directory, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{directory}/data", *arguments]
            subprocess.run(command, check=True, user=user, cwd=directory, stdout=subprocess.DEVNULL)

        run("initdb", "--auth", "trust", "--username", getpass.getuser())
        options = f"-h 127.0.0.1 -p {port} -k {directory} -c fsync=off -c synchronous_commit=off"
        run("pg_ctl", "--wait", "--log", f"{directory}/log", "-o", options, "start")
        try:
            version = subprocess.check_output([programs / "postgres", "--version"], text=True).split()[2]
            yield f"postgresql://{getpass.getuser()}@127.0.0.1:{port}/postgres", version
        finally:
            run("pg_ctl", "--mode", "immediate", "stop")


def temporal_version():
    return subprocess.check_output([program_of("temporalio-cli", "temporal"), "--version"], text=True).strip()


@contextmanager
def private_temporal():
    """Its development server, in memory and with its rate limits lifted. Gives its address."""
    port = free_port()
    rates = ("frontend.rps", "frontend.namespaceRPS", "history.rps", "matching.rps", "history.persistenceMaxQPS")
    settings = [f"{name}=100000" for name in rates] + [
        "frontend.enableServerVersionCheck=false",  # It would call home.
        "system.enableEagerWorkflowStart=true",
        "system.enableActivityEagerExecution=true",
        "matching.numTaskqueueReadPartitions=1",
        "matching.numTaskqueueWritePartitions=1",
    ]
    command = [
        program_of("temporalio-cli", "temporal"),
        "server",
        "start-dev",
        "--headless",
        "--ip",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    command += ["--log-level", "never", *(word for each in settings for word in ("--dynamic-config-value", each))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            if not any(line.startswith(("Server:", "Temporal Server:")) for line in server.stdout):
                sys.exit("Temporal's development server did not start.")
            yield f"127.0.0.1:{port}"
        finally:
            server.kill()

"""Runs the services of docker-compose.yml as plain processes, with loopback ports in place of containers' own."""

import json
import os
import re
import shutil
import subprocess
from collections import defaultdict

import yaml

from tests.support.processes import ROOT
from tests.support.servers import free_port, wait_until


def services(**variables):
    """With `${NAME:-default}` and `${NAME:?message}` filled in."""

    def fill(found):
        name, operator, rest = found.groups()
        if operator == "?" and not variables.get(name):
            raise KeyError(name)
        return variables.get(name) or rest

    # Compose fills in values after it has parsed the file.
    parsed = json.dumps(yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"])
    return json.loads(re.sub(r"\$\{(\w+):([-?])(.*?)\}", fill, parsed))


def instructions(name):
    """The arguments of each such line of the Dockerfile."""
    return re.findall(rf"^{name} (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)


def extras_of(service):
    if "build" not in service:
        return []
    default = dict(each.split("=") for each in instructions("ARG"))
    return (default | (service["build"]["args"] if isinstance(service["build"], dict) else {}))["EXTRAS"].split(",")


class Container:
    """`programs` is the folder that stands for its image's, and `options` go to `subprocess`."""

    def __init__(self, service, folder, ports, programs, **options):
        self._service, self._log = service, folder / "log"
        self.ports = defaultdict(free_port, ports)
        if "build" in service:
            self._command = [
                *service.get("entrypoint", yaml.safe_load(*instructions("ENTRYPOINT"))),
                *service["command"],
            ]
            shutil.copytree(ROOT / "workers", folder / "workers", ignore=shutil.ignore_patterns("__pycache__"))
        else:
            self._command = [*service["command"], "--bind", "127.0.0.1", "--port", "6379"]
        variables = dict(each.split("=") for each in instructions("ENV")) | service.get("environment", {})
        environment = {name: self._local(value or "") for name, value in variables.items()}
        environment["PATH"] = f"{programs}{os.pathsep}{os.environ['PATH']}"
        self._options = {"cwd": folder, "env": environment, **options}
        self.start()

    def _local(self, text):
        text = re.sub(r"@(redis|archive):", "@127.0.0.1:", text.replace("0.0.0.0", "127.0.0.1"))
        return re.sub(r"\b(5432|6379|8000|9464)\b", lambda port: str(self.ports[port[0]]), text)

    def start(self):
        with self._log.open("ab") as log:
            command = [self._local(word) for word in self._command]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **self._options)

    @property
    def log(self):
        return self._log.read_text()

    def run(self, *command):
        """As `docker compose exec` would."""
        command = [self._local(word) for word in command]
        return subprocess.run(command, capture_output=True, text=True, timeout=60, **self._options)

    def is_healthy(self):
        form, *command = self._service["healthcheck"]["test"]
        return self.run(*{"CMD": [], "CMD-SHELL": ["sh", "-c"]}[form], *command).returncode == 0

    def wait_until_healthy(self, said=""):
        """`said` is what it logs when it is up, which spares the checks that would fail."""

        def healthy():
            assert self.process.poll() is None, self.log
            return said in self.log and self.is_healthy()

        wait_until(healthy, f"{self._command} to be healthy")

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()

"""The Dockerfile and docker-compose.yml, as far as they can be tested with no Docker engine."""

import json
import os
import secrets
import shutil
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest

from tests.deploy.stack import Container, extras_of, instructions, services
from tests.support.processes import ROOT
from tests.support.servers import free_port, wait_until

TOKEN = secrets.token_hex(24)
SECRETS = {"RELAY_TOKEN": TOKEN, "REDIS_PASSWORD": secrets.token_hex(24), "ARCHIVE_PASSWORD": secrets.token_hex(24)}


@pytest.fixture
def image():
    """The arguments of a `Container` for a service: the environment with its extras stands for its image."""
    arq = ROOT / ".venv-arq/bin"
    if not all([(arq / "arq").exists(), shutil.which("redis-server"), shutil.which("redis-cli")]):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Redis and .venv-arq, which scripts/test sets up")
    return lambda service, folder: {"programs": arq if "arq" in extras_of(service) else Path(sys.executable).parent}


@pytest.fixture
def up(tmp_path, image, postgres):
    """The tests' own PostgreSQL stands in for that service, whose image makes its database."""
    defined, ports = services(**SECRETS, RESCORE_CRON="*/2 * * * * *"), {"6379": free_port(), "5432": postgres.port}
    postgres.new_database(defined["archive"]["environment"]["POSTGRES_USER"])
    with ExitStack() as running:

        def up(name, copy=1):
            (folder := tmp_path / f"{name}-{copy}").mkdir()
            container = Container(defined[name], folder, ports, **image(defined[name], folder))
            running.callback(lambda: print(f"--- {folder.name}\n{container.log}"))
            running.callback(container.kill)
            return container

        yield up


def get(gateway, path, token=TOKEN):
    url = f"http://127.0.0.1:{gateway.ports['8000']}/api/{path}"
    with urlopen(Request(url, headers={"Authorization": f"Bearer {token}"}), timeout=60) as response:
        return json.load(response)


@pytest.mark.timeout(300)
def test_the_services_run_together_and_their_checks_tell_the_truth(up):
    redis = up("redis")
    redis.wait_until_healthy()
    info = redis.run("redis-cli", "-p", "6379", "info").stdout.split()
    assert {"maxmemory_policy:noeviction", "aof_enabled:1"} <= set(info)
    assert "NOAUTH" in redis.run("env", "-u", "REDISCLI_AUTH", "redis-cli", "-p", "6379", "ping").stdout
    workers, scheduler, gateway = [up("worker", 1), up("worker", 2)], up("scheduler"), up("gateway")
    for worker in workers:
        worker.wait_until_healthy("is running")
    scheduler.wait_until_healthy("Fired")
    gateway.wait_until_healthy("Serving on")

    # What the scheduler spawned is run by the workers, and seen through the gateway.
    name = wait_until(lambda: get(gateway, "agents?kind=scorer")["items"], "a tick")[0]["name"]
    assert name.startswith("rescore-acme@")
    assert "Acme" in json.dumps(result := get(gateway, f"agents/{name}/wait?until=final"))
    assert sum(worker["alive"] for worker in get(gateway, "overview")["workers"]) == 2
    assert get(gateway, "archive")["archive"]["problem"] is None
    with pytest.raises(HTTPError, match="401"):
        get(gateway, "overview", token="guess")

    assert scheduler.stop() == 0
    assert not scheduler.is_healthy()

    redis.kill()
    assert not redis.is_healthy()
    for service in (workers[0], gateway):
        wait_until(lambda service=service: not service.is_healthy(), "its check to fail without Redis")
    redis.start()
    for service in (redis, workers[0], gateway):
        service.wait_until_healthy()
    assert get(gateway, f"agents/{name}/wait?until=final") == result

    assert [service.stop() for service in (*workers, gateway, redis)] == [0, 0, 0, 0]


def test_only_the_gateway_is_published_and_only_on_loopback():
    defined = services(**SECRETS)
    assert {name: each["ports"] for name, each in defined.items() if "ports" in each} == {
        "gateway": ["127.0.0.1:8000:8000"]
    }
    assert not any("network_mode" in each for each in defined.values())


@pytest.mark.parametrize("name", SECRETS)
def test_no_secret_has_a_default(name):
    with pytest.raises(KeyError, match=name):
        services(**SECRETS | {name: ""})


def test_the_image_does_not_run_as_root():
    assert int(instructions("USER")[-1]) > 0


def test_the_images_ask_for_extras_that_exist():
    """pip only warns of one that does not."""
    known = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    asked = {extra for service in services(**SECRETS).values() for extra in extras_of(service)}

    assert {"server", "arq"} <= asked <= set(known)


def test_the_image_is_given_all_that_the_wheel_is_built_from():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = {"pyproject.toml", project["project"]["readme"], *project["project"]["license-files"]}
    needed |= set(project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"])
    copied = {source for line in instructions("COPY") for source in line.split()[:-1]}
    let_in = {line[1:] for line in (ROOT / ".dockerignore").read_text().split() if line.startswith("!")}

    assert needed <= copied <= let_in

import asyncio
import shutil
import subprocess
import threading
from concurrent.futures import Future
from contextlib import contextmanager

import pytest

from relay_actors import BlockingRelay, Relay, Worker
from tests.blocking.app import app
from tests.support.servers import RedisServer, free_port


@contextmanager
def worker_on(url, namespace):
    started = Future()

    async def serve():
        async with Relay(url, namespace=namespace) as relay, Worker(app, relay, drain=0):
            stop = Future()
            started.set_result(stop)
            await asyncio.wrap_future(stop)

    thread = threading.Thread(target=lambda: asyncio.run(serve()), daemon=True)
    thread.start()
    stop = started.result(60)
    try:
        yield
    finally:
        stop.set_result(None)
        thread.join()


@pytest.fixture
def tls_server(tmp_path):
    """The server and its URL."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl on PATH")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key -out cert"
    command += " -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    port, cert = free_port(), tmp_path / "cert"
    options = ["--tls-cert-file", cert, "--tls-key-file", tmp_path / "key", "--tls-auth-clients", "no"]
    with RedisServer(tmp_path, "--tls-port", port, *options) as server:
        yield server, f"rediss://127.0.0.1:{port}?ssl_ca_certs={cert}"


@pytest.fixture
def url(server):
    return server.url


@pytest.fixture
def worker(url, namespace):
    with worker_on(url, namespace):
        yield


@pytest.fixture
def relay(url, namespace, worker):
    with BlockingRelay(url, namespace=namespace) as relay:
        yield relay

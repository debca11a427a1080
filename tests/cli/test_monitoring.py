"""`--monitor` and `--otel`, in real processes."""

import os
import re
import signal
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.monitoring.support import becomes, fetch, scrape, scrape_namespace
from tests.support.effects import until

APP = "tests.monitoring.app:app"
TRACE, CALLER = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"


@pytest.fixture(autouse=True)
def _no_inherited_collector(monkeypatch):
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def collector():
    """An OTLP endpoint: its variable, and the spans that it has been sent, each with its service."""
    spans = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            export = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
            for batch in export.resource_spans:
                service = {each.key: each.value.string_value for each in batch.resource.attributes}["service.name"]
                spans.extend((service, span) for scope in batch.scope_spans for span in scope.spans)
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}, spans
        server.shutdown()


async def monitor_port(command):
    await command.logged("Health and metrics on")
    return int((await until(lambda: re.search(r"metrics on http://127\.0\.0\.1:(\d+)\n", command.stderr)))[1])


async def stop(command):
    command.process.terminate()
    assert await command.exit_code() == 0


async def test_a_request_is_one_trace_through_the_gateway_and_two_workers_in_turn(start, relay, collector):
    env, spans = collector
    first = start("worker", APP, "--otel", env=env)
    gateway = start("serve", "--port", 0, "--token", "secret", "--otel", "--monitor", 0, env=env)
    port = int((await until(lambda: re.search(r":(\d+)\n", gateway.stdout)))[1])
    await first.logged("is running")
    status, text = await fetch(
        port,
        "/api/agents",
        "POST",
        '{"kind": "traveller", "name": "marco"}',
        authorization="Bearer secret",
        content_type="application/json",
        traceparent=f"00-{TRACE}-{CALLER}-01",
    )
    assert status == 201, text
    agent = await relay.attach("marco")
    await agent.wait_for_idle()
    await stop(first)
    second = start("worker", APP, "--otel", "--processes", 1, env=env)
    await agent.send("go on")
    assert len(set(await agent.result())) == 2

    monitor = await monitor_port(gateway)
    await becomes(monitor, "/readyz", 200)
    assert (await scrape(monitor)).value("relay_http_requests_total", method="POST", status="201") == 1
    await stop(second)
    await stop(gateway)

    assert {span.trace_id.hex() for _, span in spans} == {TRACE}
    assert {span.parent_span_id.hex() for _, span in spans} - {span.span_id.hex() for _, span in spans} == {CALLER}
    assert "spawn traveller" in [span.name for service, span in spans if service == "relay-actors-gateway"]
    of_workers = Counter(span.name for service, span in spans if service == "relay-actors-worker")
    assert of_workers.pop("resume traveller") > 0
    once = ["agent traveller", "step before", "call double", "action double", "step after"]
    assert of_workers == dict.fromkeys(once, 1)
    assert (first.stderr + second.stderr).count("setting out [agent=marco]\n") == 1
    assert re.search(r"doubling \[action=double invocation=\w+\]\n", second.stderr)


async def test_one_port_reports_on_every_process_of_a_worker(start, relay, effects):
    worker = start("worker", APP, "--processes", 2, "--concurrency", 1, env={"RELAY_MONITOR": "0"})
    port = await monitor_port(worker)
    await becomes(port, "/readyz", 200)
    calls = [await relay.invoke("hold") for _ in range(3)]
    holders = await effects.wait_for("holding", 2)

    metrics = await scrape_namespace(port)
    assert [metrics.value("relay_work_running", name="hold", process=place) for place in "01"] == [1, 1]
    assert metrics.value("relay_queue_waiting", name="hold") == 1
    assert len({family.name for family in metrics.families}) == len(metrics.families)

    os.kill(holders[0].pid, signal.SIGSTOP)
    try:
        assert "it does not answer" in await becomes(port, "/livez", 503)
    finally:
        os.kill(holders[0].pid, signal.SIGCONT)
    effects.open("go")
    for call in calls:
        await call.result()
    assert sum(sample.value for sample in (await scrape(port)).select("relay_work_total", name="hold")) == 3

    os.kill(holders[0].pid, signal.SIGKILL)
    assert await becomes(port, "/readyz", 503) == "1 of 2 processes are working\n"
    await becomes(port, "/readyz", 200)
    assert {sample.labels["process"] for sample in (await scrape(port)).select("relay_healthy")} == {"0", "1"}
    await stop(worker)


async def test_health_needs_no_extra_and_the_rest_says_which_it_needs(start, run, tmp_path):
    missing = ("prometheus_client", "opentelemetry", "fastapi", "starlette", "uvicorn")
    (tmp_path / "sitecustomize.py").write_text(f"import sys; sys.modules.update(dict.fromkeys({missing}))")
    env = {"PYTHONPATH": str(tmp_path)}
    port = await monitor_port(start("worker", APP, "--monitor", 0, env=env, fresh=True))
    await becomes(port, "/readyz", 200)
    assert "relay-actors[prometheus]" in await becomes(port, "/metrics", 501)
    assert "relay-actors[otel]" in (await run("worker", APP, "--otel", env=env, fresh=True, exit_code=2)).stderr

import asyncio
import threading

import pytest

from relay_actors import ActionFailed, Relay, Worker
from relay_actors.integrations.monitoring import Monitor
from relay_actors.integrations.monitoring.exposition import merged
from tests.conftest import BACKENDS
from tests.monitoring.support import becomes, fetch, scrape, scrape_namespace
from tests.support.servers import RedisServer


@pytest.fixture
async def relay(request, namespace):
    redis = request.getfixturevalue("cluster" if "cluster" in BACKENDS else "server")
    async with Relay(redis.url, namespace=namespace, shards=4) as relay:
        yield relay


async def test_metrics_show_the_backlog_and_then_the_work_that_cleared_it(app, relay, serve):
    @app.action("invert")
    async def invert(ctx, number: int) -> float:
        return 1 / number

    async with Monitor(relay, port=0) as monitor:
        calls = [await relay.invoke(invert, number) for number in range(3)]
        await asyncio.sleep(0.01)
        before = await scrape_namespace(monitor.port)
        await serve()
        outcomes = await asyncio.gather(*(call.result() for call in calls), return_exceptions=True)
        after = await scrape_namespace(monitor.port)
        assert not (await scrape(monitor.port, "/metrics/process")).select("relay_queue_waiting")

    queue = {"relay_namespace": relay.namespace, "type": "action", "name": "invert"}
    assert isinstance(outcomes[0], ActionFailed)
    assert [each.value("relay_queue_waiting", **queue) for each in (before, after)] == [3, 0]
    assert [each.value("relay_queue_workers", **queue) for each in (before, after)] == [0, 1]
    assert before.value("relay_queue_lag_seconds", **queue) > after.value("relay_queue_lag_seconds", **queue) == 0
    assert [after.value("relay_work_total", name="invert", outcome=each) for each in ("completed", "failed")] == [2, 1]
    assert after.value("relay_work_duration_seconds_count", name="invert") == 3
    assert after.value("relay_work_running", name="invert") == 0


async def test_a_listener_that_is_held_up_shows_lag(app, relay, serve):
    began = asyncio.Event()

    @app.listener("action.invoked", group="slow")
    async def slow(ctx, event):
        began.set()
        await asyncio.Future()

    async with Monitor(relay, port=0) as monitor:
        await serve()
        await relay.invoke(relay.action("anything"))
        await began.wait()
        await asyncio.sleep(0.01)
        metrics = await scrape_namespace(monitor.port)
    assert metrics.value("relay_listener_lag_seconds", group="slow") > 0
    assert metrics.value("relay_work_running", type="listener", name="slow") == 1


async def test_names_made_from_data_make_a_bounded_number_of_series(app, relay, serve):
    async def nothing() -> None:
        pass

    @app.agent("crawler")
    async def crawler(ctx) -> None:
        await asyncio.gather(*(ctx.step(f"page {number}", nothing) for number in range(230)))

    async with Monitor(relay, port=0) as monitor:
        await serve()
        await (await relay.spawn(crawler)).wait_for_exit()
        await asyncio.gather(*(relay.invoke(relay.action(f"typo-{number}")) for number in range(510)))
        await relay.invoke(relay.action("typo-509"))
        metrics = await scrape_namespace(monitor.port)
    assert len(metrics.select("relay_work_total", type="step")) == 201
    assert metrics.value("relay_work_total", type="step", name="(other)") == 30
    assert len(metrics.select("relay_queue_waiting")) == 500
    assert metrics.value("relay_queue_waiting", name="typo-509") == 2


async def test_a_worker_is_live_but_not_ready_before_it_starts_and_while_it_drains(app, relay):
    began, go = asyncio.Event(), asyncio.Event()

    @app.action("hold")
    async def hold(ctx) -> None:
        began.set()
        await go.wait()

    worker = Worker(app, relay, drain=60)
    async with Monitor(relay, worker, port=0) as monitor:
        assert [(await fetch(monitor.port, path))[0] for path in ("/livez", "/readyz", "/")] == [200, 503, 404]
        await worker.__aenter__()
        assert await fetch(monitor.port, "/readyz") == (200, "ok\n")
        await relay.invoke(hold)
        await began.wait()
        draining = asyncio.create_task(worker.__aexit__())
        assert "draining" in await becomes(monitor.port, "/readyz", 503)
        assert (await fetch(monitor.port, "/livez"))[0] == 200
        go.set()
        await draining


async def test_without_redis_a_worker_is_live_and_unready_and_reports_no_backlog(app, tmp_path):
    with RedisServer(tmp_path) as server:
        async with Relay(server.url) as relay, Worker(app, relay) as worker, Monitor(relay, worker, port=0) as monitor:
            server.kill()
            assert await becomes(monitor.port, "/readyz", 503) == "Redis does not answer\n"
            assert (await fetch(monitor.port, "/livez"))[0] == 200
            metrics = await scrape(monitor.port)
            assert metrics.value("relay_namespace_up") == metrics.value("relay_healthy") == 0
            assert not metrics.select("relay_workers")
            await asyncio.to_thread(server.start)
            await becomes(monitor.port, "/readyz", 200)


async def test_a_blocked_loop_is_not_live(relay, monkeypatch):
    monkeypatch.setattr("relay_actors.integrations.monitoring.monitor.PROBE_TIMEOUT", 0.2)
    answers = []
    async with Monitor(relay, port=0) as monitor:
        prober = threading.Thread(target=lambda: answers.append(asyncio.run(fetch(monitor.port, "/livez"))))
        prober.start()
        prober.join()
        assert answers == [(503, "the event loop has not turned for 0.2 s\n")]
        await becomes(monitor.port, "/livez", 200)


def test_a_label_named_process_is_kept_when_processes_are_merged():
    text = 'orders{process="billing"} 3\norders{process="post",exported_process="old"} 4\n'
    [family] = merged({"0": text}, "process")
    assert [sample.labels for sample in family.samples] == [
        {"process": "0", "exported_process": "billing"},
        {"process": "0", "exported_process": "post", "exported_exported_process": "old"},
    ]

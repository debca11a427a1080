"""Stopping while Redis does not answer."""

import asyncio
import gc

from relay_actors import Action, Relay, Worker
from tests.support.proxy import Proxy


async def test_a_listener_that_is_stopped_with_an_acknowledgement_under_way_logs_no_error(
    server, namespace, app, caplog
):
    ping, handled = Action("ping"), asyncio.Event()
    with Proxy(server.port) as proxy:

        @app.listener(ping.invoked(), group="last")
        async def last(ctx, event):
            proxy.swallow()
            handled.set()

        async with Relay(server.url, namespace=namespace) as client:
            await client.invoke(ping)
        async with (
            Relay(f"redis://127.0.0.1:{proxy.port}", namespace=namespace) as relay,
            Worker(app, relay, drain=0.1),
        ):
            await handled.wait()
    del relay
    await asyncio.sleep(0)
    gc.collect()
    assert [record.getMessage() for record in caplog.records if record.levelname == "ERROR"] == []

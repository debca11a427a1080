"""Redis does the work, and the reply never comes."""

import pytest

from tests.faults.support import calls_of

SCRIPTS = ["invoke", "spawn", "send", "answer", "claim", "open", "commit", "finish", "deliver", "sweep"]


@pytest.fixture
def url(proxy):
    return proxy.url


@pytest.mark.parametrize("script", [*SCRIPTS, "claim_events", "ack_events"])
async def test_a_lost_reply_doubles_and_loses_nothing(script, proxy, workload):
    await workload.round()
    for skip in range({"claim": 2, "commit": 8, "deliver": 8}.get(script, 3)):
        lost = proxy.drop_reply(*calls_of(script), skip=skip)
        while not lost.is_set():
            await workload.round()
    await workload.check()


async def test_a_spawn_that_replaces_does_so_once(app, relay, proxy):
    @app.agent("idler")
    async def idler(ctx) -> None: ...

    first = await relay.spawn(idler, name="only")
    lost = proxy.drop_reply(*calls_of("spawn"))
    second = await relay.spawn(idler, name="only", if_exists="replace")

    assert lost.is_set()
    assert second.created
    assert (await first.wait_for_exit()).cause == "released"
    assert (await second.status()).state == "queued"


async def test_a_message_to_a_channel_is_posted_once(relay, proxy):
    lost = proxy.drop_reply(*calls_of("send"))
    await relay.send("#news", "hello")

    assert lost.is_set()
    assert [message.data for message in await relay.channel("news").history()] == ["hello"]

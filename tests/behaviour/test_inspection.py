"""What an operator's tools stand on: lag, the servers, reading the feed's past, and opening without creating."""

import pytest

from relay_actors import Action, NotFound, Relay


async def test_a_namespace_that_must_exist_is_not_made(connect):
    for _ in range(2):
        with pytest.raises(NotFound, match="does not exist"):
            await connect(create=False)
    await connect()
    assert (await connect(create=False)).healthy


async def test_an_embedded_server_that_must_exist_is_not_made(tmp_path):
    with pytest.raises(NotFound, match="there is no server at embedded://"):
        await Relay(f"embedded://{tmp_path}/typo", create=False).__aenter__()
    assert list(tmp_path.iterdir()) == []


async def test_lag_is_the_wait_of_the_oldest_call_and_ends_when_it_is_taken(app, relay, serve):
    call = await relay.invoke(Action("late"))
    timed = await relay.invoke(Action("late"), delay=0.01)

    while not (overview := await relay.overview()).delivery_lag:
        pass
    assert overview.queues[0].lag >= overview.delivery_lag > 0

    app.register_action("late", lambda ctx: None)
    await serve()
    await call.result()
    await timed.result()
    assert [queue.lag for queue in (await relay.overview()).queues] == [0]


async def test_the_feed_can_be_read_from_a_time_up_to_the_present(relay):
    await relay.invoke(Action("early"))
    between = (await relay.overview()).at
    while (await relay.overview()).at == between:
        pass
    for _ in range(300):
        await relay.invoke(Action("late"))

    assert [event.action async for event in relay.events(after=between, follow=False)] == ["late"] * 300
    assert [event async for event in relay.events(follow=False)] == []


async def test_a_server_tells_its_settings(server, namespace):
    async with Relay(server.url, namespace=namespace) as relay:
        [info] = await relay.servers()

    assert (info.address, info.append_only, info.eviction_policy) == (server.url, False, "noeviction")
    assert info.used_memory > info.max_memory == 0

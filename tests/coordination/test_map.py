"""`Relay.map`."""

import asyncio
from collections import Counter
from contextlib import aclosing
from itertools import count

import pytest

from relay_actors import NotFound
from tests.coordination.variants import also_replayed


@pytest.fixture
def square(app):
    """`runs` counts its steps by input; an input in `broken` fails, and one in `holds` waits for that event."""

    async def work(number: int) -> int:
        square.runs[number] += 1
        if number in square.holds:
            await square.holds[number].wait()
        if number in square.broken:
            raise ValueError("broken")
        return number * number

    @app.agent("square")
    async def square(ctx, number: int) -> int:
        return await ctx.step("work", work, number)

    square.runs, square.holds, square.broken = Counter(), {}, set()
    return square


@also_replayed
async def test_results_come_as_they_complete(square, relay, serve):
    await serve()
    square.holds[0] = asyncio.Event()
    results = relay.map(square, range(4), name="batch")
    assert {(await anext(results)).outcome.data for _ in range(3)} == {1, 4, 9}
    square.holds[0].set()
    assert [(each.index, each.input, each.name, each.ok) async for each in results] == [(0, 0, "batch-0", True)]


async def test_in_order_a_slow_input_holds_back_later_results_but_not_their_work(square, relay, serve):
    await serve()
    square.holds[0] = asyncio.Event()

    async def collect():
        return [each.outcome.data async for each in relay.map(square, range(6), concurrency=2, ordered=True)]

    results = asyncio.create_task(collect())
    await relay.once(square.submitted().where(lambda event: event.data == 25), after="oldest")
    square.holds[0].set()
    assert await results == [0, 1, 4, 9, 16, 25]


async def test_no_more_than_concurrency_are_unfinished(app, relay, serve):
    @app.agent("crowd")
    async def crowd(ctx, _: int) -> int:
        async def unfinished() -> int:
            return sum(each.state != "exited" for each in await relay.agents(kind="crowd"))

        return await ctx.step("count", unfinished)

    await serve()
    results = [each.outcome.data async for each in relay.map(crowd, range(12), concurrency=1)]
    assert results == [1] * 12


async def test_an_endless_stream_is_read_only_a_little_ahead(square, relay, serve):
    await serve()
    numbers = count()

    async def endless():
        for number in numbers:
            yield number

    async with aclosing(relay.map(square, endless(), concurrency=2)) as results:
        for _ in range(5):
            await anext(results)
    assert next(numbers) <= 5 + 2 * 2 + 1


async def test_the_same_name_resumes_and_repeats_nothing(square, relay, serve):
    await serve()
    async with aclosing(relay.map(square, range(10), name="batch", concurrency=2, ordered=True)) as results:
        await anext(results)
    again = [each async for each in relay.map(square, range(10), name="batch", ordered=True)]
    assert [each.outcome.data for each in again] == [number * number for number in range(10)]
    assert not again[0].created
    assert square.runs == Counter(range(10))


@also_replayed
async def test_only_the_failures_are_retried_and_only_when_asked(square, relay, serve):
    async def run(**options):
        return [each.ok async for each in relay.map(square, range(3), name="batch", ordered=True, **options)]

    await serve()
    square.broken.add(1)
    assert await run() == [True, False, True]
    square.broken.clear()
    assert await run() == [True, False, True]
    assert await run(retry_failed=True) == [True, True, True]
    assert square.runs == {0: 1, 1: 2, 2: 1}


async def test_a_bad_or_changed_input_fails_alone(square, relay, serve):
    await serve()
    await anext(relay.map(square, [1], name="batch"))
    changed, bad, good = [each async for each in relay.map(square, [2, "x", 3], name="batch", ordered=True)]
    assert (changed.outcome.error_type, bad.outcome.error_type, good.outcome.data) == ("Conflict", "InvalidInput", 9)


@pytest.mark.parametrize("ordered", [False, True])
async def test_an_error_in_the_inputs_comes_after_the_results_before_it(square, relay, serve, ordered):
    def inputs():
        yield from (1, 2)
        raise OSError("the file is gone")

    await serve()
    results = relay.map(square, inputs(), ordered=ordered)
    assert {(await anext(results)).outcome.data for _ in range(2)} == {1, 4}
    with pytest.raises(OSError, match="gone"):
        await anext(results)


async def test_wrong_arguments_fail_the_whole_map(square, relay):
    assert [each async for each in relay.map(square, [])] == []
    with pytest.raises(NotFound):
        await anext(relay.map("no-such-kind", [1]))
    with pytest.raises(TypeError, match="one str"):
        await anext(relay.map(square, "leads.csv"))
    with pytest.raises(ValueError, match="concurrency"):
        relay.map(square, [1], concurrency=0)


async def test_an_agent_with_nothing_to_say_has_a_result_all_the_same(app, relay, serve):
    @app.agent("quiet")
    async def quiet(ctx, number: int) -> None:
        pass

    await serve()
    assert [(each.ok, each.outcome.data) async for each in relay.map(quiet, [1])] == [(True, None)]

"""Functions that were written for arq, served as actions."""

import asyncio
import functools
import json
from datetime import date
from typing import TYPE_CHECKING

import msgspec
import pytest
from arq import Retry, func
from pydantic import BaseModel, Field

from relay_actors import ActionDenied, ActionFailed, InvalidInput, InvalidOutput, InvalidSchema
from relay_actors.integrations.arq import ArqFunctions

if TYPE_CHECKING:
    from nowhere import Unknown


class Order(BaseModel):
    count: int = Field(ge=1)


class Point(msgspec.Struct):
    x: int


async def ship(ctx: "Unknown", order: "Order", on: date, *, express: bool = False) -> str:
    """Ships an order."""
    return f"{order.count} on {on:%d %B}{' by express' * express}"


async def test_arguments_are_typed_fields_of_the_input(app, relay, serve):
    action = ArqFunctions(app, {"functions": [ship]}).serve(ship)
    await serve()

    assert await relay.call(action, {"order": Order(count=2), "on": date(2030, 5, 1)}) == "2 on 01 May"
    by_name = {"order": {"count": 3}, "on": "2030-05-02", "express": True}
    assert await relay.call("ship", by_name) == "3 on 02 May by express"
    info = (await relay.catalog()).actions["ship"]
    assert (info.description, info.input["required"]) == ("Ships an order.", ["order", "on"])
    assert info.output == {"type": "string"}


@pytest.mark.parametrize(
    ("input", "path"),
    [
        ({"order": {"count": 0}, "on": "2030-05-01"}, "$.order.count"),
        ({"order": {"count": 1}}, "$.on"),
        ({"order": {"count": 1}, "on": "2030-05-01", "expres": True}, "$.expres"),
    ],
)
async def test_bad_missing_and_unknown_arguments_are_refused(app, relay, serve, input, path):
    ArqFunctions(app, {}).serve(ship)
    await serve()

    with pytest.raises(InvalidInput) as refused:
        await relay.call("ship", input)
    assert [issue.path for issue in refused.value.issues] == [path]


async def test_every_kind_of_parameter_is_passed_as_python_would(app, relay, serve):
    def logged(function):
        @functools.wraps(function)
        async def wrapper(*args, **kwargs):
            return await function(*args, **kwargs)

        return wrapper

    @logged
    async def anything(ctx, a=1, /, b=2, *rest: int, c=3, **more: str):
        return [a, b, list(rest), c, more]

    async def move(ctx, point: Point, by: int = 1) -> Point:
        return Point(point.x + by)

    functions = ArqFunctions(app, {})
    loose, moving = functions.serve(anything), functions.serve(move, name="move")
    await serve()

    assert await relay.call(loose) == [1, 2, [], 3, {}]
    assert await relay.call(loose, {"b": 5, "rest": [6], "more": {"d": "e"}}) == [1, 5, [6], 3, {"d": "e"}]
    assert await relay.call(moving, {"point": Point(1)}) == Point(2)
    with pytest.raises(InvalidInput, match="bye"):
        await relay.call("move", {"point": {"x": 1}, "bye": 2})


async def test_the_hooks_run_as_in_arq_and_each_job_has_its_own_ctx(app, relay, serve):
    seen = []

    def hook(name):
        async def run(ctx):
            seen.append(name)
            ctx[name] = True

        return run

    async def first(ctx):
        ctx["left behind"] = True
        return ctx["job_id"]

    async def second(ctx):
        return sorted(ctx)

    names = ["on_startup", "on_job_start", "on_job_end", "after_job_end", "on_shutdown"]
    functions = ArqFunctions(app, {name: hook(name) for name in names} | {"ctx": {"region": "eu"}})
    one, two = functions.serve(first), functions.serve(second)
    worker = await serve()

    invocation = await relay.invoke(one)
    assert await invocation.result() == invocation.id
    given = {"enqueue_time", "job_id", "job_try", "score", "relay"}
    assert set(await relay.call(two)) == given | {"region", "on_startup", "on_job_start"}
    await worker.__aexit__()
    assert seen == ["on_startup", *names[1:4] * 2, "on_shutdown"]


async def test_a_deferred_retry_outlives_its_worker_and_keeps_its_count(app, relay, serve):
    tries, failed = [], asyncio.Event()

    async def flaky(ctx):
        tries.append((ctx["job_try"], asyncio.get_running_loop().time()))
        if ctx["job_try"] == 1:
            failed.set()
            raise Retry(defer=0.5)

    action = ArqFunctions(app, {}).serve(flaky)
    worker = await serve(drain=60)
    invocation = await relay.invoke(action)
    await failed.wait()
    await worker.__aexit__()
    await serve()
    await invocation.result(timeout=60)

    (first, began), (second, resumed) = tries
    assert (first, second) == (1, 2)
    assert resumed - began > 0.45


@pytest.mark.parametrize(
    ("error", "options", "own_max", "expected", "message"),
    [
        (Retry(), {}, None, 5, "max 5 retries exceeded"),
        (Retry(), {"max_tries": 2}, None, 2, "max 2 retries exceeded"),
        (Retry(), {"max_tries": 2}, 3, 3, "max 3 retries exceeded"),
        (Retry(), {"retry_jobs": False}, None, 1, "Retry"),
        (KeyError("lost"), {}, None, 1, "lost"),
    ],
)
async def test_it_is_tried_as_often_as_arq_tries_it(
    app, relay, serve, run_arq, pool, settings, error, options, own_max, expected, message
):
    tries = []

    async def failing(ctx):
        tries.append(ctx["job_try"])
        raise error

    settings |= options | {"functions": [func(failing, name="f", max_tries=own_max)]}
    run_arq(settings)
    with pytest.raises(Exception, match=message):
        await (await pool.enqueue_job("f")).result(timeout=60, poll_delay=0.05)

    ArqFunctions(app, settings).serve(failing)
    await serve()
    with pytest.raises(ActionFailed, match=message):
        await relay.call("f", timeout=60)

    assert tries == [*range(1, expected + 1)] * 2


async def test_enqueue_job_reaches_an_arq_worker_with_its_queue_and_serializer(app, relay, serve, settings, run_arq):
    async def add(ctx, a, b):
        return a + b

    async def delegate(ctx) -> int:
        job = await ctx["redis"].enqueue_job("add", 1, b=2)
        return await job.result(poll_delay=0.05)

    settings |= {"functions": [func(add, name="add")], "job_serializer": json.dumps, "job_deserializer": json.loads}
    action = ArqFunctions(app, settings).serve(delegate)
    run_arq(settings)
    await serve()

    assert await relay.call(action, timeout=60) == 3


async def test_with_no_redis_in_the_settings_none_is_guessed(app, relay, serve):
    async def needy(ctx):
        return ctx["redis"]

    action = ArqFunctions(app, {}).serve(needy)
    await serve()

    with pytest.raises(ActionFailed, match="neither redis_settings nor redis_pool"):
        await relay.call(action)


async def test_arqs_timeout_and_an_actions_options_apply(app, relay, serve):
    async def stuck(ctx):
        await asyncio.Event().wait()

    async def wordy(ctx):
        return "many"

    functions = ArqFunctions(app, {"functions": [func(stuck, name="stuck", timeout=0.05)]})
    functions.serve("stuck")
    functions.serve(wordy, name="private", available_to=["boss"])
    functions.serve(wordy, name="count", output=int)
    await serve()

    with pytest.raises(ActionFailed) as failed:
        await relay.call("stuck", timeout=60)
    assert failed.value.code == "timeout"
    with pytest.raises(ActionDenied):
        await relay.call("private")
    with pytest.raises(InvalidOutput):
        await relay.call("count")


async def test_deps_stand_in_for_what_on_startup_makes(app, relay, serve):
    async def on_startup(ctx):
        raise AssertionError("not in a test")

    async def read(ctx):
        return ctx["db"]

    action = ArqFunctions(app, {"on_startup": on_startup}).serve(read)
    await serve(deps={"db": "fake"})

    assert await relay.call(action) == "fake"


def test_what_cannot_be_served_is_refused_with_the_reason(app):
    async def no_ctx():
        pass

    async def vague(ctx, thing: "Unknown"):
        pass

    functions = ArqFunctions(app, {"functions": [ship]})
    with pytest.raises(ValueError, match=r"no function 'shop'\. They have: ship"):
        functions.serve("shop")
    with pytest.raises(TypeError, match="async def"):
        functions.serve(lambda ctx: None)
    with pytest.raises(TypeError, match="ctx first"):
        functions.serve(no_ctx)
    with pytest.raises(InvalidSchema, match="Unknown"):
        functions.serve(vague)
    with pytest.raises(TypeError, match="leave out input="):
        functions.serve(ship, input=int)

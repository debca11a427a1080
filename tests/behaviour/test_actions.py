"""A call from end to end: handlers, their context, validation, access and failure."""

import asyncio
import functools
import sys
import threading

import pytest

from relay_actors import (
    Action,
    ActionDenied,
    ActionFailed,
    ActionNotFound,
    Caller,
    InvalidInput,
    InvalidOutput,
    LimitExceeded,
    Settings,
)
from tests.behaviour.support import Saved, Score, echo, fail_in_a_task_group, history, phases, save

HOT = Score(lead="acme", score=90)


async def test_a_call_gives_the_typed_output_and_one_event_for_each_phase(app, relay, serve):
    submit = app.register_action("submit", save)
    await serve()

    invocation = await relay.invoke(submit, HOT)

    assert invocation.created
    assert await invocation.result() == Saved(hot=True)
    invoked, completed = await history(relay, submit.invoked() | submit.completed() | "action.*")
    assert (invoked.type, invoked.input) == ("action.invoked", HOT)
    assert (completed.type, completed.input, completed.output) == ("action.completed", HOT, Saved(hot=True))
    assert {(each.action, each.invocation_id, each.caller) for each in (invoked, completed)} == {
        ("submit", invocation.id, Caller("sdk"))
    }


async def test_a_service_without_the_handler_calls_by_its_own_handle_or_by_name(app, connect, serve):
    app.register_action("submit", save)
    await serve()
    service = await connect()

    assert await service.call(Action("submit", input=Score, output=Saved), HOT) == Saved(hot=True)
    assert await service.call("submit", {"lead": "acme", "score": 5}) == {"hot": False}


async def test_a_call_by_handle_waits_for_a_worker_and_one_by_an_unknown_name_does_not(app, relay, serve):
    submit = app.register_action("submit", save)
    with pytest.raises(ActionNotFound, match="'submit'") as refused:
        await relay.call("submit", HOT)
    assert refused.value.code == "action_not_found"
    assert await phases(relay) == []

    invocation = await relay.invoke(submit, HOT)
    await serve()
    assert await invocation.result() == Saved(hot=True)


async def test_a_worker_leaves_the_calls_of_other_actions_alone(app, relay, serve):
    app.register_action("mine", echo)
    await serve()
    other = await relay.invoke(Action("other"))
    await relay.call("mine")

    assert await phases(relay, other) == ["invoked"]


async def test_every_kind_of_callable_can_be_a_handler(app, relay, serve):
    class Service:
        async def __call__(self, ctx, number: int) -> int:
            return number + 1

        def method(self, ctx, number: int) -> int:
            return number + 1

    async def add(step, ctx, number: int) -> int:
        return number + step

    async def counting(ctx, number: int):
        yield number
        yield number + 1

    def wrapped(fn):
        return functools.wraps(fn)(lambda *args: fn(*args))

    partial = functools.partial(add, 1)
    handlers = [
        Service(),
        Service().method,
        partial,
        lambda ctx, n: add(1, ctx, n),
        wrapped(partial),
        wrapped(counting),
    ]
    actions = [app.register_action(f"add-{index}", handler) for index, handler in enumerate(handlers)]
    no_input = app.register_action("two", lambda ctx: 2)
    await serve()

    assert [await relay.call(action, 1) for action in actions] == [2] * len(actions)
    assert await relay.call(no_input) == 2


async def test_plain_functions_run_side_by_side_in_threads(app, relay, serve):
    everyone = threading.Barrier(40)
    meet = app.register_action("meet", lambda ctx: everyone.wait(timeout=30))
    await serve()

    assert sorted(await asyncio.gather(*(relay.call(meet) for _ in range(40)))) == list(range(40))


async def test_the_context_names_the_call_and_its_caller(app, connect, serve):
    @app.action("who")
    async def who(ctx) -> tuple[str, int, Caller]:
        return ctx.id, ctx.attempt, ctx.caller

    @app.action("outer")
    async def outer(ctx) -> Caller:
        return (await ctx.relay.call(who))[2]

    @app.agent("asker")
    async def asker(ctx) -> Caller:
        return (await ctx.call(who))[2]

    await serve()
    billing = await connect(name="billing")

    invocation = await billing.invoke(who)
    assert await invocation.result() == (invocation.id, 1, Caller("billing", "client"))
    assert await billing.call(outer) == Caller("outer", "action")
    assert await (await billing.spawn(asker, name="asker-1")).result() == Caller("asker-1", "agent", "asker")


async def test_the_catalog_describes_what_was_announced(app, relay, serve):
    @app.agent("scorer")
    async def scorer(ctx, lead: str) -> Score:
        """Scores a lead."""

    submit = app.register_action("submit", save, description="Saves a score", available_to=["sales", scorer])
    await serve()

    catalog = await relay.catalog()
    info = catalog.actions["submit"]
    assert (info.description, info.callers, info.kinds) == ("Saves a score", ("sales",), ("scorer",))
    assert (info.input, info.output) == (submit.input.strict.json_schema, submit.output.json_schema)
    assert catalog.agents["scorer"].description == "Scores a lead."


# Validation


async def test_bad_input_through_a_typed_handle_never_leaves_the_caller(app, relay):
    submit = app.register_action("submit", save)

    with pytest.raises(InvalidInput, match=r"^submit: \$\.score must be at most 100, got 140$"):
        await relay.call(submit, {"lead": "acme", "score": 140})
    assert await phases(relay) == []


async def test_bad_input_by_name_fails_at_the_worker_and_is_not_retried(app, relay, serve):
    submit = app.register_action("submit", save, retries=5, backoff=60)
    await serve()

    with pytest.raises(InvalidInput) as refused:
        await relay.call("submit", {"lead": "acme", "score": 140})

    assert [issue.path for issue in refused.value.issues] == ["$.score"]
    assert await phases(relay) == ["invoked", "failed"]
    (failed,) = await history(relay, submit.invoked() | submit.failed())
    assert (failed.code, failed.input) == ("invalid_input", {"lead": "acme", "score": 140})


async def test_a_bad_output_fails_the_call_and_reaches_no_listener(app, relay, serve):
    broken = app.register_action("broken", lambda ctx: {"hot": "very"}, output=Saved)
    await serve()

    with pytest.raises(InvalidOutput, match=r"broken: \$\.hot"):
        await relay.call(broken)
    assert await phases(relay) == ["invoked", "failed"]


async def test_a_caller_never_gets_an_output_that_breaks_its_own_type(app, relay, serve):
    app.register_action("echo", echo)
    await serve()

    with pytest.raises(InvalidOutput, match=r"echo: \$"):
        await relay.call(Action("echo", output=int), "seven")


async def test_payloads_past_the_limit_are_refused_both_ways(app, connect, serve):
    small = await connect(settings=Settings(max_payload_bytes=100))
    repeat = app.register_action("repeat", lambda ctx, text: text * 10)
    await serve(relay=small)

    with pytest.raises(LimitExceeded, match="repeat"):
        await small.invoke(repeat, "x" * 200)
    invocation = await small.invoke(repeat, "x" * 20)
    with pytest.raises(LimitExceeded, match="repeat"):
        await invocation.result()


async def test_a_full_mailbox_refuses_at_once(connect):
    relay = await connect(settings=Settings(max_mailbox=2))

    with pytest.raises(LimitExceeded, match="max_mailbox is 2"):
        await asyncio.gather(*(relay.invoke(Action("unserved")) for _ in range(9)))


# Access


async def test_a_caller_outside_available_to_is_denied_once_and_named(app, relay, connect, serve):
    submit = app.register_action("submit", save, available_to=["sales"])
    await serve()

    with pytest.raises(ActionDenied, match="not available to 'intern'"):
        await (await connect(name="intern")).call(submit, HOT)

    assert await phases(relay) == ["invoked", "denied"]
    (denied,) = await history(relay, submit.denied())
    assert (denied.caller.name, denied.input) == ("intern", HOT.model_dump())
    assert await (await connect(name="sales")).call(submit, HOT) == Saved(hot=True)


async def test_an_empty_available_to_admits_nobody(app, relay, serve):
    closed = app.register_action("closed", echo, available_to=[])
    await serve()

    with pytest.raises(ActionDenied):
        await relay.call(closed)


async def test_an_agent_in_available_to_admits_its_kind_and_not_its_namesakes(app, relay, connect, serve):
    async def try_it(ctx) -> str:
        try:
            return await ctx.call("guarded", "in")
        except ActionDenied:
            return "out"

    scorer, other = app.agent("scorer")(try_it), app.agent("other")(try_it)
    guarded = app.register_action("guarded", echo, available_to=[scorer])
    await serve()

    assert await (await relay.spawn(scorer)).result() == "in"
    assert await (await relay.spawn(other, name="scorer")).result() == "out"
    with pytest.raises(ActionDenied):
        await (await connect(name="scorer")).call(guarded)


async def test_the_checks_run_in_order(app, relay, connect, serve):
    seen = []

    async def policy(ctx, score):
        seen.append((ctx.caller.name, score))
        return score.score > 0 or "no empty scores"

    app.register_action("submit", save, available_to=["sdk"], policy=policy)
    await serve()

    with pytest.raises(ActionDenied, match="not available"):
        await (await connect(name="intern")).call("submit", "nonsense")
    with pytest.raises(InvalidInput):
        await relay.call("submit", "nonsense")
    with pytest.raises(ActionDenied, match="no empty scores"):
        await relay.call("submit", {"lead": "acme", "score": 0})
    assert await relay.call("submit", HOT) == {"hot": True}
    assert seen == [("sdk", Score(lead="acme", score=0)), ("sdk", HOT)]


async def test_a_policy_allows_by_true_alone(app, relay, serve):
    def policy(ctx, verdict):
        if verdict == "raise":
            raise ActionDenied("after hours")
        return verdict

    ran = []
    guarded = app.register_action("guarded", lambda ctx, verdict: ran.append(verdict), policy=policy)
    await serve()

    for verdict in (False, None, 1, {"allowed": False}, "over quota", "raise"):
        with pytest.raises(ActionDenied):
            await relay.call(guarded, verdict)
    await relay.call(guarded, True)

    assert ran == [True]
    reasons = {event.reason for event in await history(relay, guarded.denied())}
    assert reasons == {"its policy refused", "over quota", "after hours"}


async def test_a_policy_that_breaks_fails_the_call_without_running_it(app, relay, serve):
    ran = []
    guarded = app.register_action("guarded", ran.append, policy=lambda ctx, value: 1 / 0)
    await serve()

    with pytest.raises(ActionFailed, match="ZeroDivisionError"):
        await relay.call(guarded)
    assert ran == []


# Failure


async def test_a_handlers_error_comes_back_with_its_type_and_traceback(app, relay, serve):
    @app.action("charge")
    async def charge(ctx):
        raise PermissionError("card declined")

    await serve()

    with pytest.raises(ActionFailed, match="charge: PermissionError: card declined") as failed:
        await relay.call(charge)

    assert (failed.value.code, failed.value.error_type) == ("action_failed", "PermissionError")
    assert "in charge" in failed.value.traceback
    (event,) = await history(relay, charge.failed() | charge.completed())
    assert (event.type, event.code, event.error) == ("action.failed", "action_failed", "card declined")


class Unprintable(Exception):
    def __str__(self):
        raise ValueError


async def test_any_exception_is_one_failure_and_the_worker_goes_on(app, relay, serve):
    errors = [
        Unprintable(),
        ValueError("\ud800" + "x" * 100_000),
        TimeoutError("of the handler's own"),
        asyncio.CancelledError(),
        SystemExit(3),
        ExceptionGroup("both", [KeyError(), OSError()]),
        ActionDenied("by something that it called"),
    ]

    @app.action("raise", timeout=60)
    async def raising(ctx, index: int):
        raise errors[index]

    exiting = app.register_action("exit", lambda ctx: sys.exit(3))
    stopping = app.register_action("stop", lambda ctx: next(iter(())))
    worker = await serve()
    name = worker.id

    calls = [*(relay.call(raising, index) for index in range(len(errors))), relay.call(exiting), relay.call(stopping)]
    failures = await asyncio.wait_for(asyncio.gather(*calls, return_exceptions=True), 30)

    assert {each.code for each in failures} == {"action_failed"}
    expected = [*(type(error).__name__ for error in errors), "SystemExit", "RuntimeError"]
    assert [each.error_type for each in failures] == expected
    assert worker.id == name


async def test_a_failure_in_a_task_group_is_not_taken_for_a_cancellation(app, relay, serve):
    @app.action("fan-out")
    async def fan_out(ctx):
        await fail_in_a_task_group(KeyError("lead"))

    @app.action("then-hang", timeout=0.2)
    async def then_hang(ctx):
        with pytest.raises(ExceptionGroup):
            await fail_in_a_task_group(KeyError("lead"))
        await asyncio.Event().wait()

    await serve()

    with pytest.raises(ActionFailed, match="KeyError"):
        await relay.call(fan_out, timeout=10)
    with pytest.raises(ActionFailed, match="did not finish"):
        await relay.call(then_hang, timeout=10)


async def test_a_handler_that_cancels_its_own_task_fails_and_is_not_put_back(app, relay, serve):
    runs = []

    @app.action("quitter")
    async def quitter(ctx):
        runs.append(ctx.attempt)
        asyncio.current_task().cancel()
        await asyncio.Event().wait()

    await serve()

    with pytest.raises(ActionFailed, match="CancelledError"):
        await relay.call(quitter, timeout=10)
    assert runs == [1]


# Progress


async def test_progress_comes_in_order_between_invoked_and_completed(app, relay, serve):
    @app.action("import")
    async def load(ctx) -> str:
        for done in range(3):
            await ctx.progress({"done": done})
        return "all"

    await serve()
    await relay.call(load)

    assert await phases(relay) == ["invoked", "progress", "progress", "progress", "completed"]
    assert [event.data["done"] for event in await history(relay, load.progress())] == [0, 1, 2]


async def test_a_generator_gives_progress_and_then_its_output_each_as_it_was_when_yielded(app, relay, serve):
    @app.action("count")
    async def count(ctx):
        state = {"done": 0}
        for state["done"] in range(3):
            yield state

    await serve()

    assert await relay.call(count) == {"done": 2}
    assert [event.data for event in await history(relay, count.progress())] == [{"done": 0}, {"done": 1}]


async def test_all_that_a_generator_yielded_before_it_failed_is_progress(app, relay, serve):
    @app.action("count")
    async def count(ctx):
        yield 1
        yield 2
        raise OSError("disk full")

    await serve()

    with pytest.raises(ActionFailed, match="disk full"):
        await relay.call(count)
    assert [event.data for event in await history(relay, count.progress())] == [1, 2]

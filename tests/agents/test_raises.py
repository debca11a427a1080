"""A step's own errors reach the agent's `except` clauses, the same live and on replay."""

import threading
from dataclasses import dataclass

import pytest

from relay_actors import AgentExited, StepFailed, TryAgain


class OutOfStock(Exception):
    def __init__(self, item, *, left):
        super().__init__(f"no more {item}", threading.Lock)
        self.item, self.left, self.lock, self.dump = item, left, threading.Lock(), "x" * 20_000_000


class Discontinued(OutOfStock):
    pass


@dataclass(slots=True)
class Slotted(Exception):
    status: int


@pytest.fixture
def caught(app, relay, serve):
    """What each run of an agent caught from a step that raises those errors in turn, and how many were left."""

    async def caught(raises, *errors):
        left, seen = list(errors), []

        async def order() -> None:
            raise left.pop(0)

        @app.agent("shop")
        async def shop(ctx) -> int:
            try:
                await ctx.options(retries=1, backoff=0.001, raises=raises).step("order", order)
            except Exception as error:
                seen.append((type(error), error.args, vars(error), getattr(error, "status", None)))
            await ctx.sleep(0.001)
            return len(left)

        await serve(force_replay=True)
        unused = await (await relay.spawn(shop)).result(60)
        assert len(seen) > 1
        assert all(each == seen[0] for each in seen)
        return *seen[0], unused

    return caught


async def test_a_listed_error_is_not_retried_and_keeps_what_is_a_payload(caught):
    cls, args, attributes, _, unused = await caught((Exception, OutOfStock), Discontinued("tea", left=[0]), KeyError())

    assert (cls, args) == (OutOfStock, ("no more tea", str(threading.Lock)))
    assert attributes == {"item": "tea", "left": [0]}
    assert unused == 1


async def test_slots_are_attributes_too(caught):
    cls, _, _, status, _ = await caught(Slotted, ExceptionGroup("one", [Slotted(status=429)]))

    assert (cls, status) == (Slotted, 429)


async def test_classes_of_one_name_are_told_apart_by_their_bases(caught):
    twins = [type("Busy", (base,), {}) for base in (KeyError, OSError, ValueError)]

    cls, *_ = await caught(lambda: twins, twins[1]("later"))

    assert cls is twins[1]


async def test_other_errors_are_retried_and_are_step_failed(caught):
    cls, *_, unused = await caught((OutOfStock,), KeyError(), KeyError())

    assert (cls, unused) == (StepFailed, 0)


async def test_try_again_is_never_taken_for_a_listed_error(caught):
    cls, args, *_ = await caught((Exception,), TryAgain(), KeyError("tea"))

    assert (cls, args) == (Exception, ("tea",))


async def test_a_retry_of_the_agent_runs_the_step_again(app, relay, serve):
    errors = [KeyError("tea")]

    async def order() -> str:
        if errors:
            raise errors.pop()
        return "tea"

    @app.agent("shop")
    async def shop(ctx) -> str:
        return await ctx.options(raises=KeyError).step("order", order)

    await serve()
    with pytest.raises(AgentExited, match="KeyError"):
        await (await relay.spawn(shop, name="shop")).result(60)

    assert await (await relay.retry("shop")).result(60) == "tea"


async def test_what_is_no_class_of_exceptions_is_refused(app, relay, serve):
    @app.agent("shop")
    async def shop(ctx) -> None:
        ctx.options(raises=[KeyError("tea")])

    await serve()

    with pytest.raises(AgentExited, match="raises takes classes of exceptions"):
        await (await relay.spawn(shop)).result(60)

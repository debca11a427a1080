"""Each kind of payload through a real call: to the handler, back to the caller, and to a listener."""

from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import Literal, TypedDict

import msgspec
import pytest
from pydantic import BaseModel, Field

from relay_actors import InvalidInput, InvalidOutput
from tests.behaviour.support import echo

AWKWARD = {
    "big": 2**80 + 1,
    "blob": bytes(range(256)),
    "at": datetime(2030, 1, 2, 3, 4, 5, 678901, UTC),
    "price": Decimal("0.10000000000000000001"),
}


class Model(BaseModel):
    big: int = Field(alias="veryBig")
    blob: bytes
    at: datetime
    price: Decimal


class Struct(msgspec.Struct, rename={"big": "veryBig"}):
    big: int
    blob: bytes
    at: datetime
    price: Decimal


@dataclass
class Data:
    big: int
    blob: bytes
    at: datetime
    price: Decimal


class Typed(TypedDict):
    big: int
    blob: bytes
    at: datetime
    price: Decimal


POINT = {"type": "object", "properties": {"x": {"type": "integer"}}, "required": ["x"]}
KINDS = [
    (Model, Model(veryBig=AWKWARD["big"], **AWKWARD)),
    (Struct, Struct(**AWKWARD)),
    (Data, Data(**AWKWARD)),
    (Typed, AWKWARD),
    (dict[int, set[str]], {1: {"a", "b"}, 2: set()}),
    (tuple[float, list[int], dict[str, int]], (0.1 + 0.2, [], {})),
    (Literal["hot", "cold"] | None, None),
    (bool, False),
    (str, ""),
    (str, 'nul \0, quote ", slash \\/, newline \n, tab \t, \u2028, 𝄞'),
    (str, "larger than a pushed outcome " * 2000),
    (POINT, {"x": 2**63}),
    (True, [{"any": None}]),
]


async def test_every_kind_comes_back_equal_even_after_a_delay(app, relay, serve):
    received = {}

    async def keep(ctx, value):
        received[ctx.id] = value
        return value

    actions = [app.register_action(f"kind-{n}", keep, input=kind, output=kind) for n, (kind, _) in enumerate(KINDS)]
    await serve()

    for action, (_, value) in zip(actions, KINDS, strict=True):
        before = await relay.cursor()
        invocation = await relay.invoke(action, value, delay=0.001)
        output, event = await invocation.result(), await relay.once(action.completed(), after=before)
        for copy in (received[invocation.id], output, event.input, event.output):
            assert (type(copy), copy) == (type(value), value)


async def test_a_raw_schema_guards_both_sides(app, relay, serve):
    app.register_action("in", echo, input=POINT)
    app.register_action("out", echo, output=POINT)
    app.register_action("nothing", echo, input=False)
    await serve()

    with pytest.raises(InvalidInput, match=r"\$\.x"):
        await relay.call("in", {"x": "1"})
    with pytest.raises(InvalidOutput, match=r"\$\.x"):
        await relay.call("out", {"x": "1"})
    with pytest.raises(InvalidInput):
        await relay.call("nothing")


async def test_what_would_not_come_back_equal_is_refused_with_its_path(app, relay, serve):
    values = [float("nan"), float("inf"), "\ud800", object()]
    give = app.register_action("give", lambda ctx, index: {"items": [values[index]]})
    await serve()

    for index, value in enumerate(values):
        with pytest.raises(InvalidInput, match=r"\$\.items\[0\]"):
            await relay.invoke(give, {"items": [value]})
        with pytest.raises(InvalidOutput, match=r"\$\.items\[0\]"):
            await relay.call(give, index)


async def test_names_may_hold_any_text(app, connect, serve):
    name = 'café {1} %s "x":* 𝄞'
    action = app.register_action(name, lambda ctx: ctx.caller.name, available_to=[name])
    relay = await connect(name=name)
    await serve()

    assert await relay.call(name, idempotency_key=name) == name
    assert (await relay.once(action.completed().called_by(name), after="oldest")).action == name

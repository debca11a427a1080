"""Fields that were not given stay so, and a default that a factory made is made once."""

import json
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal
from uuid import UUID, uuid4

import msgspec
import pytest
from pydantic import BaseModel, Field, RootModel

from relay_actors import Conflict, Schema


class Address(BaseModel):
    city: str = "Oslo"
    zip: str | None = Field(None, alias="postCode")


class Change(BaseModel):
    name: str | None = None
    email: str | None = None
    address: Address = Address()


class Approve(BaseModel):
    kind: Literal["approve"] = "approve"


class Reject(BaseModel):
    kind: Literal["reject"] = "reject"


class Wrapped(msgspec.Struct, array_like=True, tag=True):
    change: Change


CHANGE = Change(name='a": \t', email=None, address=Address(postCode="1"))
GIVEN = {"name": 'a": \t', "email": None, "address": {"zip": "1"}}


@pytest.mark.parametrize(
    ("spec", "value", "part"),
    [
        (Change, CHANGE, lambda read: read),
        (Change, {**GIVEN, "address": {"postCode": "1"}}, lambda read: read),
        (Change, {**GIVEN, "address": CHANGE.address}, lambda read: read),
        (dict[int, list[Change]], {1: [Change(), CHANGE]}, lambda read: read[1][1]),
        (RootModel[list[Change]], RootModel[list[Change]]([CHANGE]), lambda read: read.root[0]),
        (Wrapped, Wrapped(CHANGE), lambda read: read.change),
    ],
)
def test_unset_fields_stay_unset_and_are_still_in_the_json(spec, value, part):
    schema = Schema.of(spec)
    data = schema.encode(value, mark_unset=True)
    assert part(schema.decode(data)).model_dump(exclude_unset=True) == GIVEN
    assert json.loads(data) == json.loads(schema.encode(value))


def test_a_flat_model_is_marked_where_its_keys_are_and_not_in_its_text():
    schema, value = Schema.of(Address), Address(city='"postCode":')
    data = schema.encode(value, mark_unset=True)
    assert data == b'{"city":"\\"postCode\\":","postCode": \tnull}'
    assert schema.decode(data).model_dump(exclude_unset=True) == {"city": '"postCode":'}


def test_a_tag_that_was_not_given_still_picks_the_member():
    schema = Schema.of(Annotated[Approve | Reject, Field(discriminator="kind")])
    read = schema.decode(schema.encode(Reject(), mark_unset=True))
    assert (type(read), read.model_fields_set) == (Reject, set())


def test_json_that_is_indented_with_tabs_marks_nothing():
    assert Schema.of(Change).decode('{\n\t"name":\tnull,\n\t"email": null\n}').model_fields_set == {"name", "email"}


async def test_unset_fields_survive_every_kind_of_payload(app, relay, serve):
    @app.action("echo")
    async def echo(ctx, change: Change) -> Change:
        return change

    async def same(change) -> Change:
        return change

    @app.agent("passer")
    async def passer(ctx, change: Change) -> list[Change]:
        message, answer = await ctx.receive(Change), await ctx.ask("Which?", type=Change)
        assert (await ctx.call("echo", change))["address"] == {"city": "Oslo", "postCode": None}
        return [change, message.data, answer, await ctx.call(echo, change), await ctx.step("same", same, change)]

    await serve()
    agent = await relay.spawn("passer", Change(name="a"))
    await agent.send(Change(name="a"))
    await relay.answer(await question_of(agent), Change(name="a"))
    changes = await (await relay.attach(agent.name, passer)).result()
    assert [each.model_fields_set for each in changes] == [{"name"}] * 5


async def test_another_member_of_a_union_is_another_input(app, relay, serve):
    @app.action("decide")
    async def decide(ctx, decision: Approve | Reject) -> str:
        return decision.kind

    await serve()
    assert await relay.call(decide, Approve(), idempotency_key="k") == "approve"
    assert await relay.call("decide", {"kind": "approve"}, idempotency_key="k") == "approve"
    with pytest.raises(Conflict):
        await relay.call(decide, Reject(), idempotency_key="k")


class ModelLine(BaseModel):
    item: str
    id: UUID = Field(default_factory=uuid4)


@dataclass
class DataLine:
    item: str
    id: UUID = field(default_factory=uuid4)


class StructLine(msgspec.Struct, array_like=True):
    item: str
    id: UUID = msgspec.field(default_factory=uuid4)


async def question_of(agent):
    return await anext(event.question_id async for event in agent.events() if event.type == "question.asked")


@pytest.mark.parametrize(
    ("cls", "line"), [(ModelLine, {"item": "tea"}), (DataLine, {"item": "tea"}), (StructLine, ["tea"])]
)
async def test_a_factory_runs_once_across_replays_and_a_retry(app, relay, serve, cls, line):
    seen, is_mended = [], False

    @app.agent("checkout", input=list[cls])
    async def checkout(ctx, lines: Any) -> None:
        message, answer = await ctx.receive(list[cls]), await ctx.ask("Which?", type=list[cls])
        seen.append((lines[0].id, message.data[0].id, answer[0].id))
        await ctx.sleep(0.001)
        assert is_mended

    await serve(force_replay=True)
    agent = await relay.spawn("checkout", [line])
    await agent.send([line])
    await relay.answer(await question_of(agent), [line])
    await agent.wait_for_exit()
    is_mended = True
    await (await relay.retry(agent.name)).wait_for_exit()
    assert len(seen) >= 3
    assert len(set(seen)) == 1
    assert len(set(seen[0])) == 3

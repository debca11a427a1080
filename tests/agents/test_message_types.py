from dataclasses import dataclass
from typing import Generic, NewType, TypeVar

import pydantic
import pytest
from typing_extensions import TypeAliasType

from relay_actors import Agent, messages

A, B = TypeVar("A"), TypeVar("B")


@dataclass
class Approve:
    id: int


@dataclass
class Reject:
    id: int


class Pair(pydantic.BaseModel, Generic[A, B]):
    left: A
    right: B


@pytest.mark.parametrize(
    ("wanted", "other", "meant"),
    [
        (Pair[int, Approve], Pair[int, Reject](left=1, right=Reject(1)), Pair[int, Approve](left=2, right=Approve(2))),
        (Pair[int, int], "text", Pair(left=1, right=2)),
        (Pair, "text", Pair[int, int](left=1, right=2)),
        (TypeAliasType("Consent", Approve | None), Reject(1), Approve(2)),
        (NewType("Consent", Approve), Reject(1), Approve(2)),
    ],
    ids=["two arguments", "sent without arguments", "wanted without arguments", "alias", "NewType"],
)
async def test_a_message_is_known_by_its_class_however_that_is_spelled(app, relay, serve, wanted, other, meant):
    @app.agent("picky")
    async def picky(ctx):
        return (await ctx.receive(wanted, timeout=10)).id

    agent = await relay.spawn(picky)
    await agent.send(other)
    sent = await agent.send(meant)
    await serve()
    assert await agent.result() == sent


@pytest.mark.parametrize("method", ["sent_to", "mentions"])
def test_a_kind_is_refused_where_only_one_agents_name_could_match(method):
    with pytest.raises(TypeError, match=f"{method} takes one agent"):
        getattr(messages(), method)(Agent("scorer"))


async def test_a_kind_is_refused_where_an_argument_wants_one_agent(relay):
    with pytest.raises(TypeError, match="agent= takes one agent"):
        await relay.questions(agent=Agent("scorer"))
    with pytest.raises(TypeError, match="parent= takes one agent"):
        await relay.agents(parent=Agent("scorer"))
    with pytest.raises(TypeError, match="mentions= takes one agent"):
        await relay.send("#crew", "look", mentions=[Agent("scorer")])

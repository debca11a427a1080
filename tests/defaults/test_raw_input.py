"""A key that the type lacks is refused wherever input enters with no type, and nowhere else."""

from dataclasses import dataclass

import pytest
from pydantic import BaseModel

from relay_actors import Action, Agent, InvalidInput
from tests.faults.support import eventually

MISSPELT = {"table": "users", "dryRun": True}


@dataclass
class Purge:
    table: str
    dry_run: bool = False


@dataclass
class NewerPurge(Purge):
    reason: str = "tidying"


async def test_a_call_with_an_unknown_key_is_refused_by_handle_and_by_name(app, relay, serve):
    @app.action("purge")
    async def purge(ctx, what: Purge) -> bool:
        return what.dry_run

    await serve()

    for action in (purge, "purge", Action("purge")):
        with pytest.raises(InvalidInput, match=r'\$.dryRun .*did you mean "dry_run"'):
            await relay.call(action, MISSPELT, timeout=60)
    assert await relay.call("purge", {"table": "users", "dry_run": True}, timeout=60) is True
    assert await relay.call(Action("purge", input=NewerPurge), NewerPurge("users", True), timeout=60) is True


async def test_a_type_that_allows_unknown_keys_gets_them(app, relay, serve):
    class Loose(BaseModel, extra="ignore"):
        table: str

    @app.action("purge")
    async def purge(ctx, what: Loose) -> str:
        return what.table

    await serve()
    assert await relay.call("purge", MISSPELT, timeout=60) == "users"


async def test_input_for_a_function_that_takes_none_is_refused(app, relay, serve):
    @app.action("purge")
    async def purge(ctx) -> str:
        return "purged"

    await serve()
    with pytest.raises(InvalidInput, match="takes no input"):
        await relay.call("purge", {"dry_run": True}, timeout=60)
    assert await relay.call("purge", {}, timeout=60) == "purged"


async def test_a_spawn_with_an_unknown_key_never_runs(app, relay, serve):
    @app.agent("janitor")
    async def janitor(ctx, what: Purge) -> bool:
        return what.dry_run

    await serve()
    ended = await (await relay.spawn("janitor", MISSPELT)).wait_for_result(60)

    assert (ended.cause, ended.error_type) == ("failed", "InvalidInput")
    assert "dryRun" in ended.error
    assert await (await relay.spawn(Agent("janitor", input=NewerPurge), NewerPurge("users", True))).result(60) is True


async def test_a_message_and_an_answer_with_an_unknown_key_are_not_taken(app, relay, serve):
    @app.agent("janitor")
    async def janitor(ctx) -> list[Purge]:
        return [(await ctx.receive(Purge)).data, await ctx.ask("What next?", type=Purge)]

    await serve()
    agent = await relay.spawn(janitor)
    await agent.send(MISSPELT)
    await agent.send({"table": "logs"})
    (question,) = await eventually(relay.questions)
    with pytest.raises(InvalidInput, match="dryRun"):
        await relay.answer(question, MISSPELT)
    await relay.answer(question, {"table": "cache"})

    assert await agent.result(60) == [Purge("logs"), Purge("cache")]
    assert [letter.payload for letter in await relay.dead_letters()] == [MISSPELT]

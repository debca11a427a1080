"""What a caller chooses, a name or a key, gives it nothing of another's."""

from itertools import count

import pytest

from relay_actors import ActionDenied
from tests.server.support import PATIENCE, bearer, read_all

SAID = [{"id": "1", "role": "user", "content": "Go."}]
RUN = {"threadId": "vip", "runId": "1", "messages": SAID, "tools": [], "context": [], "forwardedProps": {}}


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/api/agents", {"kind": "desk", "name": "desk:vip", "input": "Go."}),
        ("/api/chat", {"kind": "desk", "name": "desk:vip", "message": "Go."}),
        ("/ag-ui/desk", RUN),
    ],
)
async def test_naming_an_agent_gives_it_no_right(app, relay, serve, http, path, body):
    refund = app.register_action("refund", lambda ctx: "refunded", available_to=["desk:vip"])

    @app.agent("desk")
    async def desk(ctx, words: str) -> str:
        try:
            return await ctx.call(refund)
        except ActionDenied:
            return "denied"

    await serve()
    assert (await http.post(path, json=body)).is_success
    named_by_ada = await relay.attach("desk:vip")
    assert await named_by_ada.result(PATIENCE) == "denied"
    await named_by_ada.wait_for_exit(PATIENCE)
    named_by_the_app = await relay.spawn(desk, "Go.", name="desk:vip", if_exists="replace")
    assert await named_by_the_app.result(PATIENCE) == "refunded"


async def test_the_key_of_a_call_is_its_callers_own(app, serve, http):
    numbers = count(1)
    app.register_action("next", lambda ctx: next(numbers))
    await serve()
    answers = [
        await http.post("/api/actions/next", json={"idempotency_key": "k"}, headers=bearer(token))
        for token in ("ada-token", "bob-token", "ada-token")
    ]
    assert [each.json()["output"] for each in answers] == [1, 2, 1]


async def test_so_are_the_key_of_a_message_and_the_id_of_a_turn(app, relay, serve, http):
    @app.agent("desk")
    async def desk(ctx) -> None:
        for number in count(1):
            await ctx.reply(await ctx.receive(), number)

    await serve()
    await relay.spawn(desk, name="d")
    replies = []
    for token in ("ada-token", "bob-token", "ada-token"):
        http.headers.update(bearer(token))
        await http.post("/api/agents/d/messages", json={"data": "Hi.", "idempotency_key": "k"})
        turn = await read_all(http, "/api/chat", {"kind": "desk", "name": "d", "message": "Hi.", "id": "k"})
        replies.append(turn[-1]["result"])
    assert replies == [2, 4, 2]

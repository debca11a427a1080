"""The JSON routes."""

import asyncio
from dataclasses import dataclass
from urllib.parse import quote

import pytest

from relay_actors import Agent, Usage
from tests.server.support import bearer, error_of
from tests.support.effects import until


@dataclass
class Count:
    value: int = 0


@dataclass
class Added:
    amount: int


@pytest.fixture
async def served(app, serve):
    gate = asyncio.Event()

    @app.action("double")
    async def double(ctx, number: int) -> int:
        if number < 0:
            await gate.wait()
        return 2 * number

    @app.action("break")
    async def fail(ctx) -> None:
        raise KeyError("lost")

    @app.agent("asker")
    async def asker(ctx, topic: str) -> int:
        return await ctx.ask(f"How many {topic}?", type=int)

    @app.agent("echo")
    async def echo(ctx) -> None:
        while True:
            message = await ctx.receive()
            await ctx.reply(message, [message.sender.name, message.data])

    await serve()
    return gate


async def get(http, path, **params):
    return (await http.get(f"/api/{path}", params=params)).raise_for_status().json()


async def post(http, path, **body):
    return (await http.post(f"/api/{path}", json=body or None)).raise_for_status().json()


async def test_a_call_gives_its_output_or_the_librarys_error(served, http):
    assert (await post(http, "actions/double", input=4))["output"] == 8
    assert error_of(await http.post("/api/actions/triple", json={})) == (404, "action_not_found")
    misfit = await http.post("/api/actions/double", json={"input": "four"})
    assert (error_of(misfit), misfit.json()["error"]["issues"][0]["path"]) == ((422, "invalid_input"), "$")
    failure = await http.post("/api/actions/break", json={})
    assert (error_of(failure), failure.json()["error"]["error_type"]) == ((424, "action_failed"), "KeyError")
    assert (await http.get(f"/api/invocations/{failure.json()['error']['invocation_id']}")).json() == failure.json()


async def test_a_call_that_outlasts_its_wait_can_be_read_later_or_cancelled(served, http):
    pending = await http.post("/api/actions/double", json={"input": -1, "timeout": 0, "idempotency_key": "k"})
    assert (pending.status_code, pending.json()["status"]) == (202, "pending")
    other = (await post(http, "actions/double", input=-2, timeout=0))["id"]
    assert await post(http, f"invocations/{other}/cancel") == {"cancelled": True}
    assert error_of(await http.get(f"/api/invocations/{other}")) == (424, "cancelled")
    served.set()
    done = await get(http, f"invocations/{pending.json()['id']}", timeout=60)
    assert done["output"] == -2
    assert await post(http, "actions/double", input=-1, idempotency_key="k") == done


async def test_an_actors_action_takes_a_key(app, serve, http):
    counter = app.actor("counter", state=Count)

    @counter.apply("added")
    def added(state: Count, event: Added) -> Count:
        return Count(state.value + event.amount)

    @counter.action("add")
    async def add(ctx, amount: int) -> int:
        ctx.record(Added(amount))
        return ctx.state.value

    app.register_action("plain.add", lambda ctx: 1)
    await serve()
    assert [(await post(http, "actions/counter.add", input=2, key=key))["output"] for key in "aba"] == [2, 2, 4]
    assert error_of(await http.post("/api/actions/counter.add", json={"input": "x", "key": "a"}))[0] == 422
    assert error_of(await http.post("/api/actions/counter.sub", json={"key": "a"})) == (404, "action_not_found")
    assert error_of(await http.post("/api/actions/plain.add", json={"key": "a"})) == (404, "action_not_found")
    assert "send its `key`" in (await http.post("/api/actions/counter.add", json={"input": 1})).text
    listed = (await get(http, "actions"))["items"]
    assert [(each["name"], each["actor"]) for each in listed] == [("plain.add", None), ("counter.add", "counter")]


@pytest.mark.parametrize("console", [True, False])
async def test_a_wrong_path_is_told_from_a_wrong_method(gateway, console):
    http = await gateway(console=console)
    assert error_of(await http.post("/api/agent", json={})) == (404, "not_found")
    wrong_method = await http.get("/api/agents/a/release")
    assert (error_of(wrong_method), wrong_method.headers["allow"]) == ((405, "method_not_allowed"), "POST")
    assert (await http.get("/main.js")).status_code == (200 if console else 404)


@pytest.mark.parametrize(
    ("options", "error", "says"),
    [
        ({"allowed_hosts": ["example.com:8443"]}, ValueError, "no scheme or port"),
        ({"allowed_hosts": ["https://example.com"]}, ValueError, "no scheme or port"),
        ({"allowed_hosts": ["*.example.com"]}, ValueError, "no scheme or port"),
        ({"tokens": ["secret"]}, TypeError, "a mapping"),
        ({"tokens": {"secret": True}}, TypeError, "a mapping"),
        ({"max_body_bytes": 0}, ValueError, "max_body_bytes"),
    ],
)
async def test_an_option_that_could_never_work_is_refused_at_once(gateway, options, error, says):
    with pytest.raises(error, match=says):
        await gateway(**options)


async def test_an_allowed_origin_may_be_given_with_capitals(gateway):
    http = await gateway(allowed_origins=["http://App.localhost"])
    response = await http.get("/api/session", headers={"Origin": "http://app.localhost"})
    assert response.headers["access-control-allow-origin"] == "http://app.localhost"


async def test_an_agent_is_spawned_asks_and_gives_its_result(served, http):
    spawn = {"kind": "asker", "input": "owls", "name": "a"}
    assert [(await http.post("/api/agents", json=spawn)).status_code for _ in range(2)] == [201, 200]
    assert error_of(await http.post("/api/agents", json=spawn | {"input": "bats"})) == (409, "conflict")
    assert (await get(http, "agents/a/wait", until="idle", timeout=60))["reason"] == "idle"
    assert await get(http, "agents/a/wait", timeout=0) == {"reason": "timeout"}
    [question] = (await get(http, "questions", agent="a"))["items"]
    assert (await get(http, "overview"))["questions"] == 1

    answers = [await http.post(f"/api/questions/{question['id']}/answer", json={"value": v}) for v in ("x", 3, 4)]
    assert [each.status_code for each in answers] == [422, 204, 409]
    assert (await get(http, "agents/a/wait", until="exit", timeout=60))["exited"]["cause"] == "completed"
    agent = await get(http, "agents/a")
    assert (agent["status"]["state"], agent["result"]["data"], agent["exit"]["cause"]) == ("exited", 3, "completed")
    events = (await get(http, "agents/a/events"))["items"]
    assert [event["by"] for event in events if event["type"] == "question.answered"] == ["ada"]


async def test_an_agent_is_messaged_released_and_retried(served, http):
    first = await post(http, "agents", kind="echo", name="e", budget={"tokens": 5}, deadline=600)
    assert await post(http, "agents/e/requests", data="hi", timeout=60) == {"reason": "reply", "data": ["ada", "hi"]}
    sent = [await post(http, "agents/e/messages", data=1, idempotency_key="k") for _ in range(2)]
    assert sent[0] == sent[1]
    assert await post(http, "agents/e/resume") == {"resumed": False}
    assert await post(http, "agents/e/release", reason="enough") == {"released": True}
    assert (await get(http, "agents/e"))["exit"]["error"] == "enough"
    assert error_of(await http.post("/api/agents/e/messages", json={"data": 1})) == (409, "agent_exited")
    assert (await post(http, "agents/e/retry"))["generation"] != first["generation"]


async def test_an_agent_is_forked_and_retried_at_a_place(app, relay, serve, http):
    numbers = iter(range(1, 9))

    @app.agent("pair")
    async def pair(ctx) -> None:
        await ctx.submit_result([await ctx.step(name, lambda: next(numbers)) for name in "ab"])
        await ctx.receive()

    async def result_of(started):
        return (await get(http, f"agents/{started['name']}/wait"))["result"]["data"]

    await serve()
    assert await result_of(await post(http, "agents", kind="pair", name="p")) == [1, 2]
    fork = await post(http, "agents/p/fork", at="b", budget={"tokens": 5})
    assert await result_of(fork) == [1, 3]
    assert (await get(http, f"agents/{fork['name']}"))["status"]["forked_from"] == "p"
    assert await result_of(await post(http, "agents/p/fork", at="b", outcome=None)) == [1, None]
    assert error_of(await http.post("/api/agents/p/fork", json={"at": "c"})) == (404, "not_found")
    named = [await post(http, "agents/p/fork", at="b", outcome=9, name="again") for _ in range(2)]
    assert [(each["name"], each["created"]) for each in named] == [("again", True), ("again", False)]
    viewed = await http.post("/api/agents/p/fork", json={"at": "b", "outcome": 7}, headers=bearer("viewer-token"))
    assert error_of(viewed) == (403, "read_only")
    await post(http, "agents/p/release")
    assert await result_of(await post(http, "agents/p/retry", at="b")) == [1, 4]


async def test_an_agent_blocks_on_a_failure_and_is_resumed(app, relay, serve, http):
    divisors = [1, 0]

    @app.agent("fragile")
    async def fragile(ctx) -> int:
        return 6 // divisors[-1]

    await serve()
    await post(http, "agents", kind="fragile", name="f", on_failure="block")
    assert (await relay.once("agent.blocked", 60, after="oldest")).failure
    divisors.pop()
    assert error_of(await http.post("/api/agents/f/resume", json={"keep": True})) == (409, "conflict")
    assert await post(http, "agents/f/resume") == {"resumed": True}
    assert (await get(http, "agents/f/wait"))["result"]["data"] == 6


@pytest.mark.parametrize("name", ["a/events", "a%2Fb", "100%", "ü <b>?#"])
async def test_any_name_can_be_addressed(relay, http, name):
    await relay.spawn(Agent("idle"), name=name)
    assert (await get(http, f"agents/{quote(name, safe='')}"))["status"]["name"] == name


async def test_agents_and_events_come_in_pages(served, http):
    for name in "abc":
        await post(http, "agents", kind="asker", input=name, name=name)
    await post(http, "agents", kind="echo")
    await get(http, "agents/a/wait", until="idle", timeout=60)

    async def paged(path, **params):
        pages = [await get(http, path, limit=2, **params)]
        while pages[-1]["next"]:
            pages.append(await get(http, path, limit=2, after=pages[-1]["next"], **params))
        assert len(pages) > 1
        return [item for page in pages for item in page["items"]]

    assert sorted(each["name"] for each in await paged("agents", kind="asker")) == ["a", "b", "c"]
    assert await paged("agents/a/events", children=True) == (await get(http, "agents/a/events", children=True))["items"]


async def test_dead_letters_are_listed_redriven_and_discarded(app, relay, serve, http):
    handled, mended = [], asyncio.Event()
    ping = app.register_action("ping", lambda ctx: None)

    @app.listener(ping.completed(), group="fussy", retries=0)
    async def fussy(ctx, event):
        if not mended.is_set():
            raise RuntimeError("not yet")
        handled.append(event.id)

    await serve()
    await asyncio.gather(relay.call(ping), relay.call(ping))
    letters = []
    while len(letters) < 2:  # Nothing announces a dead letter.
        letters = (await get(http, "dead-letters"))["items"]
        await asyncio.sleep(0.02)
    mended.set()
    assert await post(http, f"dead-letters/{letters[0]['id']}/redrive") == {"invocation_id": None}
    assert (await http.delete(f"/api/dead-letters/{letters[1]['id']}")).json() == {"discarded": True}
    await until(lambda: handled, "the redriven event")
    assert await get(http, "dead-letters") == {"items": [], "next": None}


@pytest.mark.parametrize(
    "body",
    [
        '{"kind": "echo", "nmae": "a"}',
        '{"kind": "echo", "name": "\\ud800"}',
        '{"kind": "echo", "\\ud800": 1}',
        '{"kind": "echo", "input": NaN}',
        '{"kind": "echo", "deadline": 1e999}',
        '{"kind": "echo", "result_schema": {"type": 3}}',
        '{"kind": "echo", "input": ' + "[" * 100_000,
        b"\xff",
    ],
    ids=lambda body: ascii(body[:40]),
)
async def test_a_malformed_request_is_told_what_is_wrong_and_starts_nothing(served, http, body):
    response = await http.post("/api/agents", content=body, headers={"Content-Type": "application/json"})
    assert response.status_code in (400, 422)
    assert response.json()["error"]["message"]
    assert (await get(http, "agents"))["items"] == []


async def test_an_actor_is_shown_with_its_saved_state(app, relay, serve, http):
    counter = app.actor("tally", state=int)

    @counter.apply("added")
    def added(state, event: int):
        return state + event

    add = counter.action("add")(lambda ctx, amount: ctx.record(amount))
    worker = await serve(drain=30)
    await relay.call(add.key("a"), 5)
    await worker.__aexit__()
    saved = (await http.get("/api/agents/tally%2Fa")).json()["saved_state"]
    assert (saved["data"], saved["current"]) == (5, True)


async def test_a_budget_pauses_and_is_raised_and_a_limit_is_given_tokens(app, relay, serve, http):
    @app.agent("spender", concurrency=1)
    async def spender(ctx) -> str:
        await ctx.spend(Usage(input_tokens=100))
        await ctx.sleep(0)
        return "done"

    await serve()
    budget = {"tokens": 50, "on_exceeded": "pause"}
    await http.post("/api/agents", json={"kind": "spender", "name": "s", "budget": budget})
    await relay.once("agent.paused", 30, after="oldest")
    assert error_of(await http.post("/api/agents/s/resume")) == (409, "conflict")
    assert (await http.post("/api/agents/s/resume", json={"budget": {"tokens": 200}})).json() == {"resumed": True}
    assert await (await relay.attach("s")).result(30) == "done"

    assert (await http.put("/api/limits/agent:spender", json={"tokens": "2M"})).status_code == 400
    assert (await http.put("/api/limits/agent:spender", json={"tokens": "2M/min"})).status_code == 204
    assert "2M/min" in [each["tokens"] for each in (await http.get("/api/limits")).json()["items"]]

import logging
from contextvars import ContextVar

import pytest

from relay_actors.integrations.logs import WorkFilter

log = logging.getLogger("an app")


@pytest.fixture
def records():
    records, handler = [], logging.Handler()
    handler.emit = records.append
    handler.addFilter(WorkFilter())
    logging.getLogger().addHandler(handler)
    yield records
    logging.getLogger().removeHandler(handler)


async def test_records_name_their_work_in_handlers_steps_and_threads(app, relay, serve, records):
    @app.action("save")
    def save(ctx) -> str:
        log.warning("handler")
        return ctx.id

    @app.agent("scorer")
    async def scorer(ctx) -> str:
        log.warning("agent")
        await ctx.step("research", lambda: log.warning("step"))
        return await ctx.call(save)

    @app.listener(save.completed(), group="audit")
    async def audit(ctx, event):
        log.warning("listener")

    worker = await serve()
    call = await (await relay.spawn(scorer, name="lead-17")).result()
    await worker.catch_up()
    log.warning("outside", extra={"agent": "my own"})

    said = {record.msg: record for record in records}
    assert said["agent"].work == "agent=lead-17"
    assert (said["step"].agent, said["step"].step, said["step"].invocation) == ("lead-17", "research", None)
    assert (said["handler"].action, said["handler"].invocation) == ("save", call)
    assert said["listener"].work == f"listener=audit event={(await relay.once(save.completed(), after='oldest')).id}"
    assert (said["outside"].agent, said["outside"].work) == ("my own", "")


async def test_a_context_variable_that_an_agent_sets_lasts_into_its_steps(app, relay, serve):
    tenant = ContextVar("tenant", default="none")

    @app.agent("binder")
    async def binder(ctx) -> str:
        tenant.set("acme")
        await ctx.now()
        return await ctx.step("read", lambda: tenant.get())

    await serve()
    assert await (await relay.spawn(binder)).result() == "acme"


@pytest.mark.parametrize("options", [{"linger": 0}, {"force_replay": True}], ids=["evicted", "forced"])
async def test_each_line_of_an_agent_is_logged_once_however_often_it_replays(app, relay, serve, records, options):
    passes = []

    @app.agent("talker")
    async def talker(ctx) -> None:
        passes.append(ctx.replaying)
        log.warning("start")
        for number in range(2):
            await ctx.receive()
            log.warning("received %d", number)
            await ctx.step("work", lambda: None)
            log.warning("worked %d", number)
        raise OSError("down")

    await serve(**options)
    agent = await relay.spawn(talker, name="chatty")
    for _ in range(2):
        await agent.wait_for_idle()
        await agent.send("go")
    await agent.wait_for_exit()

    assert passes[:3] == [False, True, True]
    lines = ["start", "received 0", "worked 0", "received 1", "worked 1", "The agent 'chatty' failed: OSError: down"]
    assert [record.getMessage() for record in records if record.agent == "chatty"] == lines

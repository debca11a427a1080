"""Replaying a saved log against other code."""

import asyncio
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner

from relay_actors import App, InvalidInput, NotFound, Relay, Worker
from relay_actors.cli.main import group
from relay_actors.llm import llm_agent
from relay_actors.testing import ScriptedModel, Testbed, replay_log, save_log, tool_call

ran = []


async def do(what: str) -> int:
    ran.append(what)
    return len(what)


async def as_list(what: str) -> list[str]:
    return [what]


def app_of(function):
    app = App()
    app.agent("order")(function)
    app.register_action("mail", lambda ctx, text: ran.append("mail"))

    @app.agent("child")
    async def child(ctx) -> None:
        await ctx.submit_result(1)
        await ctx.receive()

    return app


async def middle(ctx):
    await ctx.now()
    await asyncio.gather(ctx.call("mail", "hi"), (await ctx.spawn("child")).result())


async def original(ctx, lap: int):
    if not lap:
        await ctx.continue_as_new(1)
    await ctx.step("reserve", do, "tea")
    await middle(ctx)
    await ctx.step("charge", do, "card")
    await ctx.receive()


async def longer(ctx, lap: int):
    await ctx.progress("starting")
    await original(ctx, lap)
    await ctx.step("ship", do, "post")


async def without_a_step(ctx, lap: int):
    await middle(ctx)
    await ctx.step("charge", do, "card")
    await ctx.receive()


async def with_a_last_step(ctx, lap: int):
    await ctx.step("reserve", do, "tea")
    await middle(ctx)
    await ctx.step("charge", do, "card")
    await asyncio.gather(ctx.step("ship", do, "post"), ctx.call("mail", "shipped"))


async def other_arguments(ctx, lap: int):
    await ctx.progress("starting")
    await ctx.step("reserve", do, "coffee")


async def other_return_type(ctx, lap: int):
    await ctx.step("reserve", as_list, "tea")


async def other_input(ctx, lap: list[int]): ...


async def without_now(ctx, lap: int):
    await ctx.step("reserve", do, "tea")
    await ctx.call("mail", "hi")


async def renamed(ctx, lap: int):
    await ctx.step("hold", do, "tea")
    await middle(ctx)
    await ctx.step("charge", do, "card")
    await ctx.receive()


async def with_a_first_step(ctx, lap: int):
    await ctx.step("greet", do, "hello")
    await original(ctx, lap)


async def broken(ctx, lap: int):
    return (await ctx.step("reserve", do, "tea"))["id"]


async def raising(ctx, lap: int):
    await ctx.step("reserve", do, "tea")
    await middle(ctx)
    return {}["card"]


async def with_deps(ctx, lap: int):
    await ctx.deps.original(ctx, lap)


app, changed = app_of(original), app_of(other_arguments)


@pytest.fixture(scope="module")
def saved(server, tmp_path_factory):
    """The log of a living agent on a real Redis."""
    path = tmp_path_factory.mktemp("logs") / "order.jsonl"

    async def produce():
        async with Relay(server.url, namespace="replays") as relay, Worker(app, relay):
            agent = await relay.spawn("order", 0, name="order/17")
            async for event in agent.events():
                if event.type == "agent.idle" and [wait.type for wait in event.waiting_on] == ["message"]:
                    break
            await save_log(relay, agent.name, path)

    asyncio.run(produce())
    return path


@pytest.mark.parametrize(
    ("function", "verdict", "reason"),
    [
        (original, "safe", "matched: 6."),
        (longer, "safe", "matched: 6."),
        (with_a_last_step, "safe", "matched: 6."),
        (without_a_step, "safe", "no longer makes step 'reserve'"),
        (other_arguments, "blocks", "'reserve', but the code now makes it otherwise. What differs: argument 1."),
        (other_return_type, "blocks", "no longer fits its return type"),
        (other_input, "blocks", "an input that no longer fits"),
        (without_now, "blocks", "The log has now, but the code went on to call 'mail'"),
        (renamed, "blocks", "makes step 'hold' in its place"),
        (with_a_first_step, "undecided", "makes step 'greet'"),
        (broken, "blocks", "TypeError: 'int' object is not subscriptable"),
        (raising, "fails", "The code fails with KeyError"),
        (with_deps, "blocks", "give deps or open the lifespan"),
    ],
)
async def test_the_verdict_comes_with_its_reason_and_nothing_runs(saved, function, verdict, reason):
    ran.clear()

    report = await replay_log(app_of(function), saved)

    assert (report.verdict, bool(report)) == (verdict, verdict == "safe"), report
    assert reason in str(report)
    assert ran == []


async def test_deps_are_given_or_the_lifespan_is_opened_only_when_asked(saved):
    opened, deps = [], sys.modules[__name__]

    class Lifespan:
        async def __aenter__(self):
            opened.append(True)
            return deps

        async def __aexit__(self, *_): ...

    app = App(lifespan=Lifespan())
    app.include(app_of(with_deps))

    assert await replay_log(app, saved, deps=deps)
    assert not opened
    assert await replay_log(app, saved, lifespan=True)
    assert "no agent of the kind 'order'" in (await replay_log(App(), saved)).reason


async def test_an_agent_that_failed_or_was_retried_replays_on_its_own_code(tmp_path):
    async with Testbed(app_of(broken)) as bed:
        await bed.relay.spawn("order", 0, name="order")
        await bed.settle()
        await save_log(bed.relay, "order", tmp_path / "failed")
        await bed.deploy(app_of(with_a_last_step))
        await (await bed.relay.retry("order")).wait_for_exit(60)
        await save_log(bed.relay, "order", tmp_path / "retried")
        with pytest.raises(NotFound):
            await save_log(bed.relay, "nobody", tmp_path / "nobody")

    assert await replay_log(app_of(broken), tmp_path / "failed")
    report = await replay_log(app_of(with_a_last_step), tmp_path / "retried")
    assert (report.verdict, report.unmatched) == ("safe", ())


@pytest.mark.parametrize("how", ["fork", "retry"])
async def test_a_run_that_has_yet_to_begin_is_replayed_with_what_it_will_keep(tmp_path, how):
    async with Testbed(app) as bed:
        source = await bed.relay.spawn("order", 1, name="order")
        await bed.settle()
        await source.release()
        await bed.deploy(App())
        agent = await (bed.relay.fork(source, "charge") if how == "fork" else bed.relay.retry("order"))
        await save_log(bed.relay, agent.name, tmp_path / "log")

    assert await replay_log(app, tmp_path / "log")
    report = await replay_log(app_of(broken), tmp_path / "log")
    assert (report.verdict, "not subscriptable" in report.reason) == ("fails", True), report


async def test_a_model_agent_saved_at_any_moment_replays_without_its_model_or_tools(relay_testbed, tmp_path):
    app, path = App(), tmp_path / "log"
    model = ScriptedModel(["Both.", tool_call("do", {"what": "a"}), tool_call("do", {"what": "b"})], "Done")
    chat = llm_agent(app, "chat", chat=True, adapter=model, tools=[do], input=str, parallel=True)
    bed = await relay_testbed(app)
    assert await (await bed.relay.spawn(chat, name="chat")).request("Go", 60) == "Done"
    await save_log(bed.relay, "chat", path)
    header, *entries = path.read_text().splitlines()
    ran.clear()

    for count in range(1, len(entries) + 1):
        path.write_text("\n".join([json.dumps(json.loads(header) | {"entries": count}), *entries[:count]]))
        report = await replay_log(app, path)
        assert (report.verdict, report.unmatched) == ("safe", ()), report

    assert report.matched >= 5
    assert (ran, len(model.requests)) == ([], 2)


async def test_a_damaged_file_is_refused_and_never_called_safe(saved, tmp_path):
    lines = saved.read_text().splitlines()
    for text, message in [
        ("", "is not a log"),
        ("\n".join(lines[1:]), "is not a log"),
        ("\n".join(lines[:3]), "has 2 of its"),
        (lines[0].replace('_log":2', '_log":3'), "newer release"),
    ]:
        (tmp_path / "log").write_text(text)
        with pytest.raises(InvalidInput, match=message):
            await replay_log(app, tmp_path / "log")


def test_the_commands_save_a_kind_and_judge_a_deploy(saved, server, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(sys, "path", list(sys.path))
    caplog.set_level("WARNING", "relay_actors")  # So that it is put back after `replay` has changed it.

    def run(*arguments):
        with ThreadPoolExecutor() as thread:
            return thread.submit(CliRunner().invoke, group, list(map(str, arguments)), catch_exceptions=False).result()

    saving = run("save-log", "--kind", "order", "--to", tmp_path, "--url", server.url, "--namespace", "replays")
    assert saving.stdout == f"{tmp_path}/order%2F17.jsonl\n", saving.stderr

    assert run("replay", "tests.testing.test_replays:app", tmp_path).exit_code == 0
    refused = run("replay", "tests.testing.test_replays:changed", tmp_path, "--json")
    assert (refused.exit_code, json.loads(refused.stdout)["verdict"]) == (1, "blocks")

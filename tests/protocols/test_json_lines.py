"""`run` and `attach`, driven as a script drives them."""

import json
import signal
import subprocess
import sys

import pytest

from relay_actors import App
from relay_actors.processes import Command, cli_agent
from tests.protocols import json_lines_app
from tests.protocols.support import INPUT, OUTPUT, ROOT, command, session

HERE = ("--app", "tests.protocols.json_lines_app:app")


@pytest.fixture
def app():
    return json_lines_app.app


def versioned(type, **members):
    return {"schemaVersion": "1.0.0", "type": type, **members}


def legacy(response, **members):
    return {"type": "askResponse", "askResponse": response, **members}


FORMS = {
    "versioned": [
        versioned("approval", unknown="is ignored"),
        versioned("rejection"),
        versioned("response", response="messageResponse", content="Kick-off"),
        versioned("response", response="objectResponse", content='{"hour": 9}'),
        versioned("user_input", content="Thanks.", images=["a.png"]),
        versioned("abort"),
    ],
    "legacy": [
        {"type": "respondToApproval", "approved": True},
        legacy("noButtonClicked"),
        legacy("messageResponse", text="Kick-off"),
        legacy("objectResponse", text='{"hour": 9}'),
        {"type": "askResponse", "text": "Thanks.", "images": ["a.png"]},
        {"type": "cancelTask"},
    ],
}


@pytest.mark.parametrize("form", FORMS)
async def test_a_script_drives_a_whole_run(serve, backend, form):
    approve, reject, title, slot, follow_up, abort = FORMS[form]
    await serve()
    async with command(backend, "run", "planner", "42", "--json-io") as run:
        assert (await run.until("user.message"))["content"] == "42"
        asked = await run.until("user.approval", type="ask", content="Book it?")
        run.write(approve)
        await run.until("tool.approved", questionId=asked["questionId"])
        await run.until("user.approval", content="Invite everyone?")
        run.write(reject)
        await run.until("tool.rejected")
        await run.until("user.message", type="ask", content="What title?")
        run.write(title)
        assert "hour" in (await run.until("user.message", type="ask"))["metadata"]["schema"]["properties"]
        run.write(slot)
        assert (await run.until("assistant.completion"))["metadata"]["data"] == [True, False, "Kick-off", 9]
        await run.until("system.ready")
        run.write(follow_up)
        noted = await run.until("assistant.message")
        assert noted["metadata"]["data"] == {"noted": {"text": "Thanks.", "images": ["a.png"]}}
        run.write(abort)
        assert (await run.until("task.completed"))["metadata"]["cause"] == "released"
        assert await run.end() == 1
    assert run.lines[0]["event"] == "system.welcome"
    assert [line for line in run.lines if line["event"] == "system.error"] == []


MALFORMED = [
    ({"type": "respondToApproval", "approved": "false"}, "$.approved"),
    ({"type": "respondToApproval", "approved": 1}, "$.approved"),
    ({"schemaVersion": "2.0.0", "type": "approval"}, "$.schemaVersion"),
    ({"schemaVersion": None, "type": "cancelTask"}, "$.schemaVersion"),
    ({"type": "approval"}, "$.type"),
    (versioned("response"), "response"),
    (versioned("user_input", content=7), "$.content"),
    ([], "object"),
]
UNTIMELY = [
    (versioned("approval", questionId="another"), "'another'"),
    (versioned("response", response="objectResponse", content="true"), "no question that takes JSON"),
    (versioned("response", response="retry_clicked"), "nothing to retry"),
    (versioned("user_input"), "no text"),
]


async def test_a_bad_line_gets_an_error_approves_nothing_and_the_run_goes_on(serve, relay):
    await serve()
    async with session(relay, await relay.spawn("asker", "Pay?")) as run:
        await run.until("user.approval")
        for text in (b"{not json", b"\xff\xfe", b"[" * 100_000):
            run.write_raw(b" \n" + text)
            await run.until("system.error", source="cli")
        for line, complaint in MALFORMED + UNTIMELY:
            assert INPUT.is_valid(line) == ((line, complaint) in UNTIMELY)
            run.write_raw(json.dumps(line).encode())
            assert complaint in (await run.until("system.error"))["content"]
        run.write({"type": "respondToApproval"})
        assert (await run.until("assistant.completion"))["metadata"]["data"] is False
        assert await run.end() == "completed"


async def test_an_answer_may_name_its_question_among_those_of_descendants(serve, relay):
    await serve()
    stranger = await relay.spawn(json_lines_app.asker, "stranger")
    await stranger.wait_for_idle(60)
    async with session(relay, await relay.spawn("pair")) as run:
        older, newer = await run.until("user.approval"), await run.until("user.approval")
        run.write(versioned("approval", questionId=newer["questionId"]))
        run.write(versioned("rejection"))
        answers = (await run.until("assistant.completion"))["metadata"]["data"]
        assert dict(zip(("left", "right"), answers, strict=True)) == {older["content"]: False, newer["content"]: True}
    assert [question.agent for question in await relay.questions()] == [stranger.name]


async def test_retry_clicked_retries_a_failed_agent(serve, relay):
    await serve()
    async with session(relay, await relay.spawn("flaky")) as run:
        await run.until("task.checkpoint")
        assert "the first go fails" in (await run.until("system.error"))["content"]
        await run.until("task.completed")
        run.write(legacy("retry_clicked"))
        await run.until("task.resumed")
        await run.until("assistant.completion", content="second go")
        assert await run.end() == "completed"


def delta(type, id, text, request="r"):
    return [f"{type}.delta", {"id": id, "delta": text, "request": request}]


STORY = [
    (["model.requested", {"id": "r", "model": "m"}], ["api.request_started"]),
    (delta("text", "t", "Hel"), ["assistant.message Hel..."]),
    (["model.failed", {"id": "r", "error": "cut"}], ["assistant.message Hel", "api.request_failed"]),
    (["model.requested", {"id": "r", "model": "m"}], ["api.request_retried"]),
    (delta("reasoning", "k", "Hm"), ["assistant.reasoning Hm..."]),
    (delta("text", "t", "Hi"), ["assistant.reasoning Hm", "assistant.message Hi..."]),
    (delta("text", "t", " you"), ["assistant.message Hi you..."]),
    (["text.completed", {"id": "t", "text": "Hi you", "mood": "warm"}], ["assistant.message Hi you"]),
    (["text.completed", {"id": "u", "text": ""}], ["system.empty"]),
    (["model.completed", {"id": "r"}], ["api.request_completed"]),
    (["tool.called", {"id": "c", "name": "ls", "arguments": {}}], ["tool.request"]),
    (["tool.progress", {"id": "c", "name": "ls", "value": 1}], ["tool.output ..."]),
    (["tool.completed", {"id": "c", "name": "ls", "value": "a\x9b", "error": None}], ["tool.output a\x9b"]),
    (["tool.progress", {"id": "c", "name": "ls", "value": 2}], ["unknown"]),
    # A call that is made again ends its first attempt.
    (["tool.called", {"id": "d", "name": "ls"}], ["tool.request"]),
    (["tool.called", {"id": "d", "name": "ls"}], ["tool.output it was cut short, and is tried again", "tool.request"]),
    (["tool.completed", {"id": "d", "value": "b"}], ["tool.output b"]),
    # A call that outlives its sub-agent ends once.
    (["subagent.started", {"id": "s"}], ["system.info"]),
    (["tool.called", {"id": "e", "name": "ls", "subagent": "s"}], ["tool.request"]),
    (["subagent.finished", {"id": "s"}], ["system.info"]),
    (["tool.completed", {"id": "e", "error": "late", "subagent": "s"}], ["tool.output late"]),
    (["history.compacted", {"id": "h"}], ["context.condensed"]),
    (["history.truncated", {"id": "h"}], ["context.truncated"]),
    (["weather.changed", {"to": "rain"}], ["unknown"]),
    (delta("text", "v", "Bye"), ["assistant.message Bye...", "assistant.completion done", "assistant.message Bye"]),
]


async def test_a_log_gives_its_events_and_the_same_lines_again_on_attach(backend):
    events = json.dumps([event for event, _ in STORY])
    async with command(backend, "run", "script", events, "--name", "told", "--json", *HERE) as run:
        assert await run.end() == 0
        assert b"noise from the app" in await run.process.stderr.read()
    async with command(backend, "attach", "told", "--json") as attached:
        assert await attached.end() == 0

    assert attached.lines[1:] == run.lines[1:]
    lines = run.lines[3:-1]
    told = [f"{line['event']} {line.get('content', '')}{'...' * line['partial']}".strip() for line in lines]
    assert told == [each for _, expected in STORY for each in expected]
    abandoned, whole = (lines[told.index(f"assistant.message {text}")] for text in ("Hel", "Hi you"))
    assert abandoned["metadata"]["abandoned"]
    assert [line["content"] for line in lines if line["messageId"] == whole["messageId"]] == ["Hi", "Hi you", "Hi you"]
    assert whole["metadata"]["mood"] == "warm"
    assert [line["metadata"] for line in lines if line["logEvent"] == "weather.changed"] == [{"to": "rain"}]


async def test_an_abort_ends_each_open_sub_agent_and_tool_call_once_in_descendants_too(serve, relay):
    await serve()
    async with session(relay, await relay.spawn("digger", 1)) as run:
        await run.until("user.approval")
        run.write(versioned("abort"))
        assert await run.end() == "released"

    agents = {line["agent"] for line in run.lines[1:]}
    assert (len(agents), run.lines[-1]["event"]) == (2, "task.completed")
    for agent in agents:
        ends = [
            (line["logEvent"], line["metadata"]["id"], "released" in line["metadata"].get("error", ""))
            for line in run.lines[1:]
            if line["agent"] == agent and line["logEvent"] in ("subagent.finished", "tool.completed")
        ]
        assert ends == [
            ("subagent.finished", "done", False),
            ("subagent.finished", "dig", True),
            ("tool.completed", "dig", True),
        ]


async def test_the_partial_lines_of_a_long_text_stay_in_proportion_to_it(serve, relay):
    await serve()
    agent = await relay.spawn(json_lines_app.script, [tuple(delta("text", "t", "x" * 2000))] * 300)
    async with session(relay, agent) as attached:
        await attached.end()
    lengths = [len(line["content"]) for line in attached.lines if line["event"] == "assistant.message"]
    assert lengths[-1] == 600_000
    assert sum(lengths) < 20 * 600_000


async def test_ctrl_c_leaves_the_agent_and_attach_takes_up_its_question(serve, backend):
    await serve()
    async with command(backend, "run", "asker", "Pay?", "--name", "payer", "--json-io") as run:
        await run.until("user.approval")
        run.process.send_signal(signal.SIGINT)
        assert await run.end() == 130
    async with command(backend, "attach", "payer", "--json-io") as attached:
        attached.write(legacy("yesButtonClicked"))
        attached.process.stdin.close()
        assert (await attached.until("assistant.completion"))["metadata"]["data"] is True
        assert await attached.end() == 0


@pytest.mark.parametrize("verb", ["run", "attach"])
async def test_a_name_that_is_unknown_is_an_error_line_and_exit_code_2(backend, relay, verb):
    async with command(backend, verb, "nobody", "--json") as run:
        assert "'nobody'" in (await run.until("system.error"))["content"]
        assert await run.end() == 2


async def test_the_terminal_chat_asks_in_words_and_lets_no_text_steer_the_terminal(serve, relay, backend):
    await serve()
    agent = await relay.spawn(json_lines_app.planner, "\x1b[2Jparty")
    async with command(backend, "attach", agent.name) as chat:
        shown = b""
        for prompt, typed in [
            (b"? Book it? [y/n]", b"maybe"),
            (b"! answer y or n", b"y"),
            (b"? Invite everyone?", b"No"),
            (b"? What title?", b"yes"),
            (b"? When? [JSON", b'{"hour": "noon"}'),
            (b"$.hour", b'{"hour": 12}'),
            (b'= [true,false,"yes",12]', b"/abort"),
        ]:
            shown += await chat.process.stdout.readuntil(prompt)
            chat.write_raw(typed)
        assert await chat.process.wait() == 1
    assert b"> \\x1b[2Jparty" in shown


async def test_piped_text_is_answered_and_then_the_chat_is_left_waiting(serve, backend):
    app, shout = App(), Command([sys.executable, "-I", "-S", "-c", "print(input().upper())"])
    cli_agent(app, "shout", shout, chat=True, input=str | None)
    await serve(app)
    async with command(backend, "run", "shout", "--name", "echo") as chat:
        shown, errors = await chat.process.communicate(b"one\ntwo\n")
    said = shown.decode().splitlines()[1:]
    assert said == ["> one", '"ONE"', "> two", '"TWO"', "  echo goes on, and waits for a message"]
    assert (chat.process.returncode, errors) == (0, b"")


def test_the_published_schemas_are_valid_and_current():
    for validator in (INPUT, OUTPUT):
        validator.check_schema(validator.schema)
    subprocess.run([sys.executable, ROOT / "scripts/json-lines-schemas", "--check"], check=True)


async def test_text_answers_a_question_whose_choices_have_titles_or_a_definition(serve, relay):
    await serve()
    async with session(relay, await relay.spawn("picker")) as run:
        for size in "ls":
            await run.until("user.message", type="ask")
            run.write(versioned("user_input", content=size))
        assert (await run.until("assistant.completion"))["metadata"]["data"] == ["l", "s"]


async def test_a_turn_is_stopped_by_a_line_or_by_the_command_and_a_picture_reaches_the_model(serve, backend):
    await serve()
    async with command(backend, "run", "looker", "--name", "looker", "--json-io") as run:
        run.write(versioned("user_input", content="One"))
        await run.until("assistant.message", content="Thinking")
        run.write(versioned("stop"))
        assert (await run.until("system.info", content="the turn was stopped"))["metadata"] == {"code": "stopped"}

        run.write(versioned("user_input", content="Two"))
        await run.until("assistant.message", content="Thinking")
        async with command(backend, "stop", "looker") as stop:
            assert await stop.process.wait() == 0
        await run.until("system.info", content="the turn was stopped")

        run.write(versioned("user_input", content="What is it?", images=["data:image/png;base64,aGk="]))
        await run.until("assistant.message", content="Text Image")
    assert not [each for each in run.lines if each["event"] == "unknown"]


async def test_a_line_interrupts_a_turn_and_a_background_childs_result_comes_later(serve, relay):
    await serve()
    async with session(relay, agent := await relay.spawn("manager")) as run:
        run.write(versioned("user_input", content="Dig"))
        await run.until("assistant.message", content="Begun")
        run.write(versioned("user_input", content="And?"))
        await run.until("system.info", content="the turn was stopped")
        await run.until("assistant.message", content="Waiting.")
        [child] = await relay.agents(parent=agent.name)
        await relay.send(child.name, "gold")
        await run.until("assistant.message", content="Rich!")

"""schemas/events and schemas/entries describe what the engine really writes."""

import asyncio
import json
import shutil
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator, ValidationError, validators

from relay_actors import ActionDenied, ActionFailed, App, InvalidInput, Relay, StepFailed, Worker, step_id
from relay_actors.model.events.events import EVENT_TYPES
from relay_actors.store.keys import LANES

ROOT = Path(__file__).parents[2]
SCHEMAS = ROOT / "schemas"


def check_content(validator, subschema, instance, schema):
    try:
        yield from validator.descend(json.loads(instance), subschema)
    except json.JSONDecodeError:
        yield ValidationError(f"{instance!r} is not JSON")


def check_no_other_properties(validator, properties, instance, schema):
    yield from Draft202012Validator.VALIDATORS["properties"](validator, properties, instance, schema)
    if "additionalProperties" not in schema and (unknown := instance.keys() - properties.keys()):
        yield ValidationError(f"the schema does not describe {sorted(unknown)}")


# The published schemas let a later release add fields. This release must have described all of its own.
Strict = validators.extend(
    Draft202012Validator, {"contentSchema": check_content, "properties": check_no_other_properties}
)


def validator_of(folder, name):
    schema = json.loads((SCHEMAS / folder / f"{name}.json").read_text())
    Draft202012Validator.check_schema(schema)
    del schema["$schema"]  # which would select the plain validator again
    return Strict(schema)


def check(root):
    return subprocess.run([sys.executable, root / "scripts/schemas", "--check"], capture_output=True, text=True)


def test_the_committed_schemas_are_those_of_the_code():
    done = check(ROOT)

    assert done.returncode == 0, done.stderr


def test_the_check_names_edited_missing_and_left_over_files(tmp_path):
    shutil.copytree(SCHEMAS, tmp_path / "schemas")
    (tmp_path / "scripts").mkdir()
    shutil.copy(ROOT / "scripts/schemas", tmp_path / "scripts")
    (tmp_path / "schemas/entries/log.json").write_text("{}")
    (tmp_path / "schemas/events/agent.idle.json").rename(tmp_path / "schemas/events/old.json")

    done = check(tmp_path)

    assert done.returncode == 1
    assert "entries/log.json, events/agent.idle.json, events/old.json." in done.stderr


@dataclass
class Note:
    text: str


@dataclass
class Count:
    notes: int = 0


class VariedRun:
    """Causes every type of event, and reads the streams at moments when the short-lived ones hold entries."""

    def __init__(self, relay, redis):
        self.relay, self.redis = relay, redis
        self.entries = defaultdict(list)
        self.argument = "first"
        self.app = app = App()
        counter = app.actor("counter", state=Count)

        @counter.apply("noted")
        def noted(state: Count, event: Note) -> Count:
            return Count(state.notes + 1)

        @counter.action("note")
        async def note(ctx, text: str) -> int:
            ctx.record(Note(text))
            return ctx.state.notes

        @app.action("invert", retries=1, backoff=0.01, policy=lambda ctx, n: n >= 0 or "negative")
        async def invert(ctx, n: int) -> float:
            await ctx.progress("working")
            return 1 / n

        @app.listener(invert.denied(), group="broken", retries=0)
        async def broken(ctx, event):
            raise ValueError("no")

        @app.agent("child")
        async def child(ctx, lap: int) -> int:
            if lap == 0:
                await ctx.continue_as_new(1)
            await ctx.call(note.key("a"), "from an agent")
            raise ValueError("the end")

        @app.agent("parent")
        async def parent(ctx) -> str:
            async def work(text: str) -> str:
                await ctx.emit("tool.called", {"id": step_id()}, public=True)
                return text[1]

            await ctx.step("work", work, self.argument)
            with pytest.raises(StepFailed):
                await ctx.step("fail", work, "")
            with pytest.raises(ActionFailed):
                await ctx.call(invert, 0)
            with pytest.raises(InvalidInput):
                await ctx.call("invert", "two")
            await (await ctx.spawn(child, 0, name="child")).wait_for_exit()
            await ctx.progress(1)
            await ctx.submit_result("early", final=False, metadata={"draft": True})
            await ctx.ask("Go on?", details={"n": 1}, timeout=600)
            await ctx.reply(await ctx.receive(Note), "thanks")
            return "done"

        @app.agent("waiter")
        async def waiter(ctx) -> None:
            await ctx.receive()

        self.note, self.invert, self.parent = note, invert, parent

    def read_streams(self):
        for key in self.redis.scan_iter(f"{self.relay.namespace}:*", _type="stream"):
            queue = next(part for part in key.split(":")[2:] if f"{part}:" not in LANES)
            self.entries[queue] += [fields for _, fields in self.redis.xrange(key)]

    async def run(self):
        relay = self.relay
        agent = await relay.spawn(self.parent, name="parent", channels=["news"], result_schema={"type": "string"})
        await agent.pause()
        await relay.resume("parent")
        news = await relay.send("#news", Note("hello"), mentions=["parent"], thread="t")
        await relay.channel("#news").react(news, "+1")
        await relay.channel("#news").react(news, "+1", remove=True)
        await relay.invoke(self.invert, 2)
        await relay.invoke(self.note.key("a"), "from a client")
        self.read_streams()
        async with Worker(self.app, relay) as worker:
            with pytest.raises(ActionDenied):
                await relay.call(self.invert, -1)
            await relay.once("question.asked", 60, after="oldest")
            await agent.wait_for_idle(60)
            unwanted = await relay.spawn("waiter")
            await unwanted.wait_for_idle(60)
            await unwanted.cancel("not needed")
            await unwanted.wait_for_exit(60)
            await worker.catch_up()
        await relay.redrive(next(letter for letter in await relay.dead_letters() if letter.type == "event"))
        (question,) = await relay.questions()
        await relay.answer(question, True)
        self.read_streams()
        self.argument = "changed by a deploy"
        async with Worker(self.app, relay):
            await relay.once(agent.blocked(), 60, after="oldest")
            self.argument = "first"
            await relay.resume("parent")
            await agent.wait_for_exit(60)
        self.read_streams()
        events = [event async for event in agent.events(children=True)]
        async with asyncio.timeout(60):
            async for event in relay.events("*", after="oldest"):
                events.append(event)
                if event.type == "agent.exited" and event.agent == "parent":
                    break
        return events


async def test_the_entries_and_events_of_a_varied_run_fit_their_schemas(server, namespace):
    async with Relay(server.url, namespace=namespace) as relay:
        with server.client() as redis:
            varied = VariedRun(relay, redis)
            events = await varied.run()

    assert varied.entries.keys() == {path.stem for path in SCHEMAS.glob("entries/*.json")}
    assert {entry["type"] for entry in varied.entries["inbox"]} == {"message", "call", "outcome"}
    for stream, entries in varied.entries.items():
        assert entries, f"the run left no entry in {stream}"
        validator = validator_of("entries", stream)
        for entry in {json.dumps(entry): entry for entry in entries}.values():
            assert validator.is_valid(entry), f"{stream}: {entry}"

    by_schema = defaultdict(list)
    for event in events:
        by_schema[event.type if event.type in EVENT_TYPES else "emitted"].append(json.loads(event.to_json()))
    assert by_schema.keys() == {path.stem for path in SCHEMAS.glob("events/*.json")}
    for name, instances in by_schema.items():
        validator = validator_of("events", name)
        for instance in instances:
            validator.validate(instance)


@pytest.mark.parametrize(
    "entry",
    [
        {"type": "agent.result", "data": "1"},
        {"type": "agent.result", "data": "1", "final": '"yes"'},
        {"type": "agent.result", "data": "1", "final": "true", "undescribed": ""},
        {"type": "agent.exited", "cause": "boredom"},
        {"type": "agent.unheard_of", "data": "1"},
    ],
)
def test_a_wrong_entry_does_not_fit(entry):
    assert not validator_of("entries", "log").is_valid(entry)

"""The `relay-actors` command, or only its session, with every line it writes checked against the published schema."""

import asyncio
import json
import sys
from contextlib import asynccontextmanager
from pathlib import Path
from types import SimpleNamespace

from jsonschema import Draft202012Validator

from relay_actors.protocols.json_lines.inputs import parse
from relay_actors.protocols.json_lines.session import Session

ROOT = Path(__file__).parents[2]
INPUT, OUTPUT = (
    Draft202012Validator(json.loads((ROOT / "schemas/json-lines" / name).read_text()))
    for name in ("input.json", "output.json")
)


class Driver:
    def __init__(self, process):
        self.process, self.lines = process, []

    def write(self, line):
        INPUT.validate(line)
        self.write_raw(json.dumps(line).encode())

    def write_raw(self, text):
        self.process.stdin.write(text + b"\n")

    async def until(self, event, **members):
        """The next such line."""
        while line := await self._read():
            if line["event"] == event and members.items() <= line.items():
                return line
        raise AssertionError(f"no {event} with {members} in {self.lines}: {await self.process.communicate()}")

    async def end(self):
        """Its exit code. No message may be left partial, or have a line after its complete one."""
        while await self._read():
            pass
        completed = [line["messageId"] for line in self.lines if line["status"] == "complete"]
        assert len(completed) == len(set(completed))
        assert {line["messageId"]: line["status"] for line in self.lines} == dict.fromkeys(completed, "complete")
        return await self.process.wait()

    async def _read(self):
        if text := await asyncio.wait_for(self.process.stdout.readline(), 60):
            self.lines.append(json.loads(text))
            OUTPUT.validate(self.lines[-1])
            return self.lines[-1]
        return None


@asynccontextmanager
async def session(relay, agent):
    """`attach --json-io` without the cost of a process. In place of an exit code, `end` gives the agent's cause."""
    stdin, stdout = asyncio.StreamReader(2**24), asyncio.StreamReader(2**24)
    following = Session(relay, agent, lambda line: stdout.feed_data(json.dumps(line).encode() + b"\n"))
    task = asyncio.create_task(following.run(stdin, lambda text, _: parse(text)))
    task.add_done_callback(lambda _: stdout.feed_eof())
    keyboard = SimpleNamespace(write=stdin.feed_data)
    try:
        yield Driver(SimpleNamespace(stdin=keyboard, stdout=stdout, wait=lambda: task, communicate=lambda: task))
    finally:
        task.cancel()
        await asyncio.wait([task])


@asynccontextmanager
async def command(backend, *arguments):
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *(
            sys.executable,
            "-m",
            "relay_actors",
            *arguments,
            "--url",
            backend["url"],
            "--namespace",
            backend["namespace"],
        ),
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        cwd=ROOT,
        limit=2**24,
    )
    try:
        yield Driver(process)
    finally:
        if process.returncode is None:
            process.kill()
        await process.communicate()

"""Pydantic AI's own suite for durable engines."""

from itertools import count

import pytest
from pydantic_ai.durable_exec.conformance import DurableEngineSuite, EngineRun

from relay_actors import App, Relay, Worker
from relay_actors.integrations.pydantic_ai import RelayDurability
from tests.model_agents.support import PATIENCE


class Engine:
    """A recovery is a fork that keeps the whole record, or its first steps, and so replays it in a new agent."""

    name = "relay_actors"

    def __init__(self, backend):
        self.app, self._backend = App(), backend
        self._agents, self._outputs, self._names = {}, {}, count()

        @self.app.agent("cell")
        async def cell(ctx, input: tuple[str, str]) -> None:
            try:
                output = (await self._agents[input[0]].run(input[1])).output
            except Exception as error:
                output = error
            self._outputs[ctx.name] = output

    def durability(self):
        return RelayDurability()

    async def run(self, agent, prompt):
        self._agents[name := f"run-{next(self._names)}"] = agent
        async with Relay(**self._backend) as relay, Worker(self.app, relay):
            return await self._ended(await relay.spawn("cell", (name, prompt), name=name))

    async def recover(self, run, *, after=None):
        async with Relay(**self._backend) as relay, Worker(self.app, relay):
            events = await self._events(await relay.attach(run.id))
            steps = [event for event in events if event.type == "step.completed"]
            return await self._ended(await relay.fork(run.id, events[-1] if after is None else steps[after]))

    async def _ended(self, agent):
        exited = await agent.wait_for_exit(PATIENCE)
        assert exited.cause == "completed", exited
        events = await self._events(agent)
        units, failed = (
            [each.name for each in events if each.type == f"step.{end}"] for end in ("completed", "failed")
        )
        return EngineRun(agent.name, self._outputs[agent.name], units, failed=failed)

    async def _events(self, agent):
        return [event async for event in agent.events(follow=False)]


class TestConformance(DurableEngineSuite):
    @pytest.fixture
    def anyio_backend(self):
        return "asyncio"

    @pytest.fixture
    def engine(self, backend, monkeypatch):
        monkeypatch.setenv("PYDANTIC_AI_REQUIRE_CONFORMANCE_EXTRAS", "1")  # A missing package fails, and never skips.
        return Engine(backend)

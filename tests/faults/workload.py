"""Work of every kind, and a check that none of it was lost, doubled or put out of order."""

import asyncio
from collections import Counter
from dataclasses import dataclass
from itertools import count

from relay_actors import Exited
from tests.faults.support import PATIENCE, eventually
from tests.support.effects import until

MESSAGES = 3


@dataclass
class Total:
    value: int = 0


@dataclass
class Added:
    amount: int


class Workload:
    """Each round makes calls, an actor's turn, and an agent with a step, a child, a timer, messages and a question."""

    def __init__(self, app, relay):
        self.relay = relay
        self.rounds = 0
        self.steps, self.events, self.heard = Counter(), [], set()
        self._numbers = count()
        self.total = app.actor("total", state=Total)

        @self.total.apply("added")
        def added(state: Total, event: Added) -> Total:
            return Total(state.value + event.amount)

        @self.total.action("add")
        async def add(ctx, amount: int) -> int:
            ctx.record(Added(amount))
            return ctx.state.value

        @app.action("double")
        async def double(ctx, number: int) -> int:
            return 2 * number

        async def note(number: int) -> int:
            self.steps[number] += 1
            return number

        @app.agent("child")
        async def child(ctx, number: int) -> int:
            await ctx.send(ctx.parent, "begun")
            return await ctx.call(double, await ctx.step("note", note, number))

        @app.agent("parent")
        async def parent(ctx, number: int) -> list[int | str]:
            doubled = await (await ctx.spawn(child, number)).result()
            await ctx.receive(str)
            await ctx.sleep(0.001)
            answer = await ctx.ask("which number?", type=int)
            received = []
            while (message := (await ctx.receive()).data) is not None:
                received.append(message)
            return [doubled, answer, *received]

        @app.listener(double.completed(), group="audit")
        async def audit(ctx, event):
            self.heard.add(event.invocation_id)

        self.add, self.double, self.parent = add, double, parent

    async def watch(self):
        await self.relay.add_listener("*", self.events.append)

    async def round(self, actor=True):
        relay, number = self.relay, next(self._numbers)
        async with asyncio.timeout(PATIENCE):
            invocation = await relay.invoke(self.double, number, idempotency_key=f"round-{number}")
            doubled = asyncio.ensure_future(invocation.result())
            parent = await relay.spawn(self.parent, number, name=f"parent-{number}")
            assert invocation.created
            assert parent.created
            ending = asyncio.gather(parent.result(), parent.wait_for_exit())
            await asyncio.gather(*(parent.send(message) for message in range(MESSAGES)))
            (question,) = await eventually(lambda: relay.questions(agent=parent.name))
            await relay.answer(question, number)
            await parent.send(None)
            if actor:
                await relay.call(self.add.key("all"), 1)
            assert await doubled == 2 * number
            assert await ending == [[2 * number, number, *range(MESSAGES)], Exited("completed")]
        self.rounds += 1

    async def through(self, fault):
        """Keeps rounds going from before `await fault()` until after it, and checks them."""
        over = False

        async def keep_going():
            while not over:
                await self.round()
            await self.round()

        async with asyncio.TaskGroup() as tasks:
            for _ in range(3):
                tasks.create_task(keep_going())
            await self.progress()
            await fault()
            over = True
        await self.check()

    async def progress(self):
        before = self.rounds
        await until(lambda: self.rounds > before, "one more round")

    async def check(self):
        rounds = self.rounds
        expected = {
            "action.invoked": 3 * rounds,
            "action.completed": 3 * rounds,
            "action.failed": 0,
            "agent.spawned": 2 * rounds + 1,
            "agent.result": 2 * rounds,
            "agent.exited": 2 * rounds,
            "message.created": (MESSAGES + 2) * rounds,
            "question.asked": rounds,
            "question.answered": rounds,
            "added": rounds,
        }

        def seen():
            counts = Counter(event.type for event in self.events)
            return {type: counts[type] for type in expected}

        await until(lambda: all(seen()[type] >= number for type, number in expected.items()), "every event")
        await until(lambda: len(self.heard) >= 2 * rounds, "the durable listener")
        assert seen() == expected
        assert len({event.id for event in self.events}) == len(self.events)
        assert len(self.heard) == 2 * rounds
        assert self.steps == Counter(range(rounds))
        assert await self.relay.state(self.total, "all") == Total(rounds)
        assert not await self.relay.dead_letters()

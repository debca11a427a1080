"""Runs random programs, with the world that they act on, and notes what each of their operations gave."""

import asyncio
import random
from collections import defaultdict
from contextlib import suppress
from contextvars import Context
from itertools import count

from relay_actors import App, RelayError
from tests.agents.programs import in_turn


class Ledger:
    """Of one agent. `given` is what has succeeded, by label. `traces` has, for each run, the order on each replay."""

    def __init__(self):
        self.given, self.traces, self.sent = {}, defaultdict(list), set()
        self.story, self.mended = "", 0


class Trial:
    """One program and the agents that run it. Whatever is flaky fails once for each `story` but the undisturbed."""

    def __init__(self, program):
        self.program, self.ledgers, self.failed, self.faults = program, defaultdict(Ledger), set(), []


class Bench:
    """The kind "calm" and the action are in one app, and the kind "shaken" in another, for workers that differ."""

    def __init__(self, relay):
        self.relay, self.loop, self.trials = relay, asyncio.get_running_loop(), {}
        self.calm, self.shaken, self.serials, self.errands = App(), App(), count(), set()

        @self.calm.action("work")
        async def work(ctx, input: list) -> str:
            return await self.work(*input)

        for app, kind in ((self.calm, "calm"), (self.shaken, "shaken")):

            @app.agent(kind)
            async def agent(ctx, order: dict):
                return await self.agent(ctx, order)

    async def agent(self, ctx, order: dict):
        trial = self.trials[order["seed"]]
        program, ledger, lap = trial.program, trial.ledgers[ctx.name], order["lap"]
        ledger.story = order["story"]
        ledger.traces[ctx.generation, ledger.mended, lap].append(trace := [])
        if order.get("told"):
            await ctx.receive({"const": "begin"})
        run = Run(self, ctx, order, trace, order.get("within", f"{lap}."))
        value = await in_turn(run, [program.functions[name] for name in order["functions"]])
        if not ctx.parent and lap < program.laps:
            await ctx.continue_as_new(order | {"lap": lap + 1})
        if not ctx.parent and program.ends_badly and order["story"] != "undisturbed" and not ledger.mended:
            raise OSError("a bug that a deploy mends")
        return value

    async def work(self, order, label, is_flaky):
        """Its value names the operation, and differs each time that it runs."""
        await asyncio.sleep(random.random() * 0.005)
        failed = self.trials[order["seed"]].failed
        if is_flaky and order["story"] != "undisturbed" and (order["story"], label) not in failed:
            failed.add((order["story"], label))
            raise OSError(label)
        return f"{label}#{next(self.serials)}#"

    def send(self, name, data):
        async def send():
            with suppress(RelayError):  # It may have ended without it.
                await self.relay.send(name, data)

        self.errands.add(errand := self.loop.create_task(send(), context=Context()))
        errand.add_done_callback(self.errands.discard)

    async def answer_questions(self):
        async def answer(asked):
            with suppress(RelayError):  # It may have been taken back.
                await self.relay.answer(asked.question_id, f"{asked.question}#{next(self.serials)}#")

        async with asyncio.TaskGroup() as answers:
            async for asked in self.relay.events("question.asked", after="oldest"):
                answers.create_task(answer(asked))


class Run:
    """One replay of a program."""

    def __init__(self, bench, ctx, order, trace, prefix):
        self.bench, self.ctx, self.order, self.trace, self.prefix = bench, ctx, order, trace, prefix
        self.trial = bench.trials[order["seed"]]
        self.ledger = self.trial.ledgers[ctx.name]

    def within(self, round):
        return Run(self.bench, self.ctx, self.order, self.trace, self.prefix + round)

    async def leaf(self, kind, name, twin=""):
        label, given = self.prefix + name, self.ledger.given
        value = await self.operate(kind.removeprefix("flaky_"), label, kind.startswith("flaky_"))
        self.trace.append((label + twin, value))
        if isinstance(value, str):
            if "#" in value and not value.startswith(f"{label}#"):
                self.fault(f"{label} got another's outcome, {value}")
            if others := [each for each in given if given[each] == value and each != label + twin and kind != "now"]:
                self.fault(f"the {kind} {label + twin} got the outcome of {others}")
        if (before := given.setdefault(label + twin, value)) != value:
            self.fault(f"the {kind} {label + twin} gave {before}, and then {value}")
        return label

    def fault(self, text):
        self.trial.faults.append(f"{self.order['story']} {self.ctx.name}: {text}")

    async def operate(self, kind, label, is_flaky):
        ctx = self.ctx
        match kind:
            case "step" | "listen":
                return await ctx.step("work", self.work, label, is_flaky, kind == "listen")
            case "step_with_id":
                return await ctx.options(id=label).step("work", self.work, label, is_flaky, False)
            case "call":
                return await ctx.call("work", [self.order, label, is_flaky])
            case "invoke":
                return await (await ctx.invoke("work", [self.order, label, is_flaky])).result()
            case "receive":
                return await self.receive(label)
            case "ask":
                return await ctx.ask(label, type=str)
            case "now":
                return (await ctx.now()).isoformat().replace("+00:00", "")
            case "uuid":
                return str(await ctx.uuid())
            case "patched":
                answer = await ctx.patched(label)
                await ctx.progress(label)  # A `finally` block that an eviction unwinds gets no further.
                return answer
            case "sleep":
                return await ctx.sleep(0.002)
            case "timer":
                return await asyncio.sleep(0.002)
        return await ctx.progress(label)

    async def receive(self, label):
        if (once := (self.ctx.generation, label)) not in self.ledger.sent:
            self.ledger.sent.add(once)
            self.bench.send(self.ctx.name, label)
        message = await self.ctx.receive({"const": label})
        return f"{message.data}#{message.id}#"

    async def work(self, label, is_flaky, listens) -> str:
        if label in self.ledger.given:
            self.fault(f"the step {label} ran again")
        if listens:
            await self.receive(label)
        return await self.bench.work(self.order, label, is_flaky)

"""Trees of agents with outside effects, through seeded sequences of everything that runs work again or ends it.

RELAY_TEST_TREES=500 runs more seeds.
"""

import asyncio
import os
import random
from collections import defaultdict
from contextlib import suppress

import pytest

from relay_actors import AgentExited, App, Budget, Conflict, NotFound, Settings, Usage, step_id
from relay_actors.testing import Testbed

STOPPED = ("released", "deadline", "budget")
BUDGET = 6


class World:
    """An outside system that honours idempotency keys, and whose replies are lost for as long as it is `flaky`."""

    def __init__(self, seed):
        self.seed, self.random, self.flaky = seed, random.Random(seed), True
        self.keys = defaultdict(set)
        self.app = app = App()

        @app.action("charge", retries=1, concurrency=2)
        async def charge(ctx, what: str) -> None:
            await self.bed.sleep(3)
            self.effect(what, ctx.id)

        @app.action("mail")
        async def mail(ctx, what: str) -> None:
            self.effect(what, ctx.id)

        async def node(ctx, path: str) -> int:
            await ctx.step("note", lambda: self.effect(f"{path} step", step_id()))
            await ctx.invoke(mail, f"{path} mail")
            crew = [await ctx.spawn(member, child, **options) for child, options in self.children_of(path)]
            await ctx.call(charge, f"{path} charge")
            await ctx.spend(Usage(usd=1))
            await ctx.sleep(4)
            return 1 + sum(await asyncio.gather(*(each.result() for each in crew)))

        member = app.agent("member", retention=40)(node)
        self.top = app.agent("top")(node)

    def effect(self, what, key):
        self.keys[what].add(key)
        if self.flaky and self.random.random() < 0.2:
            raise ConnectionError("the reply was lost")

    def children_of(self, path):
        shape = random.Random(f"{self.seed} {path}")
        ways = [{}, {"name": None, "deadline": 500}, {"name": "?"}, {"name": "?", "if_exists": "replace"}]
        for index in range(0 if path.count("/") == 2 else shape.randint(1, 2)):
            child, options = f"{path}/{index}", shape.choice(ways)
            yield child, options | ({"name": child} if options.get("name") else {})

    def paths(self, path="top"):
        return [path, *(each for child, _ in self.children_of(path) for each in self.paths(child))]

    async def agents(self):
        return {agent.name: agent for agent in await self.bed.relay.agents()}

    async def disturb(self):
        relay, pick = self.bed.relay, self.random.choice
        agents = sorted((await self.agents()).values(), key=lambda agent: (agent.spawned_at, agent.name))
        exited = [agent for agent in agents if agent.cause not in (None, "completed")]
        with suppress(Conflict, NotFound):
            match pick(["skip", "skip", "skip", "expire", "crash", "release", "retry", "retry", "retry", "redrive"]):
                case "skip":
                    await self.bed.skip(pick([1, 2, 5]))
                case "expire":
                    await self.bed.skip(60)
                case "crash":
                    await self.bed.crash()
                case "release":
                    await (await relay.attach(pick(agents).name)).release()
                case "retry" if exited:
                    await relay.retry(pick(exited).name, deadline=pick([2, 7, 500]))
                case "redrive":
                    for letter in await relay.dead_letters():
                        await relay.redrive(letter)

    async def check_that_children_are_under_their_parents(self):
        await self.bed.settle()
        agents = await self.agents()
        for child in (agent for agent in agents.values() if agent.state != "exited"):
            assert agents["top"].usage.usd <= BUDGET or child.name == "top", f"{child.name} is past the budget"
            ancestor = child
            while ancestor := agents.get(ancestor.parent):
                # Only a retry that was asked for afterwards may outlive an ancestor, and only one that ended by itself.
                assert ancestor.cause not in STOPPED, f"{child.name} outlives {ancestor.name}"
                assert (
                    ancestor.state != "exited"
                    or child.spawned_at >= ancestor.last_activity_at
                    or between_lives(child, ancestor, agents)
                )


def between_lives(child, ancestor, agents):
    """Whether an agent between the two was retried after the ancestor's exit."""
    while (child := agents[child.parent]) is not ancestor:
        if child.spawned_at >= ancestor.last_activity_at:
            return True
    return False


@pytest.mark.parametrize("seed", range(int(os.environ.get("RELAY_TEST_TREES", 5))))
async def test_every_effect_happens_once_and_no_child_escapes(seed):
    world = World(seed)
    async with Testbed(world.app, settings=Settings(call_retention=20, agent_retention=10**7)) as bed:
        world.bed, relay = bed, bed.relay
        top = await relay.spawn(
            world.top, "top", name="top", deadline=world.random.choice([5, 500]), budget=Budget(usd=BUDGET)
        )
        for _ in range(25):
            await world.disturb()
            # Some disturbances follow each other at once, with effects still on their way.
            if world.random.random() < 0.6:
                await world.check_that_children_are_under_their_parents()

        world.flaky = False
        for _ in range(10):
            top = await relay.attach("top")
            with suppress(AgentExited):
                assert await bed.skip_until(top.result()) == len(world.paths())
                break
            # A retry keeps its deadline, and some have been given one that is too short ever to be met.
            for agent in (await world.agents()).values():
                if agent.cause == "deadline" and agent.parent:
                    with suppress(Conflict):
                        await relay.retry(agent.name, deadline=10**4)
            await relay.retry("top", deadline=10**4, budget=Budget(usd=1000))
        else:
            pytest.fail(f"it does not complete: {await top.wait_for_exit()}")
        await bed.skip(30)

    effects = [f"{path} {what}" for path in world.paths() for what in ("step", "mail", "charge")]
    assert {what: len(keys) for what, keys in world.keys.items()} == dict.fromkeys(effects, 1)

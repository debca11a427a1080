"""A namespace left in the middle of everything, and how it must go on.

The stored namespaces were written by this code, so its names, steps and payloads may be added to but never changed.
"""

from tests.compatibility.scenario import cli_agents, core, headers, model_agents


async def leave_unfinished(relay):
    # The core is last, since it leaves a timer that any later worker would fire.
    for part in (model_agents, cli_agents, headers, core):
        await part.leave_unfinished(relay)
    await headers.leave_delayed(relay)


async def carry_on(relay):
    for part in (core, headers, cli_agents, model_agents):
        await part.carry_on(relay)
    assert not await relay.dead_letters()
    assert not await relay.questions()

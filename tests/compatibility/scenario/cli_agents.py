"""A command-line agent with one turn done, whose worker stopped while the process of the second was running."""

from pathlib import Path

from relay_actors import App, Worker
from relay_actors.processes import Codex, cli_agent
from tests.compatibility.support import PATIENCE, logged, until_logged

app = App()
coder = cli_agent(app, "coder", Codex(executable=Path(__file__).with_name("codex")), chat=True)


async def leave_unfinished(relay):
    async with Worker(app, relay, drain=0):
        agent = await relay.spawn(coder, name="coder")
        assert await agent.request("First.", PATIENCE) == "1 after nothing"
        await agent.send("Second.")
        await until_logged(agent, "process.session", id="thread-stuck")


async def carry_on(relay):
    agent = await relay.attach("coder")
    async with Worker(app, relay):
        assert await agent.request("Third.", PATIENCE) == "3 after thread-2"
    assert await logged(agent, "agent.result") == ["1 after nothing", "2 after thread-stuck", "3 after thread-2"]
    resumed = [each["resumes"] for each in await logged(agent, "process.started")]
    assert resumed == [None, "thread-1", "thread-stuck", "thread-2"]
    assert (await agent.status()).usage.tokens == 300

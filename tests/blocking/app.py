"""What the workers of these tests run."""

from dataclasses import dataclass

from relay_actors import ActionContext, ActorContext, AgentContext, App

app = App()


@dataclass
class Total:
    value: int = 0


@app.action("double")
async def double(ctx: ActionContext, number: int) -> Total:
    if number < 0:
        raise ValueError("negative")
    return Total(2 * number)


@app.action("whoami")
async def whoami(ctx: ActionContext) -> str:
    return ctx.caller.name


@app.agent("doubler")
async def doubler(ctx: AgentContext, number: int) -> Total:
    return Total(2 * number)


@app.agent("adder")
async def adder(ctx: AgentContext) -> Total:
    """Adds up its messages until one is 0."""
    total = 0
    while (message := await ctx.receive(int)).data:
        total += message.data
        await ctx.submit_result(Total(total), final=False)
        await ctx.reply(message, total)
    return Total(total)


@app.agent("asker")
async def asker(ctx: AgentContext) -> str:
    return await ctx.ask("Which?", type=str)


tally = app.actor("tally", state=Total)


@tally.apply("added")
def added(state: Total, event: Total) -> Total:
    return Total(state.value + event.value)


@tally.action("add")
async def add(ctx: ActorContext[Total], number: int) -> int:
    ctx.record(Total(number))
    return ctx.state.value

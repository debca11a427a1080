"""`cli_agent`: the durable function around a program. Each run of the process is one step."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, Unpack, overload

from relay_actors import Action, Agent, AgentContext, AgentOptions, App, JsonSchema, Message
from relay_actors.protocols.chatting import is_an_agents_reply
from relay_actors.protocols.grants import Grants

from .access import HAS_MCP, needs_mcp
from .program import Program
from .prompts import JSON, TurnInput
from .resuming import TurnResult
from .turn import TurnRunner

if TYPE_CHECKING:
    from typing_extensions import TypeForm

Out = TypeVar("Out")


class CliAgentOptions(AgentOptions, total=False):
    input: Any
    prompt: Callable[[Any], object] | None
    chat: bool
    actions: Iterable[Action[Any, Any] | str]
    spawns: Iterable[Agent[Any, Any] | str]
    recipients: Iterable[Agent[Any, Any] | str]


@overload
def cli_agent(
    app: App, kind: str, program: Program, *, result: "TypeForm[Out]", **options: Unpack[CliAgentOptions]
) -> Agent[Any, Out]: ...
@overload
def cli_agent(
    app: App, kind: str, program: Program, *, result: JsonSchema | None = None, **options: Unpack[CliAgentOptions]
) -> Agent[Any, Any]: ...
def cli_agent(
    app: App,
    kind: str,
    program: Program,
    *,
    input: Any = None,
    result: Any = None,
    prompt: Callable[[Any], object] | None = None,
    chat: bool = False,
    actions: Iterable[Action[Any, Any] | str] = (),
    spawns: Iterable[Agent[Any, Any] | str] = (),
    recipients: Iterable[Agent[Any, Any] | str] = (),
    **options: Unpack[AgentOptions],
) -> Agent[Any, Any]:
    """Define a kind of agent that runs `program`. The other options are those of `App.agent`.

    With a `result` type, or a spawn's `result_schema`, the result comes only through the tool `submit_result`.
    `prompt` turns the input into what the program is given. With `chat`, the agent waits for a message when the
    process ends, and runs it again. `spawns` are the kinds that the process may start. `actions` and `recipients`
    are what it may call and message outside `app`.
    """
    if not isinstance(program, Program):
        raise TypeError(f"the agent {kind!r} needs a ClaudeCode, a Codex or a Command, got {program!r}")
    grants = Grants(app, _names(actions, "actions"), _names(spawns, "spawns"), _names(recipients, "recipients"))
    uses = {
        type(program).__name__: program._always_uses_mcp,
        "result=": result is not None,
        "actions=": grants.actions,
        "spawns=": grants.spawns,
        "recipients=": grants.recipients,
    }
    if not HAS_MCP and (use := next(filter(uses.get, uses), None)):
        raise ImportError(needs_mcp(f"the agent {kind!r} has {use}, which"))

    async def run(ctx: AgentContext[Any], input: Any) -> Any:
        wants_result = result is not None or ctx.result_schema not in (True, {})
        conversation = _TurnLoop(TurnRunner(ctx, program, agent.result if wants_result else None, grants, chat))
        if input is not None or not chat:
            given = JSON.encode(prompt(input)) if prompt else agent.input.encode(input)
            outcome = await conversation.turn(JSON.decode(given))
            if not chat:
                await ctx.exit(code=outcome.code)
        await conversation.chat()

    agent: Agent[Any, Any] = app.agent(kind, input=input, result=result, **options)(run)
    return agent


def _names(given: Iterable[Action[Any, Any] | Agent[Any, Any] | str], option: str) -> frozenset[str]:
    if isinstance(given, str):
        raise TypeError(f"{option} must be a list of handles or of names, got {given!r}")
    return frozenset(each if isinstance(each, str) else each.name for each in given)


@dataclass(slots=True)
class _TurnLoop:
    """The turns of one agent. A replay rebuilds `earlier` and `last` from the steps' values."""

    runner: TurnRunner
    earlier: list[tuple[Any, str | None]] = field(default_factory=list)
    last: TurnResult | None = None

    async def chat(self) -> NoReturn:
        ctx = self.runner.ctx
        while True:
            message: Message[Any] = await ctx.receive()
            if is_an_agents_reply(message, ctx.name):
                continue
            outcome = await self.turn(message.data)
            await ctx.reply(message, outcome.answer)

    async def turn(self, input: Any) -> TurnResult:
        runner, ctx = self.runner, self.runner.ctx
        turn = TurnInput(input, runner.result is not None, tuple(self.earlier))
        while True:
            # Without arguments, the step is matched by its count alone, so a deploy may reword the prompt.
            outcome = self.last = await ctx.step("process", partial(runner.run, turn, self.last))
            # A retry replays earlier generations' steps. It goes on from the one that did not see the agent through.
            if outcome.generation == ctx.generation or (runner.chat and not outcome.error):
                break
        if outcome.error:
            await ctx.exit(outcome.error, code=outcome.code, signal=outcome.signal)
        if runner.result is None:
            await ctx.submit_result(outcome.answer, final=not runner.chat)
        self.earlier.append((input, outcome.answer))
        return outcome

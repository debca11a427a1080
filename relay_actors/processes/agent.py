"""`cli_agent`: the durable function around a program. Each run of the process is one step."""

import asyncio
import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, overload

import msgspec

from relay_actors import Action, Agent, AgentContext, AgentOptions, App, JsonSchema, StepFailed, Usage
from relay_actors.protocols.chat_loop import Busy, ChatLoop, RunningTurn, check_busy, failure
from relay_actors.protocols.front_end import FrontEnd, UnusableFrontEnd
from relay_actors.protocols.grants import Grants

from .access import HAS_MCP, check_front_end, needs_mcp
from .program import Program
from .prompts import JSON, TurnInput
from .resuming import TurnResult
from .terminal import Terminal
from .turn import TurnRunner

if TYPE_CHECKING:
    from typing_extensions import TypeForm

Out = TypeVar("Out")

_RECAP_BYTES = 100_000


class CliAgentOptions(AgentOptions, total=False):
    input: Any
    prompt: Callable[[Any], object] | None
    chat: bool
    busy: Busy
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
    busy: Busy = "queue",
    actions: Iterable[Action[Any, Any] | str] = (),
    spawns: Iterable[Agent[Any, Any] | str] = (),
    recipients: Iterable[Agent[Any, Any] | str] = (),
    **options: Unpack[AgentOptions],
) -> Agent[Any, Any]:
    """Define a kind of agent that runs `program`. The other options are those of `App.agent`.

    With a `result` type, or a spawn's `result_schema`, the result comes only through the tool `submit_result`.
    `prompt` turns the input into what the program is given. With `chat`, the agent waits for a message when the
    process ends, and runs it again; `busy` says what a message does before that. `spawns` are the kinds that the
    process may start. `actions` and `recipients` are what it may call and message outside `app`.

    `prompt` must do no I/O. Where a result is required, a sentence that says so ends a CLI's prompt. The agent exits
    with its process, and `Exited` has the `code` or the `signal`. Its `cause` is `failed` if the code is not 0, if the
    CLI reports an error, if its output stops before the end of its turn, or if a required result is missing. `error`
    then has the CLI's message, or the end of its stderr. A `Command` also fails if its stdout is its result or its
    reply, and is not UTF-8.

    In a chat, the answer is the reply to the message and, unless a result type is set, an interim result. A failed
    turn fails the agent, and `relay.retry` runs that turn again. A reply from another agent starts no turn unless it
    mentions this one. A stop ends the process, and the next turn is told of it. Every 16 messages a chat calls
    `continue_as_new`. For a session that gets lost, it keeps the last 100 KB of prompts and answers, without their
    tool calls, and gives those to a new session.

    A line of a CLI's output that is not JSON, has an unknown type or is over 64 MiB is skipped. Each sub-agent
    finishes exactly once, with an error if its process or its worker ended first, unless `agent.exited` comes first.
    """
    if not isinstance(program, Program):
        raise TypeError(f"the agent {kind!r} needs a ClaudeCode, a Codex, a Command or a Terminal, got {program!r}")
    check_busy(busy, chat=chat, cannot_steer=type(program).__name__)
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

    runner_type: type[TurnRunner] = TurnRunner
    if isinstance(program, Terminal):
        from .terminal_turn import TerminalRunner  # Its emulator is an extra.

        runner_type = TerminalRunner

    async def run(ctx: AgentContext[Any], input: Any) -> Any:
        wants_result = result is not None or ctx.result_schema not in (True, {})
        runner = runner_type(ctx, program, agent.result if wants_result else None, grants, chat)
        carried = ctx.memo.get("turns") if isinstance(ctx.memo, dict) else None
        turns, opening = msgspec.convert(carried or {}, _Turns), msgspec.UNSET
        if carried is None and (input is not None or not chat):
            opening = JSON.decode(JSON.encode(prompt(input)) if prompt else agent.input.encode(input))
        if not chat:
            check_front_end(ctx, program, front_end := FrontEnd.read(ctx.memo))
            await ctx.exit(code=(await turns.take(runner, opening, front_end)).code)
        # Starting over could move the agent to another worker, away from a program that lives on between turns.
        keeping = runner.keep_program()
        loop = ChatLoop(ctx, busy, tools_in_steps=True)
        await loop.serve(partial(turns.answer, runner), opening, turns=0 if keeping is None else math.inf)
        turns.forget_beyond(min(_RECAP_BYTES, ctx.relay.settings.max_payload_bytes // 2))
        await ctx.continue_as_new(input, memo={"turns": msgspec.to_builtins(turns), **loop.memo})

    agent: Agent[Any, Any] = app.agent(kind, input=input, result=result, **options)(run)
    return agent


def _names(given: Iterable[Action[Any, Any] | Agent[Any, Any] | str], option: str) -> frozenset[str]:
    if isinstance(given, str):
        raise TypeError(f"{option} must be a list of handles or of names, got {given!r}")
    return frozenset(each if isinstance(each, str) else each.name for each in given)


class _Turns(msgspec.Struct):
    """What one turn hands to the next. A replay rebuilds it from the steps' values. It is stored, as a chat's memo."""

    earlier: list[tuple[Any, str | None]] = []
    stopped: int = 0
    last: TurnResult | None = None

    async def answer(self, runner: TurnRunner, turn: RunningTurn) -> object:
        input = JSON.decode(bytes(turn.data))
        try:
            check_front_end(runner.ctx, runner.program, turn.front_end)
        except UnusableFrontEnd as error:
            return failure(error)
        try:
            outcome = await self.take(runner, input, turn.front_end)
            return failure(StepFailed(outcome.refusal)) if outcome.refusal else outcome.answer
        except asyncio.CancelledError:
            if turn.stopped:
                self.last = await runner.ctx.step("stopped", partial(runner.wind_up, self.last))
                self.earlier.append((input, self.last.answer))
                self.stopped += 1
            raise

    def forget_beyond(self, size: int) -> None:
        """Keep the newest turns that fit. They are only for a program that has lost its session."""
        kept = 0
        for each in reversed(self.earlier):
            if (size := size - len(JSON.encode(each))) < 0:
                break
            kept += 1
        del self.earlier[: len(self.earlier) - kept]
        self.last = self.last and msgspec.structs.replace(self.last, answer=None)

    async def take(self, runner: TurnRunner, input: Any, front_end: FrontEnd) -> TurnResult:
        ctx = runner.ctx
        turn = TurnInput(input, runner.result is not None, tuple(self.earlier), self.stopped, front_end)
        while True:
            # Without arguments, the step is matched by its count alone, so a deploy may reword the prompt.
            # It cannot know what to reserve, but does not start under a limit on tokens that has nothing left.
            outcome = self.last = await ctx.options(reserve=Usage()).step(
                "process", partial(runner.run, turn, self.last)
            )
            # A retry replays earlier generations' steps. It goes on from the one that did not see the agent through.
            if outcome.generation == ctx.generation or (runner.chat and not outcome.error):
                break
        if outcome.error:
            await ctx.exit(outcome.error, code=outcome.code, signal=outcome.signal)
        if runner.result is None and not outcome.refusal:
            await ctx.submit_result(outcome.answer, final=not runner.chat)
        self.earlier.append((input, outcome.answer))
        self.stopped = 0
        return outcome

"""`llm_agent`: a conversation as a kind of agent."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, Required, TypeVar, Unpack, cast, overload

from relay_actors import Agent, AgentContext, AgentOptions, App, Schema
from relay_actors.llm.adapters.protocol import Adapter
from relay_actors.llm.agents.answers import Answerer
from relay_actors.llm.agents.conversation import ConversationOptions, agent_conversation, split_options
from relay_actors.llm.agents.delegates import Delegate
from relay_actors.llm.agents.front_ends import tools_of
from relay_actors.llm.agents.inbox import serve_inbox
from relay_actors.llm.agents.retries import answer_across_retries
from relay_actors.llm.agents.toolbox import AgentTool, Approvals, Toolbox
from relay_actors.llm.conversation import Conversation
from relay_actors.llm.messages import Content, Message
from relay_actors.llm.tools.tool import Validator
from relay_actors.protocols.chat_loop import Busy, check_busy
from relay_actors.protocols.front_end import FrontEnd

if TYPE_CHECKING:
    from typing_extensions import TypeForm

In = TypeVar("In")
Out = TypeVar("Out")

_CHAT_COMPACT_AT = 50_000


class ModelAgentOptions(ConversationOptions, AgentOptions, total=False):
    adapter: Required[Adapter | Callable[[AgentContext], Adapter]]
    system: str | Callable[[AgentContext], str]
    tools: Iterable[AgentTool] | Callable[[AgentContext], Iterable[AgentTool]]
    approve: Approvals
    busy: Busy
    prompt: Callable[[Any], Content] | None
    validators: Sequence[Validator]


@overload
def llm_agent(
    app: App,
    kind: str,
    *,
    chat: Literal[True],
    input: Any = None,
    result: Any = None,
    **options: Unpack[ModelAgentOptions],
) -> Agent[Any, Any]: ...
@overload
def llm_agent(
    app: App, kind: str, *, input: "TypeForm[In]", result: "TypeForm[Out]", **options: Unpack[ModelAgentOptions]
) -> Agent[In, Out]: ...
@overload
def llm_agent(
    app: App, kind: str, *, input: "TypeForm[In]", **options: Unpack[ModelAgentOptions]
) -> Agent[In, Any]: ...
@overload
def llm_agent(
    app: App, kind: str, *, result: "TypeForm[Out]", **options: Unpack[ModelAgentOptions]
) -> Agent[Any, Out]: ...
@overload
def llm_agent(
    app: App,
    kind: str,
    *,
    chat: bool = False,
    input: Any = None,
    result: Any = None,
    **options: Unpack[ModelAgentOptions],
) -> Agent[Any, Any]: ...
def llm_agent(
    app: App,
    kind: str,
    *,
    chat: bool = False,
    input: Any = None,
    result: Any = None,
    **options: Unpack[ModelAgentOptions],
) -> Agent[Any, Any]:
    """Define a kind of agent that puts its input to a model, runs the tools it calls, and returns its answer.

    With `chat` it does so for each message in its inbox, and replies.

    It takes the options of `Conversation` but for `history`, `on_unhandled` and `steps`; `selector` and `summarizer`
    are steps. A spawn's `result_schema` is shown to the model and corrected like any other error, on top of the kind's
    type.

    A refusal, a ceiling, the step limit, a `ModelError` or a result that stays invalid fails the agent. After a
    `ModelError`, `relay.retry(name)` goes on from the failed request. After the others it asks the model again, from
    the history so far and without a reply that was refused or cut off, so no tool runs twice. So does a `resume` under
    `on_failure="block"`. Around your own `agent_conversation`, choose the place with `retry(at=)`.

    An approval rule and the person who approves see the arguments that the tool will work with: validated, with their
    defaults filled in, and as JSON data, in which a `Decimal` is a string. They are recorded, so a default that a
    factory made is used as it was approved. If the rule raises, or the arguments cannot be written as JSON, the person
    is asked. Bind a secret with `functools.partial`, which hides it from the model and from the log. If the tool
    refuses arguments that the person edited, nothing runs and the question is asked again.

    In a chat:

    - `input` is the type of a message, and `result` that of a reply. The spawn's input is nothing, or a list of
      `Message`s to resume from.
    - If a message is invalid or its turn fails, the reply is `{"error": text, "code": code}` and the chat goes on. A
      message that got no reply from the model at all is left out of the history.
    - After 16 messages, or as many as double its history, it calls `continue_as_new` to keep replays short. The
      history must fit in a payload, so `compact_at` is 50,000 by default, and the oldest attachments are left out
      where they would not fit.
    - A message `{"text": ..., "images": [URL, ...]}` reaches the model as text and pictures, unless the kind has a
      `prompt`.
    - It ignores other agents' replies that do not mention it, or two chats would answer each other for ever.
    - A change of `busy` reaches a running chat at its next `continue_as_new`.
    """
    rest: dict[str, Any] = {"compact_at": _CHAT_COMPACT_AT, **options} if chat else dict(options)
    of_the_kind = {name: rest.pop(name) for name in AgentOptions.__optional_keys__ if name in rest}
    input, result = (Schema.of(Any if spec is None else spec) for spec in (input, result))
    answerer = Answerer(input, result, rest.pop("prompt", None), tuple(rest.pop("validators", ())))
    check_busy(busy := rest.pop("busy", "queue"), chat=chat)
    blueprint = _Blueprint(**rest)
    if blueprint.background and not chat:
        raise ValueError(f"the background tool {blueprint.background[0]!r} needs chat=True, for its result's turn")

    async def answer_once(ctx: AgentContext, input: Any) -> None:
        # Submitted, since a None that is returned does not count as a result.
        await ctx.submit_result(await answer_across_retries(ctx, answerer, blueprint.open, input))

    async def answer_messages(ctx: AgentContext, history: list[Message] | None) -> None:
        await serve_inbox(ctx, blueprint.open, history or [], answerer, busy)

    define: Callable[[Any], Agent[Any, Any]]
    define = app.agent(kind, input=list[Message] | None if chat else input, result=result, **of_the_kind)
    return define(answer_messages if chat else answer_once)


class _Blueprint:
    """What does not depend on the context is prepared and checked once, when the kind is defined."""

    def __init__(
        self,
        adapter: Adapter | Callable[[AgentContext], Adapter],
        system: str | Callable[[AgentContext], str] = "",
        tools: Iterable[AgentTool] | Callable[[AgentContext], Iterable[AgentTool]] = (),
        approve: Approvals = (),
        **options: Unpack[ConversationOptions],
    ) -> None:
        if not (hasattr(adapter, "stream") or callable(adapter)):
            raise TypeError(f"adapter must be one such as OpenAIChat(...), or a function of (ctx), got {adapter!r}")
        fixed = Toolbox((), ()) if callable(tools) else Toolbox(tools, approve)
        Conversation(cast(Adapter, adapter), tools=fixed.tools, **split_options(options)[1])
        self.background = [
            each._tool.name for each in fixed.prepared if isinstance(each, Delegate) and each._background
        ]
        self._tools = tools if callable(tools) else fixed.prepared
        self._adapter, self._system, self._approve, self._options = adapter, system, approve, options

    async def open(self, ctx: AgentContext, history: Iterable[Message], front_end: FrontEnd) -> Conversation:
        adapter: Any = self._adapter
        system = self._system(ctx) if callable(self._system) else self._system
        own = Toolbox(self._tools(ctx) if callable(self._tools) else self._tools, ())
        return await agent_conversation(
            ctx,
            adapter if hasattr(adapter, "stream") else adapter(ctx),
            system="\n\n".join(filter(None, (system, front_end.instructions()))),
            tools=[*own.prepared, *tools_of(front_end, [tool.name for tool in own.tools])],
            approve=self._approve,
            history=history,
            **self._options,
        )

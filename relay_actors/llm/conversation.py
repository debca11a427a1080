"""`Conversation`: a model, its tools and the history between them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, overload

import msgspec

from relay_actors import Usage
from relay_actors.llm.adapters.protocol import Adapter
from relay_actors.llm.events import Handler
from relay_actors.llm.history import ChatHistory
from relay_actors.llm.messages import Content, Message, paired, user
from relay_actors.llm.prompts import Prompts
from relay_actors.llm.settings import (
    ConversationSettings,
    HarnessOptions,
    Policy,
)
from relay_actors.llm.steps import Steps
from relay_actors.llm.tools.functions import function_tool
from relay_actors.llm.tools.tool import Offer, Progress, Tool, Validator
from relay_actors.llm.turn import Turn, completed

if TYPE_CHECKING:
    from typing_extensions import TypeForm

T = TypeVar("T")

_OUTPUT_TOOL = "final_answer"


class Conversation:
    """Holds one turn at a time: starting another aborts the last.

    docs/models/harness.md has the usual options. The others:

    - `patience` (default: 256): Characters a hopeless value may run on before the stream is stopped; `None` never
      stops it.
    - `continuation`, `max_continuations` (default: `"remainder"`, 8): How to go on past the output limit, and how
      often for one reply.
    - `price`: `price(usage)` gives a request's `usd`. Without it `usd` is the provider's figure, or 0.
    - `prompts`: `Prompts(feedback=..., remainder=..., ...)` overrides anything the harness itself says.

    A correction is a request on the side. The history keeps only the last attempt, always as a JSON object, so no
    provider rejects it. If the retries run out under `on_unhandled="execute"`, the errors become the call's result and
    the turn goes on.

    A value that can no longer become valid is given `patience` more characters, so that a short one ends and has all
    its errors reported at once. Then the stream is closed. OpenAI-compatible servers report usage last, so the tokens
    of a stopped or aborted stream are missing from `usage`.

    A continuation goes on from the locked members and the unfinished string or number after them, so one over-long
    string works too. A native call goes on as text, prose is continued as well, and a hopeless value is corrected
    instead. Under `remainder`, a user message asks the model to repeat the last 24 characters and go on. Under
    `prefill`, the text so far is the assistant's own message; an adapter without `prefill=True` falls back to
    `remainder`. The repeated characters show where the new text begins. A call's continuation that lacks them is
    discarded and asked for again, since a guess could corrupt the value, and a model that only starts over ends as
    `ceiling`.

    With `compact_at=N`, a history of more than about N tokens (four characters each) is shortened before the next
    request. The newest messages stay, up to half of N, and the model summarizes the rest. `await summarizer(messages)`
    replaces that request.

    With `max_tools=N` and more tools than that, each turn begins by choosing. The model reads names and one-line
    descriptions, 200 to a request and in parallel, and then chooses among the winners until at most N are left.

    `await selector(messages, tools)` runs first if you give one, for instance a search by embeddings. The model is
    asked only if it returns more than `max_tools`.
    """

    def __init__(
        self,
        adapter: Adapter,
        *,
        system: str = "",
        tools: Iterable[Tool | Callable[..., Any]] = (),
        history: Iterable[Message] | bytes | str = (),
        on_unhandled: Policy = "skip",
        steps: Steps | None = None,
        **options: Unpack[HarnessOptions],
    ) -> None:
        given: dict[str, Any] = {**options, "prompts": options.get("prompts") or Prompts(), "steps": steps or Steps()}
        self._settings = ConversationSettings(adapter=adapter, system=system, on_unhandled=on_unhandled, **given)
        self._offers = _offers(tools)
        if isinstance(history, bytes | str):
            history = msgspec.json.decode(history, type=list[Message])
        self._history = ChatHistory(paired(history, missing=self._settings.prompts.interrupted))
        self._turns = sum(message.role == "user" for message in self._history.settled)
        self._turn: Turn | None = None
        self._usage = Usage()

    @property
    def history(self) -> tuple[Message, ...]:
        """Valid at any moment, even in mid-turn: every call has exactly one result."""
        return self._history.messages

    @property
    def usage(self) -> Usage:
        """What the provider has reported for all of this object's requests."""
        return self._usage

    def dump(self) -> bytes:
        """The history as JSON, which `Conversation(history=...)` resumes."""
        return msgspec.json.encode(self.history)

    def on(self, pattern: str, handler: Handler) -> Callable[[], None]:
        """Call `handler(event)`, plain or async, for "tool.called", "tool.*" or "*". Gives a function that stops it.

        Handlers are awaited in place, so a slow one slows the stream, and what one raises fails the turn.

        These fire only live, with these members of `data`:

        - `model.requested`: `model`, `source`, and the number of `messages` and `tools`.
        - `model.chunk`: `chunk`, as the provider sent it.
        - `model.completed` and `model.failed`: `model`, `source`, `usage`, and `finish` or `error` and `status`.
        - `text.delta` and `reasoning.delta`: `delta`. Text that was held back until the reply ended fires on replay
          too.
        - `tool.called`, `tool.progress` and `tool.completed`: `name`, and `arguments`, `value` or `error`.

        These fire on a replay too:

        - `text.completed`: `text`, `purpose`.
        - `tool.validated`: `name`, `issues`, `repairs`.
        - `model.continued`: `strategy`, `characters`.
        - `tools.selected`: `names`.
        - `history.compacted`: `messages`, `tokens`.

        `source` is `answer`, `describe`, `feedback`, `continuation`, `selection` or `summary`.
        """
        return self._settings.listeners.add(pattern, handler)

    def conversate(
        self, content: Content | None = None, *, output: Any = None, validators: Sequence[Validator] = ()
    ) -> Turn:
        """Start a turn. Without `content` the model goes on from the history.

        With `output`, a type or a JSON Schema, the turn ends when the model has given such a value.
        """
        return self._start(self._settings, content, output, validators)

    @overload
    async def structured(
        self, output: "TypeForm[T]", content: Content | None = None, *, validators: Sequence[Validator] = ()
    ) -> T: ...
    @overload
    async def structured(
        self, output: Any, content: Content | None = None, *, validators: Sequence[Validator] = ()
    ) -> Any: ...
    async def structured(
        self, output: Any, content: Content | None = None, *, validators: Sequence[Validator] = ()
    ) -> Any:
        """Get one typed value, running every tool that the model calls on the way.

        Raises `InvalidCall` when the retries run out, and `TurnEnded` when the turn ends in any other way.
        """
        outcome = await self._start(replace(self._settings, on_unhandled="execute"), content, output, validators).join()
        return completed(outcome).value

    def _start(
        self, settings: ConversationSettings, content: Content | None, output: Any, validators: Sequence[Validator]
    ) -> Turn:
        if validators and output is None:
            raise ValueError("validators need an output; those for a tool go to function_tool()")
        message, answer = None if content is None else user(content), None
        if output is not None:
            answer = Tool(
                _OUTPUT_TOOL, _unchanged, input=output, description=settings.prompts.output, validators=validators
            )
        if self._turn:
            self._turn.abort()
        if content is None and (not self.history or self.history[-1].role == "assistant"):
            raise ValueError("the history holds nothing for the model to answer: give the turn some content")
        self._turns += 1
        self._turn = Turn(
            f"t{self._turns}",
            message,
            settings=settings,
            history=self._history,
            offers=self._offers,
            output=answer,
            spend=self._spend,
        )
        return self._turn

    def _spend(self, usage: Usage) -> None:
        self._usage += usage


def _offers(tools: Iterable[Tool | Callable[..., Any]]) -> dict[Tool, Offer]:
    offers, names = {}, {_OUTPUT_TOOL}
    for given in tools:
        if not (isinstance(given, Tool) or callable(given)):
            raise TypeError(
                f"{given!r} cannot be a tool here: give a function, a Tool, or action_tool(action, relay). "
                "Bare actions and agents are tools only in llm_agent and agent_conversation."
            )
        tool = given if isinstance(given, Tool) else function_tool(given)
        if tool.name in names:
            raise ValueError(f"the tool name {tool.name!r} is taken; give one of them another name or a prefix")
        names.add(tool.name)
        offers[tool] = Offer(tool)
    return offers


async def _unchanged(value: Any, progress: Progress) -> Any:
    return value

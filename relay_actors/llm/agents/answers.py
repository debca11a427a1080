"""One turn of a model agent: from an input to a result that fits the kind and the spawn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

from relay_actors import AgentContext, InvalidPayload, Issue, Schema
from relay_actors.llm.conversation import Conversation
from relay_actors.llm.messages import Content, Image, Message
from relay_actors.llm.tools.tool import StrictOnly, Validator
from relay_actors.llm.turn import completed

_JSON = Schema.of(Any)
_PROSE: tuple[object, ...] = (True, {}, {"type": "string"})


@dataclass(frozen=True, slots=True)
class Answerer:
    """Puts an input to a conversation, and asks for text or for a typed value, as the result's schema needs."""

    input: Schema[Any]
    result: Schema[Any]
    prompt: Callable[[Any], Content] | None
    validators: Sequence[Validator]

    async def answer(self, ctx: AgentContext, chat: Conversation, message: Message | None = None) -> Any:
        """Without `message`, it is in the history already. Raises `ModelError`, `TurnEnded` or `InvalidCall`."""
        content = cast(Content | None, message and message.content)
        wanted = ctx.result_schema
        if wanted in _PROSE and not self.validators:
            return completed(await chat.conversate(content).join()).text
        if wanted == self.result.json_schema:
            return await chat.structured(str if wanted in _PROSE else self.result, content, validators=self.validators)
        # The model must see the spawn's schema too, and the kind's type may have rules that no schema carries.
        checks: list[Validator] = [self._misfits, StrictOnly(self._dropped), *map(self._on_typed, self.validators)]
        return self._typed(await chat.structured(wanted, content, validators=checks))

    def content(self, input: Any) -> Content:
        if self.prompt:
            return self.prompt(input)
        return as_prose(input) or (input if isinstance(input, str) else self.input.encode(input).decode())

    @property
    def takes_prose(self) -> bool:
        return self.prompt is None and self.input.json_schema in _PROSE

    def _typed(self, value: Any) -> Any:
        return self.result.decode(_JSON.encode(value))

    def _misfits(self, value: Any) -> Sequence[Issue]:
        return _issues(self.result, value)

    def _dropped(self, value: Any) -> Sequence[Issue]:
        return () if self._misfits(value) else _issues(self.result.strict, value)

    def _on_typed(self, validator: Validator) -> Validator:
        return lambda value: None if self._misfits(value) else validator(self._typed(value))


def as_prose(input: Any) -> Content | None:
    """The parts of a text with pictures, in the form in which JSON lines send one."""
    match input:
        case {"text": str(text), "images": [_, *_] as images} if len(input) == 2:
            if all(isinstance(each, str) and each.startswith(("data:", "https://", "http://")) for each in images):
                return [*filter(None, [text]), *map(Image, images)]
    return None


def _issues(schema: Schema[Any], value: Any) -> Sequence[Issue]:
    try:
        schema.decode(_JSON.encode(value))
    except InvalidPayload as error:
        return error.issues or [Issue("$", str(error))]
    return ()

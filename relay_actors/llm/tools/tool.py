"""`Tool`: a name, a type for the arguments, and something to run."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from relay_actors import InvalidPayload, Issue, Schema
from relay_actors.llm.adapters.protocol import ToolSpec
from relay_actors.llm.parsing.coercion import with_defaults
from relay_actors.llm.parsing.parser import Parsed
from relay_actors.llm.parsing.shapes import SchemaShape
from relay_actors.protocols.tool_names import legal_name
from relay_actors.protocols.tool_schemas import embedding, is_object
from relay_actors.user_code import message_of

Progress = Callable[[Any], Awaitable[None]]
_Objections = str | Issue | Iterable[str | Issue] | None
Validator = Callable[[Any], _Objections | Awaitable[_Objections]]

_BOX = {"type": "object", "properties": {}, "required": ["value"], "additionalProperties": False}


class Tool:
    """`await run(arguments, progress)` gets the arguments as `input`, a type or a JSON Schema.

    A validator gets them too, once they fit `input`. It returns its objections, or raises `ValueError`.
    With `concurrent=False` the tool runs alone even in a parallel conversation.

    If `input` is not an object, the model sees it under `"value"`. A validator is plain or async, and returns nothing,
    a message, an `Issue` or a list of them. Even `SystemExit` ends only the call.

    Tools' names must differ. Characters that providers refuse become `_`. A name that is too long, or that one MCP
    server or OpenAPI document gives twice, ends in a digest.
    """

    def __init__(
        self,
        name: str,
        run: Callable[[Any, Progress], Awaitable[Any]],
        *,
        input: Any,
        description: str = "",
        validators: Sequence[Validator] = (),
        concurrent: bool = True,
    ) -> None:
        self.name, self.run, self.description = legal_name(name), run, description
        self.validators, self.concurrent = tuple(validators), concurrent
        self._declared: Schema[Any] = Schema.of(input)
        self._defaults: dict[str, Any] = {}  # As JSON: those of a function's parameters, which its type does not have.
        self.input = self._declared.strict

    def __repr__(self) -> str:
        return f"Tool({self.name!r})"


@dataclass(frozen=True, slots=True)
class StrictOnly:
    """A validator that only strict replies must pass. See `Reply.strict`."""

    validator: Validator

    def __call__(self, arguments: Any) -> _Objections | Awaitable[_Objections]:
        return self.validator(arguments)


class Offer:
    """A tool as a model sees it. Providers take only objects as arguments, so any other input goes under "value".

    `strict` is that of the `Reply` whose call it judges.
    """

    def __init__(self, tool: Tool, *, strict: bool = True) -> None:
        self.tool, self.strict = tool, strict
        self._input = tool.input if strict else tool._declared
        self._validators = [each for each in tool.validators if strict or not isinstance(each, StrictOnly)]
        schema: Any = self._input.json_schema
        self._boxed = not is_object(schema)
        parameters = embedding(_BOX, "value", schema) if self._boxed else {"properties": {}, **schema}
        self.spec = ToolSpec(tool.name, tool.description, parameters)
        self.schema: Schema[Any] = Schema.of(parameters) if self._boxed else self._input

    def in_full(self, arguments: Any) -> dict[str, Any]:
        """What the tool will work with, as JSON data: accepted `arguments`, and the defaults of those left out."""
        given = msgspec.json.decode(self._input.encode(arguments))
        full: dict[str, Any] = with_defaults(
            {"value": given} if self._boxed else given, SchemaShape.of(self.spec.parameters)
        )
        return full | {name: default for name, default in self.tool._defaults.items() if name not in full}

    def from_full(self, full: dict[str, Any]) -> Any:
        """The reverse of `in_full`. A function's own defaults are left to it, since they need not fit their types."""
        given = {name: value for name, value in full.items() if self.tool._defaults.get(name, ...) != value}
        return self._input.decode(msgspec.json.encode(given["value"] if self._boxed else given))

    async def objections(self, arguments: Any) -> list[Issue]:
        """What the tool's validators have against arguments that fit its type."""
        return [issue for check in self._validators for issue in await _objections(check, arguments)]

    async def accept(self, parsed: Parsed) -> tuple[Any, list[Issue]]:
        """The arguments to run the tool with, and the objections to them."""
        root, arguments = "$.value" if self._boxed else "$", parsed.typed
        try:
            if self._boxed:
                box = msgspec.json.decode(parsed.json, type=dict[str, msgspec.Raw])
                arguments = self._input.decode(bytes(box["value"]))
        except InvalidPayload as error:
            issues = list(error.issues)
            arguments = None
        else:
            issues = await self.objections(arguments)
        return arguments, [Issue(root + issue.path.removeprefix("$"), issue.message) for issue in issues]


async def _objections(validator: Validator, arguments: Any) -> list[Issue]:
    try:
        found = validator(arguments)
        if inspect.isawaitable(found):
            found = await found
        if isinstance(found, bool):  # False could mean "not valid" as well as "no objection".
            raise TypeError(f"a validator must return its objections, such as a message, or None; got {found}")
        objections = [found] if isinstance(found, str | Issue) else list(found or ())
    except ValueError as error:
        objections = [message_of(error)]
    return [Issue("$", objection) if isinstance(objection, str) else objection for objection in objections]

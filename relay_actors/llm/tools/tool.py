"""`Tool`: a name, a type for the arguments, and something to run."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any

from relay_actors import InvalidPayload, Issue, Schema
from relay_actors.llm.adapters.protocol import ToolSpec
from relay_actors.llm.parsing.parser import Parsed
from relay_actors.protocols.tool_names import legal_name
from relay_actors.protocols.tool_schemas import embedding, is_object

Progress = Callable[[Any], Awaitable[None]]
_Objections = str | Issue | Iterable[str | Issue] | None
Validator = Callable[[Any], _Objections | Awaitable[_Objections]]

_BOX = {"type": "object", "properties": {}, "required": ["value"], "additionalProperties": False}


class Tool:
    """`await run(arguments, progress)` gets the arguments as `input`, a type or a JSON Schema.

    A validator gets them too, once they fit `input`. It returns its objections, or raises `ValueError`.
    With `concurrent=False` the tool runs alone even in a parallel conversation.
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
        self.input: Schema[Any] = Schema.of(input).strict

    def __repr__(self) -> str:
        return f"Tool({self.name!r})"


class Offer:
    """A tool as a model sees it. Providers take only objects as arguments, so any other input goes under "value"."""

    def __init__(self, tool: Tool) -> None:
        schema: Any = tool.input.json_schema
        self.tool = tool
        self._boxed = not is_object(schema)
        parameters = embedding(_BOX, "value", schema) if self._boxed else {"properties": {}, **schema}
        self.spec = ToolSpec(tool.name, tool.description, parameters)
        self.schema: Schema[Any] = Schema.of(parameters) if self._boxed else tool.input

    async def accept(self, parsed: Parsed) -> tuple[Any, list[Issue]]:
        """The arguments to run the tool with, and the objections to them."""
        root = "$.value" if self._boxed else "$"
        try:
            arguments = (
                self.tool.input.decode(Schema.of(Any).encode(parsed.typed["value"])) if self._boxed else parsed.typed
            )
        except InvalidPayload as error:
            issues = list(error.issues)
            arguments = None
        else:
            issues = [issue for check in self.tool.validators for issue in await _objections(check, arguments)]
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
        objections = [str(error)]
    return [Issue("$", objection) if isinstance(objection, str) else objection for objection in objections]

"""`Tool`: a name, a type for the arguments, and something to run."""

import inspect
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any

from relay_actors import InvalidPayload, Issue, Schema
from relay_actors.llm.adapters.protocol import ToolSpec
from relay_actors.llm.parsing.parser import Parsed
from relay_actors.protocols.tool_names import legal_name

Progress = Callable[[Any], Awaitable[None]]
_Objections = str | Issue | Iterable[str | Issue] | None
Validator = Callable[[Any], _Objections | Awaitable[_Objections]]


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
        self.input: Schema[Any] = Schema.of(input)

    def __repr__(self) -> str:
        return f"Tool({self.name!r})"


class Offer:
    """A tool as a model sees it. Providers take only objects as arguments, so any other input goes under "value"."""

    def __init__(self, tool: Tool) -> None:
        schema = tool.input.json_schema
        self.tool = tool
        self._boxed = not (isinstance(schema, Mapping) and schema.get("type") == "object")
        parameters = {"properties": {}, **schema} if isinstance(schema, Mapping) and not self._boxed else _box(schema)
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


def _box(schema: Any) -> dict[str, Any]:
    inner = _rebased(schema)
    hoists = isinstance(inner, dict) and not _is_own_root(inner)
    top = {key: inner.pop(key) for key in ("$schema", "$defs") if key in inner} if hoists else {}
    return {"type": "object", "properties": {"value": inner}, "required": ["value"], **top}


def _is_own_root(schema: Mapping[str, Any]) -> bool:
    return isinstance(schema.get("$id"), str)


def _rebased(node: Any) -> Any:
    """The schema with its references adjusted to its new place."""
    if isinstance(node, list):
        return [_rebased(item) for item in node]
    if not isinstance(node, Mapping) or _is_own_root(node):
        return node
    copy = {key: _rebased(value) for key, value in node.items()}
    if isinstance(target := copy.get("$ref"), str) and re.match(r"#(/(?!\$defs/)|$)", target):
        copy["$ref"] = "#/properties/value" + target[1:]
    return copy

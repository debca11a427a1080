"""Tools from an OpenAPI 3 document: one for each operation."""

import json
from collections.abc import Awaitable, Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from relay_actors.llm.errors import require
from relay_actors.llm.tools.http import HttpRequest, Route, send_with_httpx
from relay_actors.llm.tools.openapi_schemas import Schemas, resolve
from relay_actors.llm.tools.tool import Progress, Tool

_METHODS = ("get", "head", "options", "post", "put", "patch", "delete")
_READS = ("get", "head", "options")

Send = Callable[[HttpRequest], Awaitable[Any]]


def openapi_tools(
    document: Mapping[str, Any] | str | PathLike[str],
    *,
    base_url: str,
    headers: Mapping[str, str] | None = None,
    send: Send | None = None,
    prefix: str = "",
) -> list[Tool]:
    """`document` is parsed already, or the path of a JSON or YAML file. Its `servers` are ignored.

    `headers` go with every request, and the model can neither see nor set them. `await send(request)` replaces
    the HTTP client; what it returns is the tool's result.
    """
    api = document if isinstance(document, Mapping) else _load(Path(document))
    if not str(api.get("openapi", "")).startswith("3."):
        raise ValueError("not an OpenAPI 3 document; convert a Swagger 2 one first")
    if send is None:
        require("httpx2", extra="openapi")
    tools = []
    for path, reference in api.get("paths", {}).items():
        item = resolve(api, reference)
        for method in filter(item.__contains__, _METHODS):
            route = Route(method.upper(), base_url.rstrip("/"), path, dict(headers or {}))
            tools.append(_tool(api, item, route, send or send_with_httpx, prefix))
    return tools


def _load(path: Path) -> Any:
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".json":
        return json.loads(text)
    yaml = require("yaml", extra="openapi")
    loaded = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    return json.loads(json.dumps(loaded, default=str))  # YAML has dates and numeric keys; JSON has not.


def _tool(api: Mapping[str, Any], item: Mapping[str, Any], route: Route, send: Send, prefix: str) -> Tool:
    method = route.method.lower()
    operation = item[method]
    schemas = Schemas(api)
    properties, required = {}, []

    if body := resolve(api, operation.get("requestBody", {})):
        route.media_type = min(body["content"], key=lambda type: ("json" not in type, "urlencoded" not in type))
        properties["body"] = _described(schemas.convert(body["content"][route.media_type].get("schema", {})), body)
        required += ["body"] if body.get("required") else []

    declared = (resolve(api, found) for found in (*item.get("parameters", ()), *operation.get("parameters", ())))
    fixed = {name.lower() for name in route.headers}
    for (place, name), parameter in {(found["in"], found["name"]): found for found in declared}.items():
        if place == "header" and name.lower() in fixed:
            continue
        key = f"{place}_{name}" if name in properties else name
        route.parameters[key] = parameter
        properties[key] = _described(schemas.convert(parameter.get("schema", {})), parameter)
        required += [key] if parameter.get("required") or place == "path" else []

    async def run(arguments: dict[str, Any], progress: Progress) -> Any:
        return await send(route.request(arguments))

    schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
    return Tool(
        prefix + (operation.get("operationId") or method + route.path.replace("{", "").replace("}", "")),
        run,
        input=schema | ({"$defs": schemas.used} if schemas.used else {}),
        description="\n".join(dict.fromkeys(filter(None, map(operation.get, ("summary", "description"))))),
        concurrent=method in _READS,
    )


def _described(schema: Any, owner: Mapping[str, Any]) -> Any:
    if isinstance(schema, dict) and "description" in owner:
        return {"description": owner["description"], **schema}
    return schema

"""Tools from an OpenAPI 3 document: one for each operation."""

from collections.abc import Awaitable, Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from relay_actors import InvalidSchema
from relay_actors.llm.errors import require
from relay_actors.llm.tools.http import HttpRequest, Route, cookie_names, send_with_httpx
from relay_actors.llm.tools.openapi_files import load
from relay_actors.llm.tools.openapi_schemas import Schemas, resolve
from relay_actors.llm.tools.tool import Progress, Tool
from relay_actors.protocols.tool_names import legal_name

_METHODS = ("get", "head", "options", "post", "put", "patch", "delete")
_IGNORED_HEADERS = {"accept", "content-type", "authorization"}  # OpenAPI says to ignore parameters of these names.
_READS = ("get", "head", "options")
_ANY_MEDIA = ("*/*", "application/*", "application/*+json")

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

    Each operation of the OpenAPI 3.0 or 3.1 document becomes a tool whose arguments are its parameters and `body`.

    - Redirects are not followed, and no outside `$ref` is fetched. `Accept` and `Authorization` come only from
      `headers`.
    - Parameters follow their `style`, `explode`, `content` and `allowReserved`. A `readOnly` member is never required.
    - Bodies go as JSON, a form with its `encoding`, multipart text fields or plain text. Files cannot be uploaded.
    - A status outside 2xx is the result's `error`. Only `GET`, `HEAD` and `OPTIONS` run in parallel.
    - The default sender opens a connection for each call and waits 60 seconds.
    """
    api = document if isinstance(document, Mapping) else load(Path(document))
    if not isinstance(api, Mapping) or not str(api.get("openapi", "")).startswith("3."):
        raise ValueError("not an OpenAPI 3 document; convert a Swagger 2 one first")
    require("uritemplate", extra="openapi")
    if send is None:
        require("httpx2", extra="openapi")
    tools: dict[str, Tool] = {}
    for path, reference in api.get("paths", {}).items():
        item = {} if path.startswith("x-") else resolve(api, reference)
        for method in filter(item.__contains__, _METHODS):
            route = Route(method.upper(), base_url.rstrip("/"), path, dict(headers or {}))
            wanted = item[method].get("operationId") or method + path.replace("{", "").replace("}", "")
            name = legal_name(prefix + wanted, taken=tools)
            try:
                tools[name] = _tool(api, item, route, send or send_with_httpx, name)
            except InvalidSchema as error:
                raise InvalidSchema(f"{route.method} {path}: {error}") from error
    return list(tools.values())


def _tool(api: Mapping[str, Any], item: Mapping[str, Any], route: Route, send: Send, name: str) -> Tool:
    method = route.method.lower()
    operation = item[method]
    schemas = Schemas(api)
    properties, required = {}, []

    if (body := resolve(api, operation.get("requestBody", {}))).get("content"):
        media_type, schema = _content(body)
        route.media_type = "application/json" if media_type in _ANY_MEDIA else media_type
        route.encoding = body["content"][media_type].get("encoding", {})
        properties["body"] = _described(schemas.convert(schema), body)
        required += ["body"] if body.get("required") else []

    declared = (resolve(api, found) for found in (*item.get("parameters", ()), *operation.get("parameters", ())))
    fixed, fixed_cookies = _IGNORED_HEADERS | {header.lower() for header in route.headers}, cookie_names(route.headers)
    for (place, given), parameter in {(found["in"], found["name"]): found for found in declared}.items():
        if (place == "header" and given.lower() in fixed) or (place == "cookie" and given in fixed_cookies):
            continue
        key = f"{place}_{given}" if given in properties else given
        route.parameters[key] = parameter
        schema = _content(parameter)[1] if parameter.get("content") else parameter.get("schema", {})
        properties[key] = _described(schemas.convert(schema), parameter)
        required += [key] if parameter.get("required") or place == "path" else []

    async def run(arguments: dict[str, Any], progress: Progress) -> Any:
        return await send(route.request(arguments))

    schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
    return Tool(
        name,
        run,
        input=schema | ({"$defs": schemas.used} if schemas.used else {}),
        description="\n".join(dict.fromkeys(filter(None, map(operation.get, ("summary", "description"))))),
        concurrent=method in _READS,
    )


def _content(owner: Mapping[str, Any]) -> tuple[str, Any]:
    """The media type that is easiest for a model to write, and its schema."""
    content = owner["content"]
    media_type = min(
        content, key=lambda type: (type != "application/json", "json" not in type, "urlencoded" not in type)
    )
    return media_type, content[media_type].get("schema", {})


def _described(schema: Any, owner: Mapping[str, Any]) -> Any:
    if isinstance(schema, dict) and "description" in owner:
        return {"description": owner["description"], **schema}
    return schema

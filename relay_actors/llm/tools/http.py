"""From an operation's arguments to an HTTP request, and from its response to a result."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlencode

from relay_actors.llm.errors import ToolError, require

_TIMEOUT = 60
_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|"}


@dataclass(frozen=True, slots=True, kw_only=True)
class HttpRequest:
    """A request, ready to send: `url` has its query, and `headers` the body's content type."""

    method: str
    url: str
    headers: dict[str, str]
    body: bytes | None


@dataclass(slots=True)
class Route:
    """How one operation's arguments become a request."""

    method: str
    base_url: str
    path: str
    headers: dict[str, str]
    media_type: str = ""
    parameters: dict[str, Mapping[str, Any]] = field(default_factory=dict)  # By the name of the tool's argument.

    def request(self, arguments: Mapping[str, Any]) -> HttpRequest:
        path, headers = self.path, {}
        query: list[tuple[str, str]] = []
        cookies = []
        for key, parameter in self.parameters.items():
            name, value = parameter["name"], arguments.get(key)
            if parameter["in"] == "path":
                path = path.replace(f"{{{name}}}", _segment(name, _joined(value)))
            elif value is None:
                continue
            elif parameter["in"] == "query":
                query += _pairs(name, value, parameter)
            elif parameter["in"] == "header":
                headers[name] = _joined(value)
            else:
                cookies.append(f"{name}={quote(_joined(value), safe='')}")
        if cookies:
            headers["Cookie"] = "; ".join(cookies)
        body = None
        if self.media_type and "body" in arguments:
            headers["Content-Type"], body = _body(self.media_type, arguments["body"])
        url = self.base_url + path + (f"?{urlencode(query)}" if query else "")
        return HttpRequest(method=self.method, url=url, headers=headers | self.headers, body=body)


async def send_with_httpx(request: HttpRequest) -> Any:
    httpx = require("httpx2", extra="openapi")
    async with httpx.AsyncClient(timeout=_TIMEOUT) as client:
        try:
            response = await client.request(request.method, request.url, headers=request.headers, content=request.body)
        except httpx.LocalProtocolError:  # It quotes the header, which the model and the log must not get.
            raise ToolError("the request was not sent: a header has a line break, or a space at its end") from None
    if not response.is_success:
        raise ToolError(f"HTTP {response.status_code}: {response.text[:2000]}")
    if "json" in response.headers.get("content-type", ""):
        # The request has had its effect. Calling it failed, because of JSON lines say, would have the model repeat it.
        with suppress(ValueError):
            return response.json()
    return response.text


def _segment(name: str, text: str) -> str:
    # Quoting leaves dots alone, and these would move the request to another operation.
    if text in ("", ".", ".."):
        raise ToolError(f"{name} cannot be {text!r}")
    return quote(text, safe=",")


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _joined(value: Any, delimiter: str = ",") -> str:
    if isinstance(value, dict):
        value = [part for pair in value.items() for part in pair]
    return delimiter.join(map(_text, value)) if isinstance(value, list) else _text(value)


def _pairs(name: str, value: Any, parameter: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    style = parameter.get("style", "form")
    explode = parameter.get("explode", style == "form")
    if "content" in parameter:
        yield name, json.dumps(value)
    elif isinstance(value, dict) and style == "deepObject":
        yield from ((f"{name}[{key}]", _text(member)) for key, member in value.items())
    elif isinstance(value, dict) and explode:
        yield from ((key, _text(member)) for key, member in value.items())
    elif isinstance(value, list) and explode:
        yield from ((name, _text(item)) for item in value)
    else:
        yield name, _joined(value, _DELIMITERS.get(style, ","))


def _body(media_type: str, value: Any) -> tuple[str, bytes]:
    if "json" in media_type:
        return media_type, json.dumps(value).encode()
    if "urlencoded" in media_type and isinstance(value, dict):
        pairs = [pair for name, member in value.items() for pair in _pairs(name, member, {})]
        return media_type, urlencode(pairs).encode()
    if media_type == "multipart/form-data" and isinstance(value, dict):
        members = ((name, member if isinstance(member, list) else [member]) for name, member in value.items())
        fields = [(name, (None, _text(item))) for name, items in members for item in items]
        encoded = require("httpx2", extra="openapi").Request("POST", "/", files=fields)
        return encoded.headers.get("content-type", media_type), encoded.read()
    return media_type, _text(value).encode()

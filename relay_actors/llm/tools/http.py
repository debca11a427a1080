"""From an operation's arguments to an HTTP request, and from its response to a result."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from relay_actors.llm.errors import ToolError, require
from relay_actors.llm.tools.openapi_styles import as_text, in_header, in_path, in_query

_Given = list[tuple[Any, Mapping[str, Any]]]  # Each value, or None, with its parameter.

_TIMEOUT = 60
_STYLE_KEYS = {"style", "explode", "allowReserved"}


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
    encoding: Mapping[str, Any] = field(default_factory=dict)  # Of a form's fields.
    parameters: dict[str, Mapping[str, Any]] = field(default_factory=dict)  # By the name of the tool's argument.

    def request(self, arguments: Mapping[str, Any]) -> HttpRequest:
        given = [(arguments.get(key), parameter) for key, parameter in self.parameters.items()]
        headers = {p["name"]: in_header(value, p) for value, p in given if p["in"] == "header" and value is not None}
        body = None
        if self.media_type and "body" in arguments:
            headers["Content-Type"], body = _body(self.media_type, self.encoding, arguments["body"])
        headers |= self.headers
        cookie = next((name for name in headers if name.lower() == "cookie"), "Cookie")
        fixed = headers[cookie].split(";") if cookie in headers else []
        if cookies := _pairs([each for each in given if each[1]["in"] == "cookie"], cookie_names(self.headers)):
            headers[cookie] = "; ".join(filter(None, map(str.strip, fixed + cookies)))
        query = "&".join(_pairs([each for each in given if each[1]["in"] == "query"]))
        url = self.base_url + _path(self.path, [each for each in given if each[1]["in"] == "path"])
        return HttpRequest(method=self.method, url=f"{url}?{query}" if query else url, headers=headers, body=body)


def cookie_names(headers: Mapping[str, str]) -> set[str]:
    cookies = (cookie for name, value in headers.items() if name.lower() == "cookie" for cookie in value.split(";"))
    return {cookie.partition("=")[0].strip() for cookie in cookies}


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


def _path(template: str, given: _Given) -> str:
    segments = template.split("/")
    for value, parameter in given:
        place, text = f"{{{parameter['name']}}}", in_path(value, parameter)
        for at in [at for at, segment in enumerate(segments) if place in segment]:
            segments[at] = segments[at].replace(place, text)
            # Escaping leaves dots alone, and these would move the request to another operation.
            if not text or segments[at] in (".", ".."):
                raise ToolError(f"{parameter['name']} cannot be {value!r}")
    return "/".join(segments)


def _pairs(given: _Given, fixed: Collection[str] = ()) -> list[str]:
    """An exploded object's members stand beside the other parameters, and must not pass for one of them."""
    names, pairs = {*fixed, *(parameter["name"] for _, parameter in given)}, []
    for value, parameter in given:
        for pair in () if value is None else in_query(value, parameter):
            if (name := unquote(pair.partition("=")[0])) != parameter["name"] and name in names:
                raise ToolError(f"{parameter['name']} cannot have a member {name}, which is a parameter of its own")
            pairs.append(pair)
    return pairs


def _body(media_type: str, encoding: Mapping[str, Any], value: Any) -> tuple[str, bytes]:
    if "json" in media_type:
        return media_type, json.dumps(value).encode()
    if "urlencoded" in media_type and isinstance(value, dict):
        fields = [_form_field(name, value.get(name), encoding.get(name, {})) for name in value]
        return media_type, "&".join(_pairs(fields)).encode()
    if media_type == "multipart/form-data" and isinstance(value, dict):
        parts = [(name, part) for name in value for part in _parts(value[name], encoding.get(name, {}))]
        encoded = require("httpx2", extra="openapi").Request("POST", "/", files=parts)
        return encoded.headers.get("content-type", media_type), encoded.read()
    return media_type, as_text(value).encode()


def _form_field(name: str, value: Any, encoding: Mapping[str, Any]) -> tuple[Any, Mapping[str, Any]]:
    """As a query parameter. With no style, an object goes as JSON under its own name."""
    if encoding.keys() & _STYLE_KEYS:
        return value, {**encoding, "name": name}
    as_json = isinstance(value, dict) or "json" in encoding.get("contentType", "")
    return value, {"name": name, "content": ["application/json"] if as_json else []}


def _parts(value: Any, encoding: Mapping[str, Any]) -> Iterator[tuple[None, str, str | None]]:
    """A list is a repeated field. Each part is a file name, a text and a media type."""
    for item in value if isinstance(value, list) else [value]:
        usual = "application/json" if isinstance(item, dict | list) else ""
        media_type = encoding.get("contentType", usual).partition(",")[0]
        if item is not None:
            yield None, json.dumps(item) if "json" in media_type else as_text(item), media_type or None

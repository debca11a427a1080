"""JSON responses, and their description in the OpenAPI document."""

from typing import Any

import msgspec
from starlette.responses import JSONResponse

Responses = dict[int | str, dict[str, Any]]


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        return msgspec.json.encode(content)


def described(type: Any, description: str) -> dict[str, Any]:
    """`openapi.py` moves the `$defs` to the document's components."""
    [schema], components = msgspec.json.schema_components([type], ref_template="#/components/schemas/{name}")
    return {"description": description, "content": {"application/json": {"schema": schema | {"$defs": components}}}}


def gives(type: Any, *others: tuple[int, str]) -> Responses:
    return {status: described(type, description) for status, description in ((200, "Success"), *others)}


def streams(description: str) -> Responses:
    return {200: {"description": description, "content": {"text/event-stream": {}}}}

"""The OpenAPI document."""

from collections.abc import Iterator
from typing import Any

from fastapi import FastAPI


def describe(app: FastAPI) -> None:
    """Completes what FastAPI derives from the routes. It caches that document, so this changes it in place."""
    document = app.openapi()
    components = document.setdefault("components", {})
    for schema in _response_schemas(document):
        components.setdefault("schemas", {}).update(schema.pop("$defs", {}))
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"token": []}]


def _response_schemas(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for operations in document["paths"].values():
        for operation in operations.values():
            for response in operation["responses"].values():
                yield from (content.get("schema", {}) for content in response.get("content", {}).values())

"""The OpenAPI document."""

from collections.abc import Iterator
from typing import Any

from fastapi import FastAPI


class DocumentedApp(FastAPI):
    """Makes its document when that is first asked for, since it takes far longer than the rest of `create_app`."""

    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        components = document.setdefault("components", {})
        for schema in _response_schemas(document):
            components.setdefault("schemas", {}).update(schema.pop("$defs", {}))
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
        return document


def _response_schemas(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for operations in document["paths"].values():
        for operation in operations.values():
            for response in operation["responses"].values():
                yield from (content.get("schema", {}) for content in response.get("content", {}).values())

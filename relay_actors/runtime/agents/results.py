"""Checking an agent's results against its kind's type and its spawn's `result_schema`."""

from collections.abc import Mapping
from typing import Any

from ...model.app.definitions import AgentDefinition
from ...model.errors import InvalidOutput
from ...model.events.entries import Fields
from ...model.payloads import JsonSchema, Schema
from ...model.settings import JSON, Settings, read_payload, write_payload


class ResultWriter:
    def __init__(self, settings: Settings, definition: AgentDefinition, result_schema: str | None) -> None:
        self._settings, self._definition, self._result_schema = settings, definition, result_schema

    def entry(self, data: object, final: bool, metadata: Mapping[str, Any] | None) -> Fields:
        """The log entry of a result. Raises `InvalidOutput`."""
        subject = f"the result of {self._definition.kind}"
        text = write_payload(self._settings, self._definition.result, data, subject, InvalidOutput)
        if self._result_schema is not None:
            read_payload(Schema.of(JSON.decode(self._result_schema)), text, subject, InvalidOutput)
        entry = {"type": "agent.result", "data": text, "final": "true" if final else "false"}
        if metadata is not None:
            if not isinstance(metadata, Mapping):
                raise InvalidOutput(f"{subject}: metadata must be a mapping, got {metadata!r}")
            entry["metadata"] = write_payload(
                self._settings, JSON, dict(metadata), f"{subject}: metadata", InvalidOutput
            )
        return entry

    def json_schema(self) -> JsonSchema:
        own = self._definition.result.json_schema
        if self._result_schema is None:
            return own
        given: JsonSchema = JSON.decode(self._result_schema)
        if own in (True, {}):
            return given
        # Each part gets an `$id`, so that its `#/...` references still mean its own root.
        parts = (("kind", own), ("spawn", given))
        return {
            "allOf": [part if isinstance(part, bool) else {"$id": f"urn:relay:{name}", **part} for name, part in parts]
        }

    def is_result(self, returned: object) -> bool:
        """Returning None gives no result, unless the function's annotation promises a value."""
        return returned is not None or self._definition.returns not in (Any, type(None))

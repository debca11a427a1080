"""Payloads: values checked against a type or a JSON Schema, and written as JSON that reads back equal."""

from .canonical import canonical as canonical
from .canonical import same_json as same_json
from .codec import JsonSchema as JsonSchema
from .schema import Schema as Schema

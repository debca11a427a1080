"""Payloads: values checked against a type or a JSON Schema, and written as JSON that reads back equal."""

from .canonical import canonical, same_json
from .codec import JsonSchema
from .schema import Schema

__all__ = ["JsonSchema", "Schema", "canonical", "same_json"]

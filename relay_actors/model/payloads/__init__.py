"""Payloads: values checked against a type or a JSON Schema, and stored as JSON that reads back equal.

Each module imports only those below it:

    schema       `Schema`, the public face
    canonical    the form of a value that is digested
    encoding     writes a value, has it checked, and sorts its sets
    defaults     marks the fields that a model was not given; keeps what factories made
    checks, sets what JSON would lose; the order of sets
    registry     picks each type's codec, once, by its `traits`
    with_msgspec, with_pydantic    the codecs of types
    strict       refuses unknown keys and rounded numbers in raw input
    raw          the codec of JSON Schemas
    codec, records, json_text, messages
"""

from .canonical import canonical as canonical
from .codec import JsonSchema as JsonSchema
from .schema import Schema as Schema

"""The JSON Schema of a pydantic type, and the rules that it leaves out."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, PydanticUserError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from ...errors import InvalidSchema
from ..codec import INTEGER_KEYS, inline_root
from .core_schema import FIELD_HOLDERS, Node, function_of, named_fields, nodes

_CARRIED = {
    *("any", "none", "bool", "int", "float", "str", "literal", "enum", "list", "tuple", "set", "frozenset", "dict"),
    *("nullable", "union", "tagged-union", "default", "definitions", "definition-ref", "json-or-python"),
    "lax-or-strict",
    *("model", "model-fields", "model-field", "dataclass", "dataclass-args", "dataclass-field"),
    *("typed-dict", "typed-dict-field", "named-tuple", "named-tuple-field", "call", "arguments"),
}
# These travel as strings with a format, so only the type is carried, and none of its constraints.
_FORMATTED = {"datetime", "date", "time", "timedelta", "uuid", "decimal", "bytes"}
_HARMLESS = {"type", "ref", "metadata", "serialization", "strict", "microseconds_precision"}
_CONFIG = ("str_min_length", "str_max_length", "str_strip_whitespace", "val_json_bytes", "ser_json_bytes")


def describe(schema: Any, closed: bool) -> dict[str, Any]:
    try:
        return inline_root((_ClosedGenerator if closed else _Generator)().generate(schema))
    except PydanticUserError as error:
        raise InvalidSchema(error.message) from error


class _Generator(GenerateJsonSchema):
    """Closes the gaps where pydantic's schema accepts more than its validator."""

    ignored_warning_kinds = GenerateJsonSchema.ignored_warning_kinds | {"non-serializable-default"}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False  # it repeats the field's name, and a model is paid to read it

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> JsonSchemaValue:
        return {}  # a plain validator: only its code knows what it takes

    def bytes_schema(self, schema: core_schema.BytesSchema) -> JsonSchemaValue:
        if schema.get("metadata", {}).get("base64"):
            return {"type": "string", "contentEncoding": "base64"}
        return super().bytes_schema(schema)

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonSchemaValue:
        # Some releases give the string a pattern that refuses an exponent, which they write themselves.
        number = super().decimal_schema(schema)["anyOf"][0]
        return {**number, "type": ["string", "number"], "format": "decimal"}

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        keys = self.generate_inner(schema["keys_schema"]) if "keys_schema" in schema else {}
        values = self.generate_inner(schema["values_schema"]) if "values_schema" in schema else {}
        node: JsonSchemaValue = {"type": "object", "additionalProperties": values or True}
        key_type = self.resolve_ref_schema(keys).get("type")
        if keys == {"type": "integer"}:
            node["propertyNames"] = dict(INTEGER_KEYS)
        elif key_type == "string" and keys != {"type": "string"}:
            node["propertyNames"] = keys
        self.update_with_validations(node, schema, self.ValidationsMapping.object)
        return node

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonSchemaValue:
        node = super().tagged_union_schema(schema)
        if "discriminator" in node:  # needed even where each member has a default for it
            node["required"] = [node["discriminator"]["propertyName"]]
        return node


class _ClosedGenerator(_Generator):
    """Refuses unknown keys in each record whose class does not set `extra`."""

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        node = super().model_schema(schema)
        return node if schema.get("root_model") else _close(node, schema)

    def dataclass_schema(self, schema: core_schema.DataclassSchema) -> JsonSchemaValue:
        return _close(super().dataclass_schema(schema), schema)

    def typed_dict_schema(self, schema: core_schema.TypedDictSchema) -> JsonSchemaValue:
        return _close(super().typed_dict_schema(schema), schema)


def _close(node: JsonSchemaValue, record: Any) -> JsonSchemaValue:
    config = record.get("config", {})
    holder = next((each for each in nodes(record) if each["type"] in FIELD_HOLDERS), None)
    if config.get("extra_fields_behavior") or "additionalProperties" in node or "properties" not in node or not holder:
        return node
    # The keys that `properties` leaves out: other aliases, hidden fields, and what `model_dump` computes.
    others: dict[str, Any] = {
        field.get("alias", field["property_name"]): {} for field in holder.get("computed_fields", ())
    }
    for name, field in named_fields(holder).items():
        alias = field.get("validation_alias", name)
        paths = [[alias]] if isinstance(alias, str) else alias
        for key, *deeper in [*paths, [name]] if config.get("validate_by_name") else paths:
            others[key] = {} if deeper else node["properties"].get(field["serialization_alias"], {})
    if patterns := {_only(key): rule for key, rule in others.items() if key not in node["properties"]}:
        node["patternProperties"] = patterns
    return node | {"additionalProperties": False}


def _only(key: str) -> str:
    """A pattern for this key alone. `re.escape` also escapes a dash, which JavaScript's patterns refuse."""
    return "^" + re.sub(r"[$()*+.?\[\\\]^{|}]", r"\\\g<0>", key) + "$"


def unportable_rules(schema: Node) -> Iterator[str]:
    """Names whatever is not known to be carried, so that a new feature of pydantic is not lost unnoticed."""
    by_ref = {node["ref"]: node for node in nodes(schema) if "ref" in node}
    for node in nodes(schema):
        kind = node["type"]
        if kind.startswith("function-"):
            function = function_of(node)
            function = getattr(function, "func", function)
            yield f"the validator {getattr(function, '__qualname__', function)}"
        elif kind in _FORMATTED:
            yield from (f"the {rule} of a {kind}" for rule in sorted(node.keys() - _HARMLESS))
        elif kind not in _CARRIED:
            yield f"the rules of a {kind}"
        elif kind in ("model", "dataclass"):
            yield from _class_rules(node)
        elif kind == "str" and node.keys() & {"min_length", "max_length", "pattern"}:
            yield from (f"a string's {rule}" for rule in ("strip_whitespace", "to_lower", "to_upper") if node.get(rule))
        elif kind == "tagged-union" and callable(node["discriminator"]):
            yield "a discriminator function"
        elif kind == "dict" and "keys_schema" in node:
            keys = node["keys_schema"]
            if not _carried_as_key(by_ref[keys["schema_ref"]] if "schema_ref" in keys else keys):
                yield "the type of a dict's keys"
        if node.get("ascii_only"):
            yield "a string's ascii_only"
        if "extras_keys_schema" in node:
            yield "the type of extra fields' names"
        if not isinstance(node.get("validation_alias", ""), str):
            yield "an AliasPath or AliasChoices"
        if node.get("metadata", {}).get("pydantic_js_annotation_functions"):
            yield "rules that WithJsonSchema or SkipJsonSchema hides"
        yield from (f"the setting {name}" for name in _CONFIG if node.get("config", {}).get(name))


def _class_rules(node: Node) -> Iterator[str]:
    cls = node["cls"]
    if node.get("custom_init"):
        yield f"{cls.__name__}.__init__"
    if node.get("post_init"):
        hook = "__post_init__" if node["type"] == "dataclass" else "model_post_init"
        if getattr(cls, hook).__name__ != "init_private_attributes":
            yield f"{cls.__name__}.{hook}"
    owner = next((base for base in cls.__mro__ if "__get_pydantic_json_schema__" in vars(base)), BaseModel)
    if owner is not BaseModel:
        yield f"rules that {cls.__name__}.__get_pydantic_json_schema__ hides"


def _carried_as_key(node: Node) -> bool:
    if node["type"] in ("literal", "enum"):
        choices = node.get("expected") or [member.value for member in node["members"]]
        return all(isinstance(choice, str) for choice in choices)
    if node["type"] == "int":
        return node.keys() <= {"type", "metadata"}
    return node["type"] in {"any", "str"} | _FORMATTED - {"decimal"}

"""The JSON Schema of a pydantic type."""

from typing import Any

from pydantic import PydanticUserError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from ...errors import InvalidSchema
from ..codec import INTEGER_KEYS
from ..definitions import inline_root


def describe(schema: Any) -> dict[str, Any]:
    try:
        return inline_root(_Generator().generate(schema))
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

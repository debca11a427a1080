"""What `Schema` needs from a validation library."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

JsonSchema: TypeAlias = Mapping[str, Any] | bool

# At the root of a portable schema, names the library whose parsers judge `format`. Without it formats are annotations.
PARSER_KEYWORD = "x-relay-parser"

INTEGER_KEYS = {"pattern": "^(0|-?[1-9][0-9]*)$"}


class Codec(ABC):
    """Turns one type's values into JSON and back."""

    parser: str | None = None
    has_any = False
    has_sets = False

    @abstractmethod
    def dump(self, value: Any) -> bytes:
        """Write `value` unchecked: this may lose data, or raise anything."""

    @abstractmethod
    def load(self, data: bytes | str) -> Any:
        """Read and validate, or raise `InvalidPayload`."""

    @abstractmethod
    def json_schema(self) -> JsonSchema: ...

    def local_rules(self) -> Iterator[str]:
        """Name each rule that `load` enforces and `json_schema` does not carry."""
        return iter(())

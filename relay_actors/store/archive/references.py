"""The text that stands in Redis for a payload in the archive: `relay:NAMESPACE:DIGEST:SIZE"`.

Scripts copy payloads without reading them, often into JSON, and that into more JSON. The backslashes before the closing
quote tell how often, so a payload can be put back into any text. NAMESPACE is a random id that no sender is ever shown,
so none can forge a reference.
"""

import re
from collections.abc import Mapping
from hashlib import sha256
from typing import Any

import msgspec

REFERENCE = "relay:"
"""Each begins with this, as no JSON does."""


def digest_of(tenant: str | None, payload: bytes) -> str:
    digest = sha256(f"{tenant or ''}\0".encode())
    digest.update(payload)
    return digest.hexdigest()


class References:
    """Those of one namespace."""

    def __init__(self, namespace: str) -> None:
        self.marker = f"{REFERENCE}{namespace}:"
        self._pattern = re.compile(self.marker + r'([0-9a-f]{64}):\d{10}(\\*)"')

    def to(self, digest: str, size: int) -> str:
        return f'{self.marker}{digest}:{size:010}"'

    def found_in(self, value: Any) -> set[str]:
        """The digests in a text, or in any lists and dicts of texts."""
        if isinstance(value, str):
            return {match[1] for match in self._pattern.finditer(value)} if self.marker in value else set()
        if isinstance(value, dict):
            return self.found_in(list(value.values()))
        return set().union(*map(self.found_in, value)) if isinstance(value, list | tuple) else set()

    def may_be_in(self, value: Any) -> bool:
        """Much quicker than `found_in`."""
        return self.marker.encode() in msgspec.msgpack.encode(value)

    def replaced(self, value: Any, payloads: Mapping[str, str]) -> Any:
        if isinstance(value, str):
            return self._pattern.sub(lambda match: _escaped(payloads[match[1]], len(match[2]).bit_length()), value)
        if isinstance(value, dict):
            return {name: self.replaced(each, payloads) for name, each in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(self.replaced(each, payloads) for each in value)
        return value


def _escaped(text: str, times: int) -> str:
    for _ in range(times):
        text = msgspec.json.encode(text)[1:-1].decode()
    return text

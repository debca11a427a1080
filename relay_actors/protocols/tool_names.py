"""Names for tools, in the letters and length that every model provider takes."""

import re
from collections.abc import Container
from hashlib import blake2b


def legal_name(name: str, *, longest: int = 64, taken: Container[str] = ()) -> str:
    """One that is too long or `taken` ends in a digest of `name`, so that different tools keep different names."""
    legal = re.sub(r"[^a-zA-Z0-9_-]", "_", name) or "unnamed"
    if len(legal) <= longest and legal not in taken:
        return legal
    digest = blake2b(name.encode(errors="replace"), digest_size=4).hexdigest()
    shortened = f"{legal[: longest - len(digest) - 1]}_{digest}"
    return legal_name(shortened, longest=longest, taken=taken)

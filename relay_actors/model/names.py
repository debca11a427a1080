"""What a name may be."""

import re

# Control characters separate the parts of stored addresses and signals; surrogates are not text.
_FORBIDDEN = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")


def check_name(name: str, what: str) -> str:
    if not isinstance(name, str):
        raise TypeError(f"{what} must be a string, got {name!r}")
    if not name.strip():
        raise ValueError(f"{what} must not be empty")
    if not name.isprintable() and _FORBIDDEN.search(name):
        raise ValueError(f"{what} must be text without control characters, got {name[:80]!r}")
    return name


def channel_name(channel: str) -> str:
    """A channel's name with its `#`, which is optional where only a channel can be meant."""
    return "#" + check_name(check_name(channel, "a channel's name").removeprefix("#"), "a channel's name")

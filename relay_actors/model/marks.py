"""`Marks`: whose work this is, how to find it, and how urgent it is. Whatever the work starts inherits them."""

import re
from collections.abc import Mapping
from typing import Literal, Self, TypedDict, get_args

import msgspec
from msgspec import Struct

from .names import check_name

Priority = Literal["high", "normal", "low"]
"""How large a share of the starts waiting work gets: 16 to 4 to 1."""

OURS = "relay."
_TENANT = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_MOST_LABELS, _KEY_LENGTH, _VALUE_LENGTH = 16, 64, 256

_encode = msgspec.json.Encoder(order="sorted").encode
_decode = msgspec.json.Decoder(dict[str, str]).decode


class MarkOptions(TypedDict, total=False):
    """What `spawn`, `invoke`, `call` and `map` all take. One that is left out is inherited, and labels merge.

    Marks are fixed at the start, and a spawn that attaches does not change them. An actor's turn has its caller's
    tenant, a listener its event's, and a message its recipient's. Each tenant has its own idempotency keys and its own
    `max_mailbox`. Questions and dead letters have no index by marks, so such a filter reads their whole list.
    """

    tenant: str | None
    labels: Mapping[str, str] | None
    priority: Priority | None


class Marks(Struct, frozen=True):
    """As they are stored: `labels` is JSON, and the normal `priority` is None."""

    tenant: str | None = None
    labels: str | None = None
    priority: str | None = None

    def given(self, options: MarkOptions) -> Self:
        """These, with what a caller gives on top."""
        tenant, labels, priority = options.get("tenant"), options.get("labels"), options.get("priority")
        if tenant is None and labels is None and priority is None:
            return self
        if priority not in (None, *get_args(Priority)):
            raise ValueError(f'priority must be "high", "normal" or "low", got {priority!r}')
        for key in check_labels(labels):
            if key.startswith(OURS):
                raise ValueError(f"labels that begin with {OURS!r} are set by the framework, got {key!r}")
        return type(self)(
            self.tenant if tenant is None else check_tenant(tenant),
            self.labelled(labels).labels if labels else self.labels,
            self.priority if priority is None else None if priority == "normal" else priority,
        )

    def labelled(self, labels: Mapping[str, str]) -> Self:
        merged = labels_in(self.labels) | dict(labels)
        if (count := sum(not key.startswith(OURS) for key in merged)) > _MOST_LABELS:
            raise ValueError(f"work may have {_MOST_LABELS} labels, with those that it inherits, got {count}")
        return type(self)(self.tenant, _encode(merged).decode(), self.priority)


UNMARKED = Marks()


def check_tenant(tenant: str) -> str:
    if not isinstance(tenant, str) or not _TENANT.fullmatch(tenant):
        raise ValueError(f"a tenant is 1 to 64 of A-Z a-z 0-9 _ . -, got {tenant!r:.80}")
    return tenant


def check_labels(labels: Mapping[str, str] | None) -> dict[str, str]:
    if labels is not None and not isinstance(labels, Mapping):
        raise TypeError(f'labels must be a dict of text, such as {{"customer": "c-17"}}, got {labels!r:.80}')
    for key, value in (labels or {}).items():
        if len(check_name(key, "a label's key")) > _KEY_LENGTH or "=" in key:
            raise ValueError(f"a label's key is up to {_KEY_LENGTH} characters, and none is '=', got {key!r:.80}")
        if len(check_name(value, f"the label {key!r}")) > _VALUE_LENGTH:
            raise ValueError(f"the label {key!r} may have {_VALUE_LENGTH} characters, got {len(value)}")
    return dict(labels or {})


def labels_in(stored: str | None) -> dict[str, str]:
    return _decode(stored) if stored else {}

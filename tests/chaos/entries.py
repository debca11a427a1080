"""Entries of feeds and logs, cut down to what the checker reads."""

import json
import sys

from tests.chaos.app import unpadded

SHARED = ("type", "action", "name", "cause", "code", "sender")
PAYLOADS = ("input", "output", "data", "value")


def slim(fields):
    entry = {name: sys.intern(fields[name]) for name in SHARED if name in fields}
    for name in PAYLOADS:
        if text := fields.get(name):
            entry[name] = json.dumps(unpadded(json.loads(text))) if text[0] == '"' and "|" in text else text
    if "error" in fields:
        entry["error"] = fields["error"]
    return entry

"""The table as a file, and which differences between two of them would break users."""

import re
from pathlib import Path

FILE = Path(__file__).parents[1] / "public_api.txt"
HEADER = (
    "# Written by scripts/api-snapshot. Every name here is kept for good, and so is each promise after its colon.\n"
)
SEPARATOR = " : "


def read(file):
    rows = (line.partition(SEPARATOR) for line in file.read_text().splitlines() if not line.startswith("#"))
    return {name: set(promises.split()) for name, _, promises in rows}


def write(file, api):
    rows = (SEPARATOR.join(filter(None, (name, " ".join(sorted(api[name]))))) for name in sorted(api))
    file.write_text(HEADER + "".join(f"{row}\n" for row in rows))


def breaks(old, new):
    found = [f"{name} is gone" for name in old.keys() - new.keys()]
    for name, promises in new.items():
        if name in old:
            found += [f"{name} no longer promises {lost}" for lost in old[name] - promises]
        elif (argument := re.fullmatch(r"(.+)\(.+\)", name)) and argument[1] in old and "optional" not in promises:
            found.append(f"{name} is new and required")
    return sorted(found)


def additions(old, new):
    return sorted(name for name, promises in new.items() if name not in old or promises - old[name])


def update(file, api, force=False):
    """Write the file unless that would hide a break. Gives the breaks."""
    found = breaks(read(file), api) if file.exists() else []
    if force or not found:
        write(file, api)
    return found

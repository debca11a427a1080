"""Where an archive is, from its URL, without ever repeating a password."""

import os
import re
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

NONE = "none"

_POSTGRESQL = re.compile(
    r"postgres(?:ql)?://(?:[^/?#]*@)?(?P<place>(?:[^@?#/:]*|\[[^]]+\])(?::\d+)?(?:,[^@?#/]*)?(?:/[^@?#]*)?)(?:\?[^@#]*)?"
)


class Location(NamedTuple):
    """It has a `file` for SQLite, and a `dsn` for PostgreSQL. One that nobody named `is_implied` by `embedded://`."""

    label: str
    file: Path | None = None
    dsn: str | None = None
    is_implied: bool = False


def locate(url: str | None, beside: Path | None) -> Location | None:
    """With no `url` it is `RELAY_ARCHIVE`, or else a file in the folder `beside`, if the extra is installed."""
    url = url or os.environ.get("RELAY_ARCHIVE")
    if not url:
        if beside and all(map(find_spec, ("sqlalchemy", "aiosqlite", "greenlet"))):
            return _sqlite(beside / "archive.sqlite")._replace(is_implied=True)
        return None
    if not isinstance(url, str):
        raise TypeError(f"archive must be a URL, such as 'sqlite:///archive.db', got a {type(url).__name__}")
    if url == NONE:
        return None
    if url.startswith("sqlite:///") and (file := url.removeprefix("sqlite:///")) not in ("", ":memory:"):
        return _sqlite(Path(file).expanduser().absolute())
    if shape := _POSTGRESQL.fullmatch(url):
        return Location(f"postgresql://{shape['place']}", dsn=url)
    raise ValueError(
        "cannot use the archive's URL: expected sqlite:///FILE, postgresql://USER:PASSWORD@HOST:PORT/DATABASE "
        f"with any of @ / ? # in the password percent-encoded, or {NONE!r}"
    )


def _sqlite(file: Path) -> Location:
    return Location(f"sqlite:///{file}", file=file)

"""Keeps fakeredis's data on disk, in Redis's own append-only format, so that either server can open the other's folder.

As in Redis, what a command or script changed is written before its reply, between MULTI and EXEC, and in a form that
does not depend on when it is read back. The file is rewritten from memory at each start and whenever it has doubled.
It covers the commands that the engine sends: not blocking reads, random picks, claims by idle time or `~` trims.
"""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import hiredis
from fakeredis import FakeRedis, FakeServer
from fakeredis._helpers import SimpleError
from fakeredis._socket import FakeSocket
from fakeredis.aioredis import AsyncFakeSocket
from fakeredis.model import ExpiringMembersSet, Hash, StreamEntryKey, XStream, ZSet, get_commands_by_category

from relay_actors.store.embedded.programs import DATA

Command = tuple[Any, ...]

_MANIFEST = Path(DATA, "appendonly.aof.manifest")
_LEAST_TO_REWRITE = 4 << 20
_WRITES = {name.decode().replace("|", " ") for name in get_commands_by_category("write")}


class AppendOnlyFile:
    """Loads the current folder's data into `server`. What cannot be read raises, and is left as it is."""

    def __init__(self, server: FakeServer) -> None:
        self._db = server.dbs[0]
        # Each line is "file NAME seq NUMBER type KIND", the base first. Kind h is one that Redis has replaced.
        listed = [line.split() for line in _MANIFEST.read_text().splitlines()] if _MANIFEST.exists() else []
        self._paths = [Path(DATA, words[1]) for words in listed if words[5] != "h"]
        self._sequence = max((int(words[3]) for words in listed), default=0)
        socket = FakeSocket(server, 0, client_class=FakeRedis)
        self._db.time = 0  # Nothing expires meanwhile, since a later command may have put its expiry off.
        with server.lock:
            for path in self._paths:
                for command in _committed(path):
                    _replay(socket, command)
        self._rewrite()

    def append(self, commands: list[Command]) -> None:
        self._file.writelines(map(hiredis.pack_command, [("MULTI",), *commands, ("EXEC",)]))
        self._file.flush()
        if self._file.tell() > self._rewrite_at:
            self._file.close()
            self._rewrite()

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def _rewrite(self) -> None:
        """The old files count until the manifest is replaced, so a kill at any point loses nothing."""
        self._sequence += 1
        path, draft = Path(DATA, f"appendonly.aof.{self._sequence}.base.aof"), _MANIFEST.with_suffix(".draft")
        path.parent.mkdir(exist_ok=True)
        self._file = path.open("wb")
        for key, item in list(self._db.items()):
            self._file.writelines(map(hiredis.pack_command, [*_rebuild(key, item.value), *_expiry(key, item)]))
        self._file.flush()
        draft.write_text(f"file {path.name} seq {self._sequence} type b\n")
        _sync(path, draft, path.parent)
        draft.replace(_MANIFEST)
        _sync(path.parent)
        for old in self._paths:
            old.unlink()
        self._paths, self._rewrite_at = [path], max(2 * self._file.tell(), _LEAST_TO_REWRITE)


class RecordingSocket(AsyncFakeSocket):
    """One client of fakeredis, whose writes go to `aof`."""

    aof: AppendOnlyFile

    def _process_command(self, fields: list[bytes]) -> None:
        self._changes: list[Command] = []
        super()._process_command(fields)  # Its reply is only queued: another task sends it.
        if self._changes:
            try:
                self.aof.append(self._changes)
            except OSError as error:  # Memory is now ahead of the disk, so no client may hear from it again.
                print(f"cannot write the append-only file: {error}", flush=True)
                os._exit(1)

    def _run_command(self, func: Any, sig: Any, args: list[Any], from_script: bool) -> Any:
        if sig.name not in _WRITES or not args:
            return super()._run_command(func, sig, args, from_script)
        key = args[0]
        existed = key in self._db
        result = super()._run_command(func, sig, args, from_script)
        if isinstance(result, SimpleError) or (sig.name in ("xreadgroup", "xtrim") and not result):
            return result
        item = self._db.get(key)
        if item and not existed:  # It may have expired, which the file does not show.
            self._changes.append(("DEL", key))
        if sig.name == "xadd" and result:  # Its id may have come from the clock.
            at = 3 if args[1].upper() == b"MAXLEN" else 1
            args = [*args[:at], result, *args[at + 1 :]]
        self._changes.append((*sig.name.split(), *args))
        self._changes += _expiry(key, item)
        return result


def _committed(path: Path) -> Iterator[list[bytes]]:
    """A file's commands, without a last transaction that a kill cut short."""
    parser, held, in_transaction = hiredis.Reader(), [], False
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            parser.feed(block)
            while (command := parser.gets()) is not False:
                if command[0].upper() in (b"MULTI", b"EXEC"):
                    in_transaction = command[0].upper() == b"MULTI"
                else:
                    held.append(command)
                if not in_transaction:
                    yield from held
                    held = []


def _replay(socket: FakeSocket, command: list[bytes]) -> None:
    """The first two cases are forms that Redis writes and fakeredis lacks."""
    name, args = command[0].decode().lower(), command[1:]
    match name, args:
        case "xsetid", [key, last, *_]:
            socket._db[key].value._last_id = StreamEntryKey.parse_str(last)
        case "xclaim", [key, group_name, *_, b"LASTID", last]:
            _replay(socket, command[:-2])
            group = socket._db[key].value.group_get(group_name)
            group.set_id(max(group.last_delivered_key, StreamEntryKey.parse_str(last)), None)
        case _:
            if name == "xgroup":
                name = f"{name} {args.pop(0).decode().lower()}"
            if isinstance(error := socket._run_command(*socket._name_to_func(name), args, False), SimpleError):
                raise ValueError(f"{name}: {error.value}")


def _rebuild(key: bytes, value: Any) -> Iterable[Command]:
    match value:
        case bytes():
            return [("SET", key, value)]
        case list():
            return [("RPUSH", key, *value)]
        case ExpiringMembersSet():
            return [("SADD", key, *value)]
        case Hash():
            return [("HSET", key, *(word for pair in value.items() for word in pair))]
        case ZSet():
            return [("ZADD", key, *(word for member, score in value.items() for word in (repr(score), member)))]
        case _:
            return _rebuild_stream(key, value)


def _rebuild_stream(key: bytes, stream: XStream) -> Iterator[Command]:
    # Only an entry that exists can be claimed, so one that is pending but was trimmed comes back for a moment.
    gone = {id: [b"", b""] for group in stream._groups.values() for id in group.pel if id not in stream}
    for id, fields in sorted((gone | stream._values_dict).items()):
        yield "XADD", key, id.encode(), *fields
    if not gone and not len(stream):
        yield "XADD", key, "MAXLEN", 0, "0-1", "", ""
    yield "XSETID", key, stream._last_id.encode()
    for name, group in stream._groups.items():
        yield "XGROUP", "CREATE", key, name, group.last_delivered_key.encode()
        for consumer in group.consumers:
            yield "XGROUP", "CREATECONSUMER", key, name, consumer
        for entry, (consumer, at, count) in group.pel.items():
            yield "XCLAIM", key, name, consumer, 0, entry.encode(), "TIME", at, "RETRYCOUNT", count, "FORCE", "JUSTID"
    for id in gone:
        yield "XDEL", key, id.encode()


def _expiry(key: bytes, item: Any) -> list[Command]:
    return [("PEXPIREAT", key, round(item.expireat * 1000))] if item and item.expireat is not None else []


def _sync(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)

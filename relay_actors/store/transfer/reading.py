"""From a shard's keys to pieces, a page at a time."""

from collections.abc import AsyncIterator
from typing import Any

from ...model.errors import Conflict
from ..commands.base import pairs
from .file import Group, Piece, Type
from .wire import Command, Wire

_PAGE = 100


async def read_keys(wire: Wire, names: list[str]) -> AsyncIterator[Piece]:
    """Most keys fit in a page, so the first pages of all of them are read together."""
    facts = await wire.ask_all([(what, wire.prefix + name) for name in names for what in ("TYPE", "PEXPIRETIME")])
    found = [
        Piece(shard=wire.index, key=name, type=type, expires_at=expiry if expiry > 0 else None)
        for name, type, expiry in zip(names, facts[::2], facts[1::2], strict=True)
        if type != "none" and expiry != -2
    ]
    streams = [piece for piece in found if piece.type == "stream"]
    infos = await wire.ask_all([("XINFO", "STREAM", wire.prefix + piece.key) for piece in streams])
    described = {piece.key: pairs(info) for piece, info in zip(streams, infos, strict=True)}
    pages = await wire.ask_all([_read(wire.prefix + piece.key, piece.type, None) for piece in found])

    for piece, page in zip(found, pages, strict=True):
        key, info = wire.prefix + piece.key, described.get(piece.key, {})
        if info.get("groups"):
            piece.groups = await _groups(wire, key)
        piece.items, cursor = _turn(piece.type, page, None)
        while cursor is not None:
            yield piece
            piece = Piece(shard=wire.index, key=piece.key, type=piece.type, expires_at=piece.expires_at, continued=True)
            piece.items, cursor = _turn(piece.type, await wire.ask(*_read(key, piece.type, cursor)), cursor)
        piece.last_id = info.get("last-generated-id")
        if piece.items != [None]:  # A string can expire between two reads.
            yield piece


def _read(key: str, type: Type, cursor: str | None) -> Command:
    match type:
        case "string":
            return "GET", key
        case "list":
            return "LRANGE", key, int(cursor or 0), int(cursor or 0) + _PAGE - 1
        case "stream":
            return "XRANGE", key, cursor or "-", "+", "COUNT", _PAGE
        case "hash" | "set" | "zset":
            return f"{type[0].upper()}SCAN", key, cursor or 0, "COUNT", _PAGE
    raise Conflict(f"the key {key!r} is a {type}, which relay-actors neither writes nor copies. Move it elsewhere.")


def _turn(type: Type, page: Any, cursor: str | None) -> tuple[list[Any], str | None]:
    """A page's items, and where the next page begins."""
    if type == "string":
        return [page], None
    if type in ("list", "stream"):
        if len(page) < _PAGE:
            return page, None
        return page, str(int(cursor or 0) + _PAGE) if type == "list" else "(" + page[-1][0]
    cursor, flat = page
    return flat if type == "set" else list(pairs(flat).items()), None if cursor == "0" else cursor


async def _groups(wire: Wire, key: str) -> list[Group]:
    groups = []
    for info in map(pairs, await wire.ask("XINFO", "GROUPS", key)):
        pending = await wire.ask("XPENDING", key, info["name"], "-", "+", info["pending"]) if info["pending"] else []
        deliveries = [(id, consumer, count) for id, consumer, _, count in pending]
        groups.append(Group(info["name"], info["last-delivered-id"], deliveries))
    return groups

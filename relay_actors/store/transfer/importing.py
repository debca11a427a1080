"""Filling an empty namespace from a file."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from redis.credentials import CredentialProvider

from ...model.errors import Conflict, Unavailable
from ...model.settings import Settings
from ..archive.location import locate
from ..commands.base import flatten
from ..commands.namespace import ARCHIVE_FIELDS
from ..inspection import check_servers
from ..store import check_namespace
from ..transport.endpoints import endpoint_for
from .archived import RowWriter, place_of
from .file import BadFile, Header, Piece, Rows, read_file
from .resharding import Resharder
from .wire import Rejected, Wire, wires
from .writing import Copier


async def import_namespace(
    url: str | None,
    namespace: str,
    lines: Iterable[bytes],
    shards: int | None = None,
    *,
    credential_provider: CredentialProvider | None = None,
    take_over: bool = False,
    with_archive: bool = True,
) -> tuple[int, int]:
    """Gives the numbers of keys read and of shards. After an error, what it wrote is removed again."""
    check_namespace(namespace, shards)
    endpoint = endpoint_for(url, credential_provider)
    where = place_of(namespace, endpoint.label)
    header, pieces = read_file(lines)
    async with wires(endpoint, namespace, 1) as (first,):
        # A namespace that was opened and never used will do, but its clients count on the shards that it has.
        opened_with = await first.ask("HGET", first.prefix + "namespace", "shards")
    await check_servers(endpoint, Settings.from_env(), for_new_namespace=not opened_with)
    count = int(opened_with or shards or max(header.shards, endpoint.default_shards))
    async with wires(endpoint, namespace, count) as targets:
        await _refuse_unless_empty(targets, namespace, where)
        if shards not in (None, count):
            raise Conflict(f"{where} was made with {count} shards, not {shards}. Import into a new namespace.")
        first, mark = targets[0], targets[0].prefix + "namespace"
        # No Relay opens a namespace that has this field, so one that is half filled is never used.
        if not await first.ask("HSETNX", mark, "importing", 1):
            raise Conflict(
                f"{where} is the target of another import. If that was cut short, delete the keys '{namespace}:{{*'."
            )
        rows = RowWriter(header, locate(None, endpoint.folder), where, with_archive)
        try:
            await rows.check(take_over)
            await first.ask("HSET", mark, "format", header.format, "shards", count)
            with _blaming_the_file():
                keys_read = await _fill(targets, header, pieces, rows)
            if binding := await rows.bind():
                await first.ask("HSET", mark, *flatten(binding))
        except BaseException:
            with suppress(Unavailable):
                await _empty(targets, was_opened=bool(opened_with))
            raise
        finally:
            await rows.close()
        await first.ask("HDEL", mark, "importing")
    return keys_read, count


@contextmanager
def _blaming_the_file() -> Iterator[None]:
    """A line of the right shape can still hold what no Redis held: ids out of order, or a timer that is not JSON."""
    try:
        yield
    except (BadFile, Conflict):
        raise
    except (Rejected, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise BadFile(f"the file is damaged: {str(error)[:300]}. Copy or export it again.") from error


async def _refuse_unless_empty(targets: list[Wire], namespace: str, where: str) -> None:
    for wire in targets:
        async for names in wire.names():
            if names != ["namespace"]:
                raise Conflict(
                    f"{where} is not empty. Import into a new namespace, or delete the keys '{namespace}:{{*' first."
                )


async def _fill(targets: list[Wire], header: Header, pieces: Iterator[Piece | Rows], rows: RowWriter) -> int:
    copier, count = Copier(), 0
    resharder = None if len(targets) == header.shards else Resharder(header.shards, targets)
    for piece in pieces:
        if isinstance(piece, Rows):
            await rows.add(piece)
            continue
        count += not piece.continued
        if piece.key == "namespace":
            for field, value in piece.items:
                if field not in ARCHIVE_FIELDS:
                    await targets[0].write("HSETNX", targets[0].prefix + "namespace", field, value)
        elif resharder:
            await resharder.add(piece)
        else:
            await copier.copy(targets[piece.shard], piece)
    if resharder:
        await resharder.finish()
    for wire in targets:
        await wire.flush()
    return count


async def _empty(targets: list[Wire], was_opened: bool) -> None:
    """The mark goes last, in case this too is cut short. A namespace that was there before keeps its shards."""
    for wire in targets:
        await wire.close()  # Replies may be unread on the old connection.
        async for names in wire.names():
            await wire.ask_all([("UNLINK", wire.prefix + name) for name in names if name != "namespace"])
    mark = targets[0].prefix + "namespace"
    await targets[0].ask(*(("HDEL", mark, "importing") if was_opened else ("UNLINK", mark)))

"""Ids of calls, messages, questions and generations, and the routes by which ids and names pick a shard."""

import os
from hashlib import blake2b
from zlib import crc32


def route_of_name(name: str) -> int:
    """A name's shard is its route modulo the number of shards."""
    return crc32(name.encode())


def route_of_id(id: str) -> int:
    """An id begins with its route, so it tells its shard however many there are."""
    try:
        return int(id[:8], 16)
    except ValueError:
        return 0


def new_id(near: str | None = None) -> str:
    """A random id; with `near`, one that is in the shard of that name."""
    return os.urandom(12).hex() if near is None else f"{route_of_name(near):08x}{os.urandom(8).hex()}"


def derived_id(*parts: str, near: str | None = None) -> str:
    """The id that every process makes from the same parts."""
    digest = blake2b("\0".join(parts).encode(errors="surrogatepass"), digest_size=16).hexdigest()
    return digest if near is None else f"{route_of_name(near):08x}{digest[:24]}"


def repeat_id(first: str, number: int) -> str:
    """The id of a later try at the call `first`. It is in the same shard, so that one script can see them all."""
    return first[:8] + derived_id(first, str(number))[8:] if number else first


Dependant = tuple[str, str]
"""What an agent's exit takes with it: a child's name and generation, or the effect that cancels a call and ""."""


def address_of(agent: str, generation: str, operation: str, dependant: Dependant | None = None) -> str:
    """Where an operation's outcome is to be delivered. Its arrival also takes `dependant` off the agent's list."""
    return "\t".join((agent, generation, operation, *(dependant or ())))

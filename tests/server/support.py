"""Readers of event streams."""

import json
from contextlib import aclosing, asynccontextmanager
from typing import Any, NamedTuple

from relay_actors.server import Access

PATIENCE = 60
TOKENS = {"ada-token": "ada", "bob-token": "bob", "viewer-token": Access("viewer", read_only=True)}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def error_of(response):
    return response.status_code, response.json()["error"]["code"]


class Frame(NamedTuple):
    id: str | None
    event: str | None
    data: Any


async def _frames(response):
    rest = b""
    async for chunk in response.aiter_bytes():
        *whole, rest = (rest + chunk).split(b"\n\n")
        for text in whole:
            fields = dict(line.split(": ", 1) for line in text.decode().split("\n"))
            if "data" in fields:
                yield Frame(fields.get("id"), fields.get("event"), json.loads(fields["data"]))


@asynccontextmanager
async def stream(http, path, body=None, last_id=None):
    headers = {"Last-Event-ID": last_id} if last_id else {}
    async with http.stream("GET" if body is None else "POST", path, json=body, headers=headers) as response:
        assert response.status_code == 200, await response.aread()
        async with aclosing(_frames(response)) as frames:
            yield frames


async def read_all(http, path, body=None, last_id=None):
    async with stream(http, path, body, last_id) as frames:
        return [frame.data async for frame in frames]


async def read_until(frames, type):
    seen = []
    async for frame in frames:
        seen.append(frame.data)
        if frame.data.get("type") == type:
            return seen
    raise AssertionError(f"the stream ended with no {type}: {seen}")


async def read_hanging_up(http, path, body=None, most=200):
    """Hangs up after each frame that has an id, and comes back for the next. Gives each connection's frames."""
    connections, last_id = [], None
    for _ in range(most):
        connections.append(got := [])
        async with stream(http, path, body, last_id) as frames:
            async for frame in frames:
                got.append(frame)
                if frame.id:
                    last_id = frame.id
                    break
            else:
                return connections
    raise AssertionError(f"the stream did not end in {most} connections")


def types(events):
    return [event["type"] for event in events]


def of_type(events, type):
    return [event for event in events if event["type"] == type]

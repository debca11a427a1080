"""Listing and answering the questions that agents ask people."""

import asyncio
import re

from msgspec import Raw

from ...model.errors import NotFound
from ...model.payloads import Schema
from ...model.results import Question
from ...model.settings import JSON, admit_name, write_payload
from ...store.commands.messaging import Answer, ReadQuestions
from ...store.ids import new_id
from ...store.store import Store
from ...store.transport.shard import Shard


async def open_questions(
    store: Store, agent: str | None, tenant: str | None, labels: dict[str, str], limit: int | None, after: str | None
) -> list[Question]:
    if limit is not None and (not isinstance(limit, int) or limit < 1):
        raise ValueError(f"limit must be a whole number, 1 or more, got {limit!r}")
    if not (place := re.fullmatch(r"(\d{1,15})-(.*)", "0-" if after is None else str(after))):
        raise ValueError(f"after must be a question or its cursor, got {after!r}")

    async def open_in(shard: Shard) -> list[Question]:
        found: dict[str, Question] = {}
        # One agent's are stored in the order of their ids, so all of them are read.
        read = ReadQuestions(agent=agent, tenant=tenant, after=None if agent else (place[1], place[2]))
        while True:
            questions, read.after = await shard.submit(read)
            wanted = (each for each in questions if labels.items() <= each.labels.items())
            found |= {each.id: each for each in wanted if each.cursor > (after or "")}
            if read.after is None or (limit and not agent and len(found) >= limit):
                return list(found.values())

    lists = await asyncio.gather(*map(open_in, store.shards if agent is None else [store.shard_named(agent)]))
    return sorted((each for some in lists for each in some), key=lambda question: question.cursor)[:limit]


async def answer(store: Store, id: str, value: object, by: str) -> None:
    admit_name(store.settings, by, "by")
    found = await store.submit(ReadQuestions(question=admit_name(store.settings, id, "a question's id")))
    if not found.questions:
        raise NotFound(
            f"no open question has the id {id!r}; it may have expired or been withdrawn. "
            "`relay.questions(agent=...)` lists an agent's"
        )
    question = found.questions[0]
    subject = f"the answer to {question.question!r}"
    as_json = Raw(write_payload(store.settings, JSON, value, subject).encode())  # Its numbers keep their digits.
    is_edit = question.edit_schema is not None and isinstance(JSON.decode(bytes(as_json)), dict)
    schema = Schema.of(question.edit_schema if is_edit else question.schema)
    text = write_payload(store.settings, schema, as_json, subject)
    await store.submit(Answer(agent=question.agent, question=id, value=text, by=by, token=new_id()))

"""Listing and answering the questions that agents ask people."""

import asyncio
from collections.abc import Iterable
from typing import Any

import msgspec

from ...model.errors import NotFound
from ...model.events.entries import time_of
from ...model.payloads import Schema
from ...model.results import Question
from ...model.settings import JSON, admit_name, write_payload
from ...store import keys
from ...store.commands.base import Reply
from ...store.commands.messaging import Answer, ReadQuestions
from ...store.commands.reads import PAGE
from ...store.store import Store, accepted
from ...store.transport.shard import Shard


async def open_questions(store: Store, agent: str | None) -> list[Question]:
    if agent is None:
        found = [each for some in await asyncio.gather(*map(_open_in, store.shards)) for each in some]
    else:
        found = _unexpired(await store.run(ReadQuestions(agent=agent)))
    return sorted(found, key=lambda question: question.asked_at)


async def _open_in(shard: Shard) -> Iterable[Question]:
    found: dict[str, Question] = {}
    after = None
    while True:
        reply = accepted(await shard.submit(ReadQuestions(after=after)))
        found |= {question.id: question for question in _unexpired(reply)}
        if len(reply[1]) < PAGE:
            return found.values()
        last = msgspec.json.decode(reply[1][-1])
        after = last["id"], last["asked_at"]


def _unexpired(reply: Reply) -> list[Question]:
    """A question stays stored after its time, until a worker runs its agent."""
    _, texts, now = reply
    return [each for each in map(_question, texts) if not each.expires_at or each.expires_at > time_of(now)]


async def answer(store: Store, id: str, value: object, by: str) -> None:
    admit_name(store.settings, by, "by")
    _, texts = await store.run(ReadQuestions(question=admit_name(store.settings, id, "a question's id")))
    if not texts:
        raise NotFound(
            f"no open question has the id {id!r}; it may have expired or been withdrawn. "
            "`relay.questions(agent=...)` lists an agent's"
        )
    question = _question(texts[0])
    subject = f"the answer to {question.question!r}"
    as_json = JSON.decode(write_payload(store.settings, JSON, value, subject))
    text = write_payload(store.settings, Schema.of(question.schema), as_json, subject)
    await store.run(Answer(agent=question.agent, question=id, value=text, by=by, token=keys.new_id()))


def _question(text: str) -> Question:
    fields: dict[str, Any] = msgspec.json.decode(text)
    return Question(
        id=fields["id"],
        agent=fields["agent"],
        kind=fields["kind"],
        question=fields["question"],
        details=msgspec.json.decode(fields.get("details", "null")),
        schema=msgspec.json.decode(fields["schema"]),
        asked_at=time_of(fields["asked_at"]),
        expires_at=time_of(fields["expires_at"]) if "expires_at" in fields else None,
    )

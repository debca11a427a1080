"""Listing and answering the questions that agents ask people."""

from itertools import count
from typing import Any

import msgspec

from ..model.entries import time_of
from ..model.errors import NotFound
from ..model.outcomes import Question
from ..model.payloads import Schema
from ..model.settings import JSON, admit_name, write_payload
from ..store import keys
from ..store.commands.messaging import Answer, ReadQuestions
from ..store.commands.streams import PAGE
from ..store.store import Store, accepted


async def open_questions(store: Store, agent: str | None) -> list[Question]:
    found: dict[str, Question] = {}
    for shard in store.shards if agent is None else [store.shard_of(keys.route_of_name(agent))]:
        for offset in count(0, PAGE):
            _, texts, now = accepted(await shard.submit(ReadQuestions(offset=offset)))
            for question in map(_question, texts):
                if agent in (None, question.agent) and (not question.expires_at or question.expires_at > time_of(now)):
                    found[question.id] = question
            if len(texts) < PAGE:
                break
    return sorted(found.values(), key=lambda question: question.asked_at)


async def answer(store: Store, id: str, value: object, by: str) -> None:
    admit_name(store.settings, by, "by")
    _, texts = await store.run(ReadQuestions(question=admit_name(store.settings, id, "a question's id")))
    if not texts:
        raise NotFound(f"there is no open question {id!r}; it may have expired or been withdrawn")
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

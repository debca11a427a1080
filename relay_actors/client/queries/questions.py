"""Listing and answering the questions that agents ask people."""

import asyncio
from collections.abc import Iterable

from msgspec import Raw

from ...model.errors import NotFound
from ...model.payloads import Schema
from ...model.results import Question
from ...model.settings import JSON, admit_name, write_payload
from ...store.commands.messaging import Answer, ReadQuestions
from ...store.ids import new_id
from ...store.store import Store
from ...store.transport.shard import Shard


async def open_questions(store: Store, agent: str | None) -> list[Question]:
    shards = store.shards if agent is None else [store.shard_named(agent)]
    found = [each for some in await asyncio.gather(*(_open_in(shard, agent) for shard in shards)) for each in some]
    return sorted(found, key=lambda question: question.asked_at)


async def _open_in(shard: Shard, agent: str | None) -> Iterable[Question]:
    found: dict[str, Question] = {}
    after = None
    while True:
        questions, after = await shard.submit(ReadQuestions(agent=agent, after=after))
        found |= {question.id: question for question in questions}
        if after is None:
            return found.values()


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
    text = write_payload(store.settings, Schema.of(question.schema), as_json, subject)
    await store.submit(Answer(agent=question.agent, question=id, value=text, by=by, token=new_id()))

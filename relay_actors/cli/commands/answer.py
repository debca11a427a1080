"""`relay-actors answer`: answer a question that an agent has asked."""

import getpass
from contextlib import suppress
from typing import Any

import click

from relay_actors import Question, Relay

from ..common.arguments import or_stdin, read_argument
from ..common.exits import CommandError
from ..common.operator import operator_command
from ..display.output import Output
from ..display.wording import command_line, cut, payload

_DECISIONS = {"y": True, "yes": True, "true": True, "n": False, "no": False, "false": False}


@operator_command("answer", "answer ID yes", "answer lead-17 'Offer ten percent' --by on-call")
@click.argument("id")
@click.argument("value", callback=or_stdin)
@click.option("--by", metavar="NAME", help="Who is answering, for the record.  [default: your login name]")
async def command(relay: Relay, out: Output, id: str, value: str, by: str | None) -> None:
    """Answer a question. ID is its id, or the name of an agent that has just one open.

    VALUE is yes or no, text, JSON, or - for stdin.
    """
    question = await _find(relay, id)
    answer, by = _read(value, question), _login() if by is None else by
    await relay.answer(question, answer, by=by)
    out.show(
        {"question_id": question.id, "agent": question.agent, "answer": answer, "by": by},
        f"Answered {payload(answer)} to {question.agent}: {cut(question.question)}",
    )


async def _find(relay: Relay, id: str) -> Question:
    found = [each for each in await relay.questions() if each.id == id] or await relay.questions(agent=id)
    if len(found) > 1:
        raise CommandError(f"{id} has {len(found)} questions open. Give an id, from: {command_line('questions')}")
    if not found:
        raise CommandError(f"no open question has the id or the agent {id!r}. It may be answered, or have expired.")
    return found[0]


def _read(text: str, question: Question) -> Any:
    value = read_argument(text, question.schema)
    if isinstance(value, str) and isinstance(question.schema, dict) and question.schema.get("type") == "boolean":
        if value.lower() not in _DECISIONS:
            raise CommandError(f"answer yes or no, not {value!r}: {cut(question.question)}")
        return _DECISIONS[value.lower()]
    return value


def _login() -> str:
    with suppress(KeyError, OSError):  # A container's user may have no name.
        return getpass.getuser()
    return "cli"

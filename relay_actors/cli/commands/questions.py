"""`relay-actors questions`: list the questions that wait for a person."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import click

from relay_actors import Question, Relay

from ..common.operator import operator_command
from ..common.options import mark_filters
from ..display.lines import SafeLine, block, line, paint
from ..display.output import Output
from ..display.statuses import wanted
from ..display.wording import age, command_line, payload, span


@operator_command("questions", "questions", "questions --agent lead-17")
@click.option("--agent", metavar="NAME", help="Only this agent's.")
@mark_filters
async def command(relay: Relay, out: Output, **filters: Any) -> None:
    """List the questions that agents are waiting for a person to answer, oldest first."""
    questions = await relay.questions(**filters)
    out.show_all(questions, (each for question in questions for each in _lines(question)))
    if not questions:
        out.remark("No question is open.")
    elif not out.json:
        out.remark("To answer one: ", paint(command_line("answer", "ID", "VALUE"), "command"))


def _lines(question: Question) -> Iterator[SafeLine]:
    when = f"asked {age(question.asked_at)} ago"
    if question.expires_at:
        when += f", expires in {span((question.expires_at - datetime.now(UTC)).total_seconds())}"
    yield line(question.id, "  ", paint(question.agent, "strong"), "  ", paint(when, "faint"))
    yield from block(question.question, 2)
    # Whole, since it is what the person is asked to approve.
    if question.details is not None:
        yield line(paint("  Details: ", "faint"), payload(question.details, None))
    yield line(paint("  Answer: ", "faint"), wanted(question))
    yield line()

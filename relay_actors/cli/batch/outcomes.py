"""Runs rows through `Relay.map`, and says how each ended."""

from collections.abc import AsyncGenerator, Iterable, Iterator
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any

from relay_actors import Agent, Exited, InvalidPayload, LimitExceeded, Mapped, Relay, Result, Schema

from .rows.row import Row

_JSON: Schema[Any] = Schema.of(Any)

# `Relay.map` names an agent by its input's index. This is no payload, so it is refused, and takes up an index without
# starting anything. One stands for each bad row and one for index 0, which makes every agent's name BATCH-ROW.
_GAP = object()


@dataclass(frozen=True, slots=True)
class RowOutcome:
    """`result` is JSON. A failure has a `cause`: `invalid`, `changed`, or that of the agent's exit."""

    number: int
    line: int
    agent: str | None = None
    result: bytes = b"null"
    cause: str | None = None
    error: str | None = None
    resumed: bool = False


@dataclass(frozen=True, slots=True)
class Batch:
    """Row N is the agent NAME-N, which is all that resuming needs."""

    name: str
    concurrency: int
    retry_failed: bool
    marks: dict[str, Any]

    def agent_of(self, row: int) -> str:
        return f"{self.name}-{row}"

    async def run(self, relay: Relay, agent: Agent[Any, Any], rows: Iterable[Row]) -> AsyncGenerator[RowOutcome]:
        """One outcome for each row, in order."""
        in_flight: dict[int, Row] = {}

        def inputs() -> Iterator[Any]:
            yield _GAP
            for number, row in enumerate(rows, start=1):
                in_flight[number] = row = _typed(row, agent.input)
                yield _GAP if row.error else row.value

        outcomes = relay.map(
            agent,
            inputs(),
            name=self.name,
            concurrency=self.concurrency,
            ordered=True,
            retry_failed=self.retry_failed,
            **self.marks,
        )
        async with aclosing(outcomes):
            async for mapped in outcomes:
                if mapped.index:
                    yield _outcome(in_flight.pop(mapped.index), mapped, agent.result)


def _typed(row: Row, input: Schema[Any]) -> Row:
    try:
        return row if row.error else replace(row, value=input.decode(_JSON.encode(row.value)))
    except (InvalidPayload, LimitExceeded) as error:
        return Row(row.line, error=str(error))


def _outcome(row: Row, mapped: Mapped[Any], result: Schema[Any]) -> RowOutcome:
    unstarted = RowOutcome(mapped.index, row.line)
    if row.error:
        return replace(unstarted, cause="invalid", error=row.error)
    done = replace(unstarted, agent=mapped.name, resumed=not mapped.created)
    match mapped.outcome:
        case Result(result_id=""):
            return done
        case Result(data=data):
            return replace(done, result=result.encode(data))
        # Without a traceback these are refusals of the spawn, and not errors of the agent's code.
        case Exited(error_type="Conflict", traceback=None) if not mapped.created:
            error = f"it is not the row that the agent {mapped.name} was started on. Use another --name."
            return replace(unstarted, cause="changed", error=error)
        case Exited(error_type="InvalidInput" | "LimitExceeded", traceback=None) as refusal if not mapped.created:
            return replace(unstarted, cause="invalid", error=refusal.error)
        case exited:
            why = ": ".join(filter(None, (exited.error_type, exited.error or exited.cause)))
            return replace(done, cause=exited.cause, error=why)

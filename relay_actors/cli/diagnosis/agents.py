"""Why an agent is where it is, followed down through the agents that it waits for."""

from collections import Counter
from datetime import datetime, timedelta
from typing import Any

from msgspec.structs import replace

from relay_actors import (
    AgentBlocked,
    AgentHandle,
    AgentPaused,
    Catalog,
    Exited,
    NotFound,
    OperationEvent,
    Overview,
    Relay,
    Status,
    Unavailable,
    Wait,
)

from ..display.events import fault
from ..display.statuses import wanted
from ..display.wording import command_line, count, span, stamp
from .archive import held_by_archive, lost_log, unreadable_log
from .calls import explain_call
from .limits import full_limits, token_limits
from .results import Reason

_MOST_AGENTS = 25
_LONGEST_TIMER = 1e10  # seconds; asyncio.sleep may be given infinity
_CAN_BE_KEPT = ", but the code now makes "  # in the error of every block on a changed or renamed operation
_AFTER_AN_EXIT = {
    "failed": "`show` has the traceback. Mend the cause, then retry it. Its successful steps are kept.",
    "released": "To have it go on from its last successful step, retry it.",
    "deadline": "Retry it, with a longer deadline.",
    "budget": "Retry it, with a larger budget.",
    "crashed": "It kept killing its workers: look in their logs for a segfault or a lack of memory. Then retry it.",
}


async def explain(relay: Relay, name: str) -> list[Reason]:
    """Why the agent waits. Each reason is followed by the deeper ones behind it."""
    return await _Explainer(relay, await relay.overview(), await relay.catalog()).about(await relay.attach(name), ())


class _Explainer:
    """Judges every agent against one overview, so that the reasons agree on the time and on who is alive."""

    def __init__(self, relay: Relay, overview: Overview, catalog: Catalog) -> None:
        self._relay, self._overview, self._catalog = relay, overview, catalog
        self._followed = 0

    async def about(self, agent: AgentHandle[Any], waiters: tuple[str, ...]) -> list[Reason]:
        status = await agent.status()
        try:
            archive = lost_log(status) or await held_by_archive(self._relay, status)
            reasons = [archive] if archive else await self._reasons(agent, status, waiters)
        except Unavailable as error:
            if not status.archived:
                raise
            reasons = [unreadable_log(status, error)]
        distinct = dict.fromkeys(reasons)
        return [each if each.agent else replace(each, agent=agent.name, depth=len(waiters)) for each in distinct]

    async def _reasons(self, agent: AgentHandle[Any], status: Status, waiters: tuple[str, ...]) -> list[Reason]:
        if status.state == "exited":
            reasons = [await self._exit(agent, status)]
        elif status.state == "blocked":
            reasons = [await self._block(agent)]
        elif status.state == "paused":
            reasons = [await self._pause(status)]
        elif status.state == "queued" and status.waiting_on[0].type == "worker":
            no_host = self._no_host(status)
            reasons = [no_host] if no_host else await self._limits(status, status.kind) or [self._queue(status)]
        else:
            reasons = [each for each in (self._lost_worker(status), self._no_host(status)) if each]
            for wait, times in Counter(status.waiting_on).items():
                reasons += await self._wait(agent, status, wait, times, waiters)
            if not status.waiting_on:
                reasons.append(self._unnamed(status))
        return reasons

    def _since(self, moment: datetime) -> str:
        return span((self._overview.at - moment).total_seconds())

    async def _exit(self, agent: AgentHandle[Any], status: Status) -> Reason:
        exited, ago = await agent.wait_for_exit(), self._since(status.last_activity_at)
        assert isinstance(exited, Exited)
        if exited.cause == "completed":
            return Reason(type="exited", subject="completed", summary=f"completed {ago} ago.")
        return Reason(
            type="exited",
            subject=exited.cause,
            summary=f"exited {ago} ago: {exited.cause}.",
            detail=fault(exited.error_type, exited.error) or None,
            advice=_AFTER_AN_EXIT.get(exited.cause),
            command=command_line(f"retry {_higher_cap(exited)}", agent.name),
        )

    async def _block(self, agent: AgentHandle[Any]) -> Reason:
        blocks = [event async for event in agent.events(follow=False) if isinstance(event, AgentBlocked)]
        reason = Reason(
            type="mismatch",
            subject=agent.kind,
            summary="is blocked: its code no longer fits its log.",
            detail=blocks[-1].error if blocks else None,
            stuck=True,
            advice="Roll the deploy back, or change the code to fit the log. "
            "If nothing was deployed, move randomness, time and I/O into steps. Then:",
            command=command_line("resume", agent.name),
        )
        if blocks and blocks[-1].failure:
            advice = (
                "Whoever waits for it goes on waiting, until it is resumed or released. `show` has the traceback. "
                "Mend the cause, then resume it. Its successful steps are kept."
            )
            return replace(reason, type="failure", summary="failed, and is blocked until it is mended.", advice=advice)
        if _CAN_BE_KEPT in (reason.detail or ""):
            advice = (
                "If the change is meant, resume with --keep, which gives the operation its old record, or with "
                f"--no-keep, which runs it as new. Otherwise: {reason.advice}"
            )
            return replace(reason, advice=advice)
        return reason

    async def _pause(self, status: Status) -> Reason:
        holder = status
        while holder.waiting_on[0].type == "pause" and (through := holder.waiting_on[0].subject) != holder.name:
            if (holder := await (await self._relay.attach(through)).status()).state != "paused":
                return Reason(
                    type="pause", subject=through, summary=f"is about to follow {through}, which was resumed."
                )
        if holder.waiting_on[0].type == "larger_budget":
            return await self._larger_budget(holder)
        return Reason(
            type="pause",
            subject=holder.name,
            summary="is paused." if holder is status else f"is paused, because its ancestor {holder.name} is.",
            stuck=True,
            advice="To let it go on:",
            command=command_line("resume", holder.name),
        )

    async def _limits(self, status: Status, kind: str | None = None, name: str | None = None) -> list[Reason]:
        limits = await self._relay.limits()
        return full_limits((each for each in limits if each.name == name or kind in each.kinds), status.tenant)

    def _no_host(self, status: Status) -> Reason | None:
        if any(worker.alive and status.kind in worker.kinds for worker in self._overview.workers):
            return None
        return Reason(
            type="no_worker",
            subject=status.kind,
            summary=f"cannot {'run' if status.state == 'queued' else 'go on'}: no live worker hosts {status.kind!r}.",
            stuck=True,
            advice="Start one whose app has that kind:",
            command=command_line("worker MODULE:APP"),
        )

    def _lost_worker(self, status: Status) -> Reason | None:
        if not status.worker or any(each.alive and each.id == status.worker for each in self._overview.workers):
            return None
        return Reason(
            type="lost_worker",
            subject=status.worker,
            summary=f"is held by {status.worker}, whose lease has run out.",
            advice="A worker that has been up for a whole lease takes it over, and runs any unfinished step again.",
        )

    def _queue(self, status: Status) -> Reason:
        load = next((each for each in self._overview.queues if (each.type, each.name) == ("agent", status.kind)), None)
        summary, advice = f"is queued for a worker that hosts {status.kind!r}.", None
        if load and load.throttled:
            summary += f" The kind's rate holds back {count(load.throttled, 'new agent')}."
            advice = "Wait, or raise its rate=."
        elif load:
            summary += f" {count(load.workers, 'worker')}: {load.running:,} running, {load.waiting:,} waiting."
            advice = "If that is too slow, add workers, or raise their --concurrency."
        if load and load.lines > 1:
            whose = f"the tenant {status.tenant}" if status.tenant else "work with no tenant"
            summary += f" It waits for the turn of {whose}, at {status.priority} priority, among {load.lines:,} lines."
        return Reason(type="queue", subject=status.kind, summary=summary, advice=advice)

    def _unnamed(self, status: Status) -> Reason:
        quiet = self._since(status.last_activity_at)
        if status.state == "parked":
            return Reason(type="idle", subject=status.kind, summary=f"has had nothing to do for {quiet}.")
        return Reason(
            type="running",
            subject=status.worker or "",
            summary=f"is running on {status.worker}, and last recorded something {quiet} ago.",
            advice="If that lasts, its code loops, blocks, or awaits something outside a step: see that worker's log.",
        )

    async def _larger_budget(self, holder: Status) -> Reason:
        owner, events = holder.waiting_on[0].subject, (await self._relay.attach(holder.name)).events(follow=False)
        told = [None, *[event.reason async for event in events if isinstance(event, AgentPaused)]][-1]
        return Reason(
            type="larger_budget",
            subject=owner,
            summary=f"is paused, because the budget of {owner} is spent.",
            detail=told,
            stuck=True,
            advice="To let it go on, give that budget a larger total:",
            command=command_line(f"resume {_larger_total(told)}", owner),
        )

    async def _wait(
        self, agent: AgentHandle[Any], status: Status, wait: Wait, times: int, waiters: tuple[str, ...]
    ) -> list[Reason]:
        subject, quiet = wait.subject, self._since(status.last_activity_at)
        reason = Reason(type=wait.type, subject=subject, summary=f"waits for {wait.type} {subject}.")
        match wait.type:
            case "agent":
                return await self._other_agent(reason, (*waiters, agent.name))
            case "question":
                return await self._questions(agent, reason) or [reason]
            case "timer":
                return [await self._timer(agent, reason)]
            case "call":
                actor = next((kind for kind, actions in self._catalog.actors.items() if subject in actions), None)
                queue = explain_call(self._overview, subject, actor)
                on_it = (each for each in await self._relay.limits() if subject in each.actions and each.queued)
                calls = "a call" if times == 1 else f"{times} calls"
                full = full_limits(on_it, status.tenant)
                if full and not queue.stuck:
                    queue = replace(queue, advice=None)  # More workers would not help, and the limit has its own.
                return [replace(queue, summary=f"waits for {calls} of {subject!r}. {queue.summary}"), *full]
            case "message":
                summary = f"waits for a message{'' if subject == 'any' else f' of the type {subject}'}."
                advice = "Send one:" if subject == "any" else "One of another type stays in its inbox. Send one:"
                return [
                    replace(reason, summary=summary, advice=advice, command=command_line("send", agent.name, "DATA"))
                ]
            case "permit":
                return [replace(reason, summary=f"waits for a permit to run the step {subject!r}.")]
            case "limit":
                named = (each for each in await self._relay.limits() if each.name == subject)
                return await self._limits(status, name=subject) or token_limits(named, status.tenant)
            case "children":
                summary = "is being cancelled, and waits for its children to exit."
                return [replace(reason, summary=summary, command=command_line("ps --parent", agent.name))]
            case "budget":
                summary = f"waits to reserve part of the budget of {subject}, which other steps have reserved."
                advice = "It goes on as they end. For more at once, lower their output caps, or `resume` with more."
                return [replace(reason, summary=summary, advice=advice)]
            case "step":
                summary = f"is in the step {subject!r} on {status.worker}, and last recorded something {quiet} ago."
                advice = "If that is too long, see that worker's log: the step hangs, or fails and is being retried."
                return [replace(reason, summary=summary, advice=advice)]
        return [reason]

    async def _other_agent(self, reason: Reason, waiters: tuple[str, ...]) -> list[Reason]:
        name = reason.subject
        if name in waiters:
            circle = " -> ".join([*waiters[waiters.index(name) :], name])
            advice = "Unless a timeout or a message wakes one of them, release one:"
            deadlock = replace(reason, type="deadlock", summary=f"waits in a circle: {circle}.", stuck=True)
            return [replace(deadlock, advice=advice, command=command_line("release", name))]
        reason = replace(reason, summary=f"waits for the agent {name}.")
        self._followed += 1
        if self._followed > _MOST_AGENTS:
            return [replace(reason, command=command_line("why", name))]
        try:
            return [reason, *await self.about(await self._relay.attach(name), waiters)]
        except NotFound:
            return [replace(reason, summary=f"waits for the agent {name} to be spawned, which any live worker does.")]

    async def _questions(self, agent: AgentHandle[Any], reason: Reason) -> list[Reason]:
        return [
            replace(
                reason,
                subject=question.id,
                summary=f"has waited {self._since(question.asked_at)} for a person to answer"
                + (f", and gives up at {stamp(question.expires_at)}." if question.expires_at else "."),
                detail=question.question,
                until=question.expires_at,
                stuck=True,
                advice=f"Answer with {wanted(question)}:",
                command=command_line("answer", question.id, "VALUE"),
            )
            for question in await self._relay.questions(agent=agent.name)
            if question.question.startswith(reason.subject)
        ]

    async def _timer(self, agent: AgentHandle[Any], reason: Reason) -> Reason:
        """The log does not say how long each of asyncio's timers is, so with several of those the time is a bound."""
        length, until = min(float(reason.subject.removesuffix(" s")), _LONGEST_TIMER), None
        async for event in agent.events(follow=False):
            if not isinstance(event, OperationEvent) or event.type != "operation.started":
                continue
            is_that_sleep = event.operation == "sleep" and f"{float(event.arguments):g} s" == reason.subject
            if is_that_sleep or event.operation == "timer":
                until = event.at + timedelta(seconds=length)
        summary = f"waits for a timer of {span(length)}"
        if until is None:
            return replace(reason, summary=f"{summary}.")
        left = (until - self._overview.at).total_seconds()
        when = f"in {span(left)}" if left >= 0 else f"{span(-left)} ago. Timers fire only while some worker runs"
        return replace(reason, summary=f"{summary}, due by {stamp(until)}, {when}.", until=until)


def _larger_total(passed: str | None) -> str:
    return "--max-usd USD" if "budget of $" in (passed or "") else "--max-tokens N"


def _higher_cap(exited: Exited) -> str:
    """A retry keeps the old caps unless it is given others."""
    if exited.cause == "budget":
        return _larger_total(exited.error)
    return "--deadline DURATION" if exited.cause == "deadline" else ""

"""Which limit holds work back."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from relay_actors import LimitInfo, QueueInfo, Relay, Status, Wait

from ..display.wording import command_line
from .results import Finding, Reason


def check_limits(limits: Iterable[LimitInfo]) -> Iterator[Finding]:
    """A warning for each limit that lets nothing through, which no number of workers can mend."""
    for limit in (each for each in limits if _starts_nothing(each) or _has_none(each.tokens)):
        whose = f" for the tenant {limit.tenant}" if limit.tenant else ""
        number = "concurrency" if limit.concurrency == 0 else "rate" if _has_none(limit.rate) else "tokens"
        command = _set_command(limit, limit.tenant, number)
        summary = f"{limit.name!r} is 0{whose}, and holds new work"
        yield Finding("limits", "warn", summary, "More workers will not help. To let it through:", command, limit.name)


def holding_queue(limits: Iterable[LimitInfo], queue: QueueInfo) -> list[Reason]:
    """A reason for each limit on that queue which has no room for the work that waits there."""
    rows = [each for each in limits if queue.name in (each.actions if queue.type == "action" else each.kinds)]
    tenants = dict.fromkeys(each.tenant for each in rows if each.queued)
    return [reason for tenant in tenants for reason in full_limits(rows, tenant)]


async def with_limits(relay: Relay, statuses: Sequence[Status]) -> list[Status]:
    """A status says that a queued agent waits for a worker. Where its kind's limits are full, it waits for those."""
    queued = {(each.kind, each.tenant) for each in statuses if _is_in_queue(each)}
    limits = await relay.limits() if queued else []
    full = {
        (kind, tenant): full_limits((limit for limit in limits if kind in limit.kinds), tenant)
        for kind, tenant in queued
    }
    return [
        replace(each, waiting_on=tuple(dict.fromkeys(Wait("limit", reason.subject) for reason in reasons)))
        if _is_in_queue(each) and (reasons := full[each.kind, each.tenant])
        else each
        for each in statuses
    ]


def _is_in_queue(status: Status) -> bool:
    return status.waiting_on == (Wait("worker", status.kind),)


def full_limits(limits: Iterable[LimitInfo], tenant: str | None) -> list[Reason]:
    """A reason for each of those limits that has no room for that tenant's work."""
    rows = list(limits)
    has_its_own = {each.name for each in rows if tenant and each.tenant == tenant}
    return [
        _reason(each, tenant if each.tenant or each.per_tenant else None)
        for each in rows
        if each.is_full and (each.tenant == tenant or (not each.tenant and _is_shared(each, has_its_own)))
    ]


def token_limits(limits: Iterable[LimitInfo], tenant: str | None) -> list[Reason]:
    """For a step that waits. Its reservation may not fit in a limit that is not yet full."""
    rows = [each for each in limits if each.tokens and each.tenant in (None, tenant)]
    if any(each.tenant for each in rows):
        rows = [each for each in rows if each.tenant or not each.per_tenant]
    return [_tokens_reason(each, tenant if each.tenant or each.per_tenant else None) for each in rows if _awaited(each)]


def _awaited(limit: LimitInfo) -> bool:
    return bool(limit.waiting) or _has_none(limit.tokens)


def _has_none(rate: str | None) -> bool:
    return bool(rate and rate.startswith("0/"))


def _tokens_reason(limit: LimitInfo, tenant: str | None) -> Reason:
    whose = f" the tenant {tenant}" if tenant else ""
    return Reason(
        type="limit",
        subject=limit.name,
        summary=f"waits to reserve tokens of the limit {limit.name!r}, which allows{whose} {limit.tokens}. "
        f"{limit.tokens_used:,} are used or reserved.",
        stuck=_has_none(limit.tokens),
        advice="A request with a lower output cap reserves less. To let more through:",
        command=_set_command(limit, tenant, "tokens"),
    )


def _is_shared(limit: LimitInfo, has_its_own: set[str]) -> bool:
    """The first row of a limit for each tenant has the use of no tenant, but a 0 in it holds all who have no row."""
    return not limit.per_tenant or (limit.name not in has_its_own and _starts_nothing(limit))


def _starts_nothing(limit: LimitInfo) -> bool:
    return limit.concurrency == 0 or _has_none(limit.rate)


def _set_command(limit: LimitInfo, tenant: str | None, number: str) -> str:
    whose = f"--tenant {tenant} " if tenant else ""
    return command_line(f"limits set {whose}--{number} {'N' if number == 'concurrency' else 'RATE'}", limit.name)


def _reason(limit: LimitInfo, tenant: str | None) -> Reason:
    in_use = sum(limit.permits.values())
    at_once = limit.concurrency is not None and in_use >= limit.concurrency
    allows = f"{limit.concurrency:,} at once, and has {in_use:,}" if at_once else f"{limit.rate}"
    whose = f" the tenant {tenant}" if tenant else ""
    return Reason(
        type="limit",
        subject=limit.name,
        summary=f"waits for the limit {limit.name!r}, which allows{whose} {allows}.",
        stuck=_starts_nothing(limit),
        advice="To let more through:",
        command=_set_command(limit, tenant, "concurrency" if at_once else "rate"),
    )

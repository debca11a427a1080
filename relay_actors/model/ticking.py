"""Which ticks of a schedule start a run, which wait, and which are skipped. It does no I/O."""

from datetime import datetime, timedelta
from itertools import islice, takewhile

from msgspec import Struct

from .app.schedules import Overlap
from .timetable import Timetable

# A tick that is later than this was missed. Less is what it may take one worker to stand in for another.
_MISSED_AFTER = timedelta(seconds=10)
# Ticks are counted one by one, on a worker's loop, and a long downtime may have had millions.
_MOST_COUNTED = 10_000
_SECOND = timedelta(seconds=1)


class Rules(Struct, frozen=True):
    """`catch_up` is in seconds."""

    when: str
    timezone: str
    overlap: Overlap
    catch_up: float | None

    def timetable(self) -> Timetable:
        return Timetable(self.when, self.timezone)


class Progress(Struct, omit_defaults=True):
    """How far a schedule has got. Every tick before `next` has started, was `skipped`, or is in a span of `waiting`.

    With no `next` it is paused. `last` is the latest tick that started, and `last_run` what it started.
    """

    next: datetime | None = None
    last: datetime | None = None
    last_run: str | None = None
    waiting: list[tuple[datetime, datetime]] = []
    skipped: int = 0

    def go_on_from(self, now: datetime, rules: Rules) -> None:
        """Pass over the ticks until now. A clock that was put back does not bring those that were dealt with."""
        dealt_with = self.waiting[-1][1] if self.waiting else self.last
        self.next = rules.timetable().after(max(now, dealt_with or now))

    def advance(self, now: datetime, rules: Rules, running: bool, most: int) -> list[datetime]:
        """Deal with what is due, and give the ticks that are to start now: up to `most`, if runs may overlap."""
        if self.next is None:
            return []
        timetable = rules.timetable()
        if self.next <= now:
            first, following = self.next, timetable.after(self.next)
            last = first if following > now else timetable.latest(first, now)
            self.next = following if following > now else timetable.after(last)
            self._admit(first, last, now, rules, timetable, running)
        room = most if rules.overlap == "allow" else 0 if running else 1
        starting: list[datetime] = []
        while self.waiting and len(starting) < room:
            self.last, end = self.waiting.pop(0)
            starting.append(self.last)
            if (following := timetable.after(self.last)) <= end:
                self.waiting.insert(0, (following, end))
        return starting

    def count_waiting(self, rules: Rules) -> int:
        return sum(1 + _count(rules.timetable(), first, last) for first, last in self.waiting)

    def _admit(
        self, first: datetime, last: datetime, now: datetime, rules: Rules, timetable: Timetable, running: bool
    ) -> None:
        """Of the ticks from `first` to `last`, those from `start` to `end` join the waiting ones."""
        start, end, missed = first, last, now - first > _MISSED_AFTER
        if missed and rules.catch_up is None:
            start = last
        elif missed and rules.catch_up is not None:
            window = max(timedelta(seconds=rules.catch_up), _MISSED_AFTER)
            start = max(first, timetable.after(now - window))
        catching_up = missed and rules.catch_up is not None
        if rules.overlap != "allow" and (running or self.waiting) and not catching_up:
            end = start if rules.overlap == "queue" and not self.waiting else start - _SECOND
        if start > end:
            self.skipped += 1 + _count(timetable, first, last)
        else:
            self.waiting.append((start, end))
            self.skipped += _count(timetable, first, start) + _count(timetable, end, last)


def _count(timetable: Timetable, after: datetime, until: datetime) -> int:
    if after >= until:
        return 0
    return sum(1 for _ in islice(takewhile(until.__ge__, timetable.ticks_after(after)), _MOST_COUNTED))

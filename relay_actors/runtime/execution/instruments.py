"""Running a piece of work inside the installed instruments."""

import logging
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Self

from ...model.instruments import Ending, Instrument, Work, installed
from .handlers import Failed

log = logging.getLogger("relay_actors")


class Instrumented:
    """Work that leaves the block by an exception other than `Failed` was interrupted, and will be taken up again."""

    def __init__(self, work: Work) -> None:
        self._work = work
        self._entered: list[tuple[Instrument, AbstractContextManager[object]]] = []

    def __enter__(self) -> Self:
        for instrument in tuple(installed):
            try:
                around = instrument.running(self._work)
                around.__enter__()
                self._entered.append((instrument, around))
            except Exception:
                self._complain(instrument)
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, Failed):
            self.ended(error.outcome)
        elif self._work.outcome is None:
            self._work.outcome = "completed" if error is None else "interrupted"
        for instrument, around in reversed(self._entered):
            try:
                around.__exit__(None, None, None)
            except Exception:
                self._complain(instrument)

    def ended(self, fields: Mapping[str, str], ending: Ending | None = None) -> None:
        """`fields` are an outcome's, or those of an agent's exit, which needs its `ending` told."""
        work = self._work
        if "again_after" in fields:  # `TryAgain` is stored as an error, but nothing went wrong.
            work.outcome = "deferred"
            return
        work.code, work.error = fields.get("code"), fields.get("error")
        work.error_type, work.traceback = fields.get("error_type"), fields.get("traceback")
        work.outcome = ending or ("denied" if work.code == "action_denied" else "failed" if work.code else "completed")

    def _complain(self, instrument: Instrument) -> None:
        log.exception("The instrument %r failed on the %s %r", instrument, self._work.type, self._work.name)

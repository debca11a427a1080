"""Whether Redis answers, told once however many connections notice."""

import logging

log = logging.getLogger("relay_actors")


class Health:
    def __init__(self, label: str, *, quiet: bool = False) -> None:
        self._label = label
        self.quiet = quiet
        self._down: set[object] = set()

    @property
    def ok(self) -> bool:
        return not self._down

    def lost(self, connection: object, error: BaseException) -> None:
        if self.ok and not self.quiet:
            log.warning("Lost %s (%s); trying again", self._label, describe(error))
        self._down.add(connection)

    def restored(self, connection: object) -> None:
        if connection in self._down:
            self._down.discard(connection)
            if self.ok and not self.quiet:
                log.warning("%s answers again", self._label)


def describe(error: BaseException) -> str:
    # A server that does not know a command, such as AUTH, quotes its arguments back.
    return str(error).partition(", with args beginning with")[0].rstrip(".") or "timed out"

"""Doing one thing to several agents, calls, listeners or dead letters."""

from collections.abc import Awaitable, Callable, Iterable

from relay_actors import InvalidInput, RelayError, Unavailable

from ..display.output import Output
from ..exits import CANNOT_RUN

Done = tuple[dict[str, object], str]
"""What to add to the record, and what to tell a person."""


async def for_each(out: Output, field: str, names: Iterable[str], act: Callable[[str], Awaitable[Done]]) -> int:
    """Gives the exit code. One that is refused does not stop the others."""
    exit_code = 0
    for name in names:
        try:
            details, text = await act(name)
        except Unavailable:
            raise
        except (RelayError, ValueError) as error:
            code = error.code if isinstance(error, RelayError) else InvalidInput.code
            out.show({field: name, "ok": False, "code": code, "error": str(error)})
            out.remark("Error: ", error)
            exit_code = CANNOT_RUN
        else:
            out.show({field: name, "ok": True} | details, text)
    return exit_code

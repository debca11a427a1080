"""`Program`: how to start a kind of process, what to tell it, and how to read it."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, ClassVar

from relay_actors import Usage

from .prompts import TurnInput, prompt_for
from .transcript import Transcript

URL_VARIABLE = "RELAY_MCP_URL"
TOKEN_VARIABLE = "RELAY_MCP_TOKEN"
SERVER_NAME = "relay"
TOOL_TIMEOUT = timedelta(days=7)
"""Asked of a CLI for this server's tools, since one of them waits for a person."""

_INHERITED = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "TZ"),
    *("LANG", "LC_ALL", "LC_CTYPE", "SSL_CERT_FILE", "SSL_CERT_DIR"),
)

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(_|$)", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/:@]*:([^/]+)@")
_SHORTEST_SECRET = 8  # A shorter value would be found in ordinary words.

Path = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Program(ABC):
    """`env` sets variables, and `pass_env` names more of the worker's to pass on. `grace` is the time from SIGTERM to
    SIGKILL. `price(usage)` gives the cost in USD of a run for which the program reports none.

    - The command is set in the app's code. No input or message changes it, and no shell sees it.
    - It inherits only `PATH`, `HOME`, `USER`, `LOGNAME`, `SHELL`, `TMPDIR`, `TZ`, `LANG`, `LC_ALL`, `LC_CTYPE`,
      `SSL_CERT_FILE` and `SSL_CERT_DIR`, the names in `pass_env`, and its CLI's own. Put proxy variables in `pass_env`.
      `RELAY_URL` is refused.
    - With the extra `mcp`, it is given `RELAY_MCP_URL` and `RELAY_MCP_TOKEN`. The token is never in its arguments;
      `instructions` and `args` are.

    In events and errors, `[redacted]` stands for the secrets in the process's environment: the values of variables
    whose names have `KEY`, `TOKEN`, `SECRET`, `PASSWORD` or `CREDENTIAL`, and the passwords in URLs, from 8 characters
    up. A secret that the process encodes, or streams in pieces, is not found. Its result is never changed.

    A small guard process stands between the worker and the program. On a release, a deadline, a drain, or the worker's
    death by any signal, it sends SIGTERM to the program's process group, and SIGKILL after `grace`. It does the same
    to whatever the program leaves running when it exits. On Linux that includes descendants that left the group;
    elsewhere those survive. After a takeover the old process may still be within its `grace`, with its token already
    dead, so a process's outside effects happen at least once.
    """

    cwd: Path | None = None
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    pass_env: Sequence[str] = ()
    grace: float | timedelta = 5.0
    price: Callable[[Usage], float] | None = None

    _reports_cost: ClassVar[bool] = False
    _own_variables: ClassVar[tuple[str, ...]] = ()
    _always_uses_mcp: ClassVar[bool] = True
    """True of a model's CLI. Any other program gets its input and nothing else."""

    def __post_init__(self) -> None:
        if "RELAY_URL" in (*words(self.pass_env, "pass_env"), *self.env):
            raise ValueError(f"a child process is never given RELAY_URL; it reaches its agent through {URL_VARIABLE}")
        if wrong := [name for name, value in self.env.items() if not isinstance(value, str)]:
            raise TypeError(f"the values of env must be strings, and that of {wrong[0]} is not")
        if not self._grace_seconds >= 0:
            raise ValueError(f"grace must be zero or more seconds, got {self.grace!r}")

    @property
    def _grace_seconds(self) -> float:
        return self.grace.total_seconds() if isinstance(self.grace, timedelta) else self.grace

    def _environment(self) -> dict[str, str]:
        allowed = (*_INHERITED, *self._own_variables, *self.pass_env)
        return {name: os.environ[name] for name in allowed if name in os.environ} | dict(self.env)

    def _secrets(self) -> list[str]:
        """The values in the process's environment that its agent's log must not show."""
        environment = self._environment()
        found = [value.strip() for name, value in environment.items() if _SECRET_NAME.search(name)]
        found += [password for value in environment.values() for password in _URL_PASSWORD.findall(value)]
        return [value for value in found if len(value) >= _SHORTEST_SECRET]

    @abstractmethod
    def _argv(self, mcp_url: str, session: str | None) -> list[str]: ...

    def _stdin(self, turn: TurnInput, resuming: bool, interrupted: bool) -> str:
        return prompt_for(turn, resuming, interrupted)

    @abstractmethod
    def _transcript(self, **options: Any) -> Transcript: ...


def words(given: Iterable[Path], what: str) -> list[str]:
    if isinstance(given, str | bytes | os.PathLike):
        raise TypeError(f"{what} must be a list of strings, since no shell splits it; got {given!r}")
    return [os.fspath(word) for word in given]


def option(flag: str, value: str | None) -> list[str]:
    return [] if value is None else [flag, value]

"""`Codex`: how to start `codex exec`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar
from urllib.parse import urlsplit

from .codex_stream import CodexStream
from .program import SERVER_NAME, TOKEN_VARIABLE, TOOL_TIMEOUT, Path, Program, option, words
from .prompts import as_json
from .transcript import Transcript


@dataclass(frozen=True, kw_only=True)
class Codex(Program):
    """`sandbox` is `read-only`, `workspace-write` or `danger-full-access`. `args` go after `exec` as they are.

    It inherits `CODEX_API_KEY`, `CODEX_HOME`, `OPENAI_API_KEY` and `OPENAI_BASE_URL`. Codex reads neither `OPENAI_`
    variable itself, so it gets them as `CODEX_API_KEY`, unless that is set, and as its setting `openai_base_url`.

    It starts the folder's MCP servers only if its own configuration trusts the folder, or with `args=["--trust"]`. It
    reports a sub-agent only when its parent waits for it or closes it, and does not report what the sub-agent does.
    """

    executable: Path = "codex"
    model: str | None = None
    instructions: str | None = None
    sandbox: str = "read-only"
    args: Sequence[str] = ()

    _own_variables: ClassVar[tuple[str, ...]] = ("CODEX_API_KEY", "CODEX_HOME", "OPENAI_API_KEY", "OPENAI_BASE_URL")

    def __post_init__(self) -> None:
        super().__post_init__()
        words(self.args, "args")

    def _environment(self) -> dict[str, str]:
        """`codex exec` takes its key only from `CODEX_API_KEY`. One that `env` gives beats the worker's."""
        environment = super()._environment()
        keys = (source.get(name) for source in (self.env, environment) for name in ("CODEX_API_KEY", "OPENAI_API_KEY"))
        key = next((key for key in keys if key is not None), None)
        return environment if key is None else environment | {"CODEX_API_KEY": key}

    def _argv(self, mcp_url: str, session: str | None) -> list[str]:
        server = {
            "url": mcp_url,
            "bearer_token_env_var": TOKEN_VARIABLE,
            "required": True,
            "tool_timeout_sec": TOOL_TIMEOUT.total_seconds(),
            "default_tools_approval_mode": "approve",  # Or, with nobody to ask, every call is cancelled.
        }
        config = {f"mcp_servers.{SERVER_NAME}.{key}": value for key, value in server.items()}
        if base_url := self._environment().get("OPENAI_BASE_URL"):  # Codex ignores the variable.
            if urlsplit(base_url).password:
                raise ValueError(
                    "OPENAI_BASE_URL has a password, which Codex's arguments would show; use CODEX_API_KEY"
                )
            config["openai_base_url"] = base_url
        if self.instructions is not None:
            config["developer_instructions"] = self.instructions
        return [
            os.fspath(self.executable),
            *("exec", "--json", "--skip-git-repo-check", "--sandbox", self.sandbox),
            *(word for key, value in config.items() for word in ("--config", f"{key}={_as_toml(value)}")),
            *option("--model", self.model),
            *self.args,
            *option("resume", session),
            "-",
        ]

    def _transcript(self, **options: Any) -> Transcript:
        return CodexStream(model=self.model or "codex", **options)


def _as_toml(value: object) -> str:
    """JSON's strings, numbers and booleans are TOML's too, but for one character."""
    return as_json(value).replace("\x7f", "\\u007f")

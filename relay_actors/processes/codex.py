"""`Codex`: how to start `codex exec`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from .codex_stream import CodexStream
from .program import SERVER_NAME, TOKEN_VARIABLE, TOOL_TIMEOUT, Path, Program, option, words
from .prompts import as_json
from .transcript import Transcript


@dataclass(frozen=True, kw_only=True)
class Codex(Program):
    """`sandbox` is `read-only`, `workspace-write` or `danger-full-access`. `args` go after `exec` as they are."""

    executable: Path = "codex"
    model: str | None = None
    instructions: str | None = None
    sandbox: str = "read-only"
    args: Sequence[str] = ()

    _own_variables: ClassVar[tuple[str, ...]] = ("CODEX_API_KEY", "CODEX_HOME", "OPENAI_API_KEY", "OPENAI_BASE_URL")

    def __post_init__(self) -> None:
        super().__post_init__()
        words(self.args, "args")

    def _argv(self, mcp_url: str, session: str | None) -> list[str]:
        server = {
            "url": mcp_url,
            "bearer_token_env_var": TOKEN_VARIABLE,
            "required": True,
            "tool_timeout_sec": TOOL_TIMEOUT.total_seconds(),
            "default_tools_approval_mode": "approve",  # Or, with nobody to ask, every call is cancelled.
        }
        config = {f"mcp_servers.{SERVER_NAME}.{key}": value for key, value in server.items()}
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

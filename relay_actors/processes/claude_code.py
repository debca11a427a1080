"""`ClaudeCode`: how to start `claude -p`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from .claude_stream import ClaudeStream
from .program import SERVER_NAME, TOKEN_VARIABLE, TOOL_TIMEOUT, Path, Program, option, words
from .prompts import as_json
from .transcript import Transcript


@dataclass(frozen=True, kw_only=True)
class ClaudeCode(Program):
    """Nobody is there to answer a permission prompt, so a tool that needs one is denied unless it is in
    `allowed_tools` or `permission_mode` allows it. `args` go on the command line as they are.

    The settings in the working folder can hold hooks, which run any command. They are read only with `trust_folder`.

    It loads no MCP server of the user's. It gets text as it is, and anything else as JSON. It inherits
    `ANTHROPIC_API_KEY`, `ANTHROPIC_AUTH_TOKEN`, `ANTHROPIC_BASE_URL`, `CLAUDE_CODE_OAUTH_TOKEN`, `CLAUDE_CONFIG_DIR`,
    `CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC` and `DISABLE_TELEMETRY`.
    """

    executable: Path = "claude"
    model: str | None = None
    instructions: str | None = None
    allowed_tools: Sequence[str] = ()
    permission_mode: str = "default"
    trust_folder: bool = False
    args: Sequence[str] = ()

    _reports_cost: ClassVar[bool] = True
    _own_variables: ClassVar[tuple[str, ...]] = (
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "ANTHROPIC_BASE_URL",
        "CLAUDE_CODE_OAUTH_TOKEN",
        "CLAUDE_CONFIG_DIR",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "DISABLE_TELEMETRY",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        words(self.allowed_tools, "allowed_tools")
        words(self.args, "args")

    def _argv(self, mcp_url: str, session: str | None) -> list[str]:
        server = {
            "type": "http",
            "url": mcp_url,
            "headers": {"Authorization": f"Bearer ${{{TOKEN_VARIABLE}}}"},  # The CLI fills it in from its environment.
            "timeout": int(TOOL_TIMEOUT.total_seconds() * 1000),
            "alwaysLoad": True,
        }
        return [
            os.fspath(self.executable),
            *("-p", "--output-format", "stream-json", "--verbose"),
            *("--include-partial-messages", "--forward-subagent-text"),
            *("--mcp-config", as_json({"mcpServers": {SERVER_NAME: server}}), "--strict-mcp-config"),
            *("--allowedTools", f"mcp__{SERVER_NAME}", *self.allowed_tools),
            *("--permission-mode", self.permission_mode),
            *option("--setting-sources", None if self.trust_folder else "user"),
            *option("--model", self.model),
            *option("--append-system-prompt", self.instructions),
            *([f"--resume={session}"] if session else []),
            *self.args,
        ]

    def _transcript(self, **options: Any) -> Transcript:
        return ClaudeStream(model=self.model or "claude", **options)

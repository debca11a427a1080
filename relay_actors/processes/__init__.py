"""Any program as an agent: Claude Code, Codex, or a command of your own. See docs/models/cli-agents.md."""

from .agent import cli_agent
from .claude_code import ClaudeCode
from .codex import Codex
from .command import Command
from .program import Program
from .terminal import Terminal

__all__ = ["ClaudeCode", "Codex", "Command", "Program", "Terminal", "cli_agent"]

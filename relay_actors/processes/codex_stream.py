"""Reading `codex exec --json`. A line or an item of an unknown shape matches nothing."""

from typing import Any

from relay_actors import Usage

from .meter import tokens
from .transcript import JsonLinesTranscript, string, text_of

_ARGUMENTS = {
    "command_execution": ("command",),
    "file_change": ("changes",),
    "web_search": ("query",),
    "todo_list": ("items",),
    "collab_tool_call": ("prompt", "receiver_thread_ids"),
}
_DESCRIPTION = 200


class CodexStream(JsonLinesTranscript):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._last_message = ""
        self._subagent_of_thread: dict[str, str] = {}

    def read(self, line: dict[str, Any]) -> None:
        match line:
            case {"type": "thread.started", "thread_id": str(thread)}:
                self.session = thread
            case {"type": "item.started" | "item.updated" | "item.completed" as phase, "item": {"id": str()} as item}:
                # Every process numbers its items from zero.
                self._item(f"{self._run}.{item['id']}", dict(item), phase.removeprefix("item."))
            case {"type": "turn.completed"}:
                self.finished, self.answer, self.error = True, self._last_message, None
                self.meter.total(_usage(line.get("usage")))
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                self.answer, self.error = None, message
            case {"type": "error", "message": str(message)}:
                # It may only be reconnecting. If so, the end of the turn overrules this.
                self.activity.add("process.warning", next(self._ids), message=message)
                self.error = self.error if self.finished else message

    def lost_session(self, stderr: str) -> bool:
        return self.session is None and "no rollout found" in stderr

    def _item(self, id: str, item: dict[str, Any], phase: str) -> None:
        match item:
            case {"type": "agent_message", "text": str(text)} if phase == "completed":
                self._last_message = text
                self.activity.text_completed(id, text)
            case {"type": "reasoning", "text": str(text)} if phase == "completed":
                self.activity.delta("reasoning.delta", id, text)
            case {"type": "error", "message": str(message)} if phase == "completed":
                self.activity.add("process.warning", id, message=message)
            case {"type": "mcp_tool_call", "server": str(server), "tool": str(tool)}:
                self._tool(id, f"mcp__{server}__{tool}", item.get("arguments"), item, phase)
            case {"type": str(kind)} if kind in _ARGUMENTS:
                arguments = {name: item.get(name) for name in _ARGUMENTS[kind]}
                self._tool(id, string(item.get("tool")) or kind, arguments, item, phase)

    def _tool(self, id: str, name: str, arguments: Any, item: dict[str, Any], phase: str) -> None:
        self.activity.tool_called(id, name, arguments)  # An item may come only as completed.
        value, error = _value(item), _error(item)
        if item["type"] == "collab_tool_call":
            self._subagents(id, item, error)
        if phase == "updated":
            self.activity.tool_progress(id, value)
        elif phase == "completed":
            self.activity.tool_completed(id, value, error)

    def _subagents(self, id: str, item: dict[str, Any], error: str | None) -> None:
        """Codex tells how a sub-agent is doing only in the calls that its parent makes about it."""
        states = item["agents_states"] if isinstance(item.get("agents_states"), dict) else {}
        if item.get("tool") == "spawn_agent":
            parent = self._subagent_of_thread.get(string(item.get("sender_thread_id")) or "")
            self.activity.subagent_started(id, "codex", text_of(item.get("prompt"))[:_DESCRIPTION], parent)
            threads = item["receiver_thread_ids"] if isinstance(item.get("receiver_thread_ids"), list) else []
            self._subagent_of_thread |= dict.fromkeys(map(str, threads), id)
            if error:
                self.activity.subagent_finished(id, error=error)
        for thread, state in states.items():
            subagent = self._subagent_of_thread.get(thread, "")
            match state:
                case {"status": "completed"}:
                    self.activity.subagent_finished(subagent, text_of(state.get("message")))
                case {"status": "errored" | "shutdown" | "not_found" as status}:
                    self.activity.subagent_finished(subagent, error=string(state.get("message")) or status)
                case _ if item.get("tool") == "close_agent" and item.get("status") == "completed":
                    self.activity.subagent_finished(subagent, error="closed before it had finished")


def _value(item: dict[str, Any]) -> Any:
    match item:
        case {"result": {"content": content}}:
            return text_of(content)
        case {"aggregated_output": value} | {"agents_states": value} | {"items": value}:
            return value
    return None


def _error(item: dict[str, Any]) -> str | None:
    match item:
        case {"error": {"message": str(message)}}:
            return message
        case {"status": "failed", "exit_code": int(code)}:
            return f"exit code {code}"
        case {"status": "failed" | "declined" as status}:
            return string(_value(item)) or str(status)
    return None


def _usage(usage: Any) -> Usage:
    return Usage(
        input_tokens=tokens([usage], "input_tokens"),
        output_tokens=tokens([usage], "output_tokens"),
        cached_tokens=tokens([usage], "cached_input_tokens"),
        reasoning_tokens=tokens([usage], "reasoning_output_tokens"),
    )

"""Reading Claude Code's `--output-format stream-json`. A line or a block of an unknown shape matches nothing."""

from typing import Any

from relay_actors import Usage
from relay_actors.protocols.activity import DeltaType

from .claude_subagents import Subagents
from .meter import dollars, tokens
from .transcript import JsonLinesTranscript, string, text_of

_DELTAS: dict[str, DeltaType] = {"text": "text.delta", "thinking": "reasoning.delta"}


class ClaudeStream(JsonLinesTranscript):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._subagents = Subagents(self.activity)
        self._streaming: dict[tuple[str | None, str], str] = {}
        self._counted: set[str] = set()

    def read(self, line: dict[str, Any]) -> None:
        by = self._subagents.id_of(string(line.get("parent_tool_use_id")))
        match line:
            case {"type": "system"}:
                self._system(line)
            case {"type": "stream_event", "event": dict(event)}:
                self._partial(event, by)
            case {"type": "assistant", "message": {"content": list(blocks)} as message}:
                self._count(message)
                for block in blocks:
                    self._block(block, by)
            case {"type": "user", "message": {"content": list(blocks)}}:
                for block in blocks:
                    self._tool_result(block, line.get("tool_use_result"))
            case {"type": "tool_progress", "tool_use_id": str(id), "elapsed_time_seconds": seconds}:
                self.activity.tool_progress(id, {"seconds": seconds})
            case {"type": "result"}:
                self._result(line)

    def end(self) -> None:
        super().end()
        self._subagents.settle()

    def lost_session(self, stderr: str) -> bool:
        return "No conversation found" in f"{self.error} {stderr}"

    def _system(self, line: dict[str, Any]) -> None:
        match line.get("subtype"):
            case "init":
                self.session = string(line.get("session_id")) or self.session
                self.model = string(line.get("model")) or self.model
            case "api_retry":
                about = {"attempt": line.get("attempt"), "error": line.get("error"), "status": line.get("error_status")}
                self.activity.add("model.retried", self.request, model=self.model, **about)
            case "compact_boundary":
                before = tokens([line.get("compact_metadata")], "pre_tokens")
                self.activity.add("history.compacted", next(self._ids), tokens=before)
            case _:
                self._subagents.task_line(line)

    def _partial(self, event: dict[str, Any], by: str | None) -> None:
        match event:
            case {"type": "content_block_start", "content_block": {"type": "text" | "thinking" as kind}}:
                self._streaming[by, kind] = next(self._ids)
            case {"type": "content_block_delta", "delta": dict(delta)}:
                for kind, type in _DELTAS.items():
                    if (text := string(delta.get(kind))) and (id := self._streaming.get((by, kind))):
                        self.activity.delta(type, id, text, by)

    def _block(self, block: Any, by: str | None) -> None:
        """A block comes whole even if it has been streamed."""
        match block:
            case {"type": "text", "text": str(text)}:
                id = self._streaming.pop((by, "text"), None) or next(self._ids)
                self._subagents.said(by, text)
                self.activity.text_completed(id, text, by)
            case {"type": "thinking", "thinking": str(text)}:
                if not self._streaming.pop((by, "thinking"), None):
                    self.activity.delta("reasoning.delta", next(self._ids), text, by)
            case {"type": "tool_use" | "server_tool_use", "id": str(id), "name": str(name)}:
                if by is None:
                    self._subagents.settle()
                self.activity.tool_called(id, name, block.get("input"), by)
                self._subagents.tool_used(id, name, block.get("input"), by)
            case _:
                self._tool_result(block, None)  # That of a server tool is in the assistant's own message.

    def _tool_result(self, block: Any, structured: Any) -> None:
        match block:
            case {"tool_use_id": str(id)}:
                text = text_of(block.get("content"))
                error = (text or "the tool failed") if block.get("is_error") else None
                self._subagents.tool_returned(id, text, error, structured)
                self.activity.tool_completed(id, None if error else text, error)

    def _count(self, message: Any) -> None:
        """The lines of one message repeat its usage."""
        if (id := string(message.get("id"))) and id not in self._counted:
            self._counted.add(id)
            self.meter.add(_usage(message.get("usage")))

    def _result(self, line: dict[str, Any]) -> None:
        """It ends a turn and not the process: a background task may wake it for another, so the last one counts."""
        self._subagents.settle()
        self.finished = True
        models = list(line["modelUsage"].values()) if isinstance(line.get("modelUsage"), dict) else []
        total = Usage(
            input_tokens=tokens(models, "inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"),
            output_tokens=tokens(models, "outputTokens"),
            cached_tokens=tokens(models, "cacheReadInputTokens"),
            cache_write_tokens=tokens(models, "cacheCreationInputTokens"),
        )
        self.meter.total(
            (total if models else _usage(line.get("usage"))) + Usage(usd=dollars(line.get("total_cost_usd")))
        )
        subtype, text = line.get("subtype", "success"), text_of(line.get("result"))
        if subtype == "success" and not line.get("is_error"):
            self.answer, self.error = text, None
        else:
            # A failure of the API has the subtype "success".
            parts = (subtype != "success" and string(subtype), text_of(line.get("errors")) or text)
            self.answer, self.error = None, ": ".join(filter(None, parts)) or "it reported an error"


def _usage(usage: Any) -> Usage:
    return Usage(
        input_tokens=tokens([usage], "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
        output_tokens=tokens([usage], "output_tokens"),
        cached_tokens=tokens([usage], "cache_read_input_tokens"),
        cache_write_tokens=tokens([usage], "cache_creation_input_tokens"),
    )

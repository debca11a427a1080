"""Following Claude Code's sub-agents.

Up to three lines tell of one's end: a patch, a notification and a tool result. Any may be the only one. The result is
in the tool result for a foreground sub-agent, and in the notification for a background one, whose tool result only
acknowledges the launch.
"""

from typing import Any

from relay_actors.protocols.activity import ActivityWriter

from .transcript import string, text_of

_TOOLS = ("Agent", "Task")
_LAUNCHED = ("async_launched", "remote_launched")
_DESCRIPTION = 200


class Subagents:
    def __init__(self, activity: ActivityWriter) -> None:
        self._activity = activity
        self._of_task: dict[str, str] = {}
        self._of_call: dict[str, str] = {}
        self._background: set[str] = set()
        self._last_text: dict[str, str] = {}
        self._completed: list[str] = []

    def id_of(self, call: str | None) -> str | None:
        return self._of_call.get(call, call) if call else None

    def said(self, id: str | None, text: str) -> None:
        if id:
            self._last_text[id] = text
        else:
            self.settle()

    def tool_used(self, call: str, name: str, input: Any, by: str | None) -> None:
        if name in _TOOLS:
            self._of_call[call] = call
            self._start(call, input if isinstance(input, dict) else {}, by)

    def tool_returned(self, call: str, text: str, error: str | None, structured: Any) -> None:
        if call not in self._of_call:
            return
        id, details = self._of_call[call], structured if isinstance(structured, dict) else {}
        if error:
            self._activity.subagent_finished(id, error=error)
        elif details.get("status") in _LAUNCHED or text.startswith("Async agent launched"):
            self._background.add(id)
            if task := string(details.get("agentId") or details.get("taskId")):
                self._of_task[task] = id
        elif id not in self._background:
            self._activity.subagent_finished(id, text_of(details.get("content")) or text)

    def task_line(self, line: dict[str, Any]) -> None:
        task, call = string(line.get("task_id")) or "", string(line.get("tool_use_id")) or ""
        id = self._of_task.get(task) or self._of_call.get(call)
        match line:
            case {"subtype": "task_started"}:
                self._task_started(task, call, line)
            case _ if id is None:
                pass
            case {"subtype": "task_updated", "patch": {"status": "completed"}}:
                self._completed.append(id)
            case {"subtype": "task_updated", "patch": {"status": "failed" | "killed" as status} as patch}:
                self._activity.subagent_finished(id, error=string(patch.get("error")) or status)
            case {"subtype": "task_updated", "patch": {"is_backgrounded": True}}:
                self._background.add(id)
            case {"subtype": "task_notification", "status": "completed"} if id in self._background:
                self._activity.subagent_finished(id, text_of(line.get("summary")))
            case {"subtype": "task_notification", "status": "completed"}:
                self._completed.append(id)
            case {"subtype": "task_notification", "status": str(status)}:
                self._activity.subagent_finished(
                    id, error=": ".join(filter(None, (status, text_of(line.get("summary")))))
                )

    def settle(self) -> None:
        """The process has moved on, so no better word will come of those that are known to have completed."""
        for id in self._completed:
            self._activity.subagent_finished(id, self._last_text.get(id, ""))
        self._completed.clear()

    def _task_started(self, task: str, call: str, line: dict[str, Any]) -> None:
        id = self._of_call.get(call)
        if id is None or not self._activity.is_running(id):
            if line.get("task_type") != "local_agent" or line.get("ambient"):
                return
            # Another tool started it, or has woken one that had finished. That tool's result is not the sub-agent's.
            id = call if call and id is None else f"{task}.{line.get('run_id', len(self._background))}"
            self._of_call[call] = id
            self._background.add(id)
            self._start(id, line, self._of_task.get(string(line.get("parent_task_id")) or ""))
        self._of_task[task] = id
        if line.get("is_backgrounded"):
            self._background.add(id)

    def _start(self, id: str, about: dict[str, Any], parent: str | None) -> None:
        description = string(about.get("description")) or text_of(about.get("prompt"))[:_DESCRIPTION]
        self._activity.subagent_started(
            id, string(about.get("subagent_type")) or "general-purpose", description, parent
        )

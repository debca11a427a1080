"""The events of one run of a process, in the vocabulary that model agents use too. What starts ends exactly once."""

from typing import Any

from relay_actors.protocols.notes import Note, coalesced


class Activity:
    """`subagent` is always the id of the sub-agent that did something, or None for the process's own agent."""

    def __init__(self, request: str) -> None:
        self.request = request
        self._notes: list[Note] = []
        self._open_tools: dict[str, dict[str, Any]] = {}
        self._open_subagents: dict[str, dict[str, Any]] = {}
        self._seen: set[tuple[str, str]] = set()

    def take(self) -> list[Note]:
        notes, self._notes = self._notes, []
        return list(coalesced(notes))

    def note(self, type: str, id: str, subagent: str | None = None, **data: Any) -> None:
        owner = {"subagent": subagent} if subagent else {}
        self._notes.append(Note(type, {"id": id, **data, "request": self.request, **owner}))

    def delta(self, type: str, id: str, text: str, subagent: str | None = None) -> None:
        if text:
            self.note(type, id, subagent, delta=text)

    def tool_called(self, id: str, name: str, arguments: Any, subagent: str | None = None) -> None:
        if self._first("tool", id):
            self._open_tools[id] = {"name": name, "subagent": subagent}
            self.note(
                "tool.called", id, subagent, name=name, arguments=arguments if isinstance(arguments, dict) else {}
            )

    def tool_progress(self, id: str, value: Any) -> None:
        if id in self._open_tools:
            self.note("tool.progress", id, **self._open_tools[id], value=value)

    def tool_completed(self, id: str, value: Any = None, error: str | None = None) -> None:
        if id in self._open_tools:
            self.note("tool.completed", id, **self._open_tools.pop(id), value=value, error=error)

    def subagent_started(self, id: str, kind: str, description: str, parent: str | None) -> None:
        if self._first("subagent", id):
            about = {"kind": kind, "agent": None, "description": description, "parent": parent, "subagent": parent}
            self._open_subagents[id] = about
            self.note("subagent.started", id, **about)

    def subagent_finished(self, id: str, result: str | None = None, error: str | None = None) -> None:
        if id in self._open_subagents:
            self.note("subagent.finished", id, **self._open_subagents.pop(id), result=result, error=error)

    def is_running(self, subagent: str) -> bool:
        return subagent in self._open_subagents

    def recall(self, type: str, data: dict[str, Any]) -> None:
        """Take account of an event that an earlier attempt emitted."""
        match type:
            case "tool.called":
                self._open_tools[data["id"]] = {name: data.get(name) for name in ("name", "subagent")}
            case "tool.completed":
                self._open_tools.pop(data["id"], None)
            case "subagent.started":
                about = ("kind", "agent", "description", "parent", "subagent")
                self._open_subagents[data["id"]] = {name: data.get(name) for name in about}
            case "subagent.finished":
                self._open_subagents.pop(data["id"], None)

    def cut_short(self, why: str) -> None:
        """End what is still open, innermost first."""
        for id in reversed(list(self._open_subagents)):
            self.subagent_finished(id, error=why)
        for id in reversed(list(self._open_tools)):
            self.tool_completed(id, error=why)

    def _first(self, what: str, id: str) -> bool:
        first = (what, id) not in self._seen
        self._seen.add((what, id))
        return first

"""The JSON lines of a run, for a person: shown as a chat, and made from what is typed."""

from typing import IO, Any

import click

from relay_actors import Question
from relay_actors.protocols.answers import is_yes_or_no, takes_text
from relay_actors.protocols.json_lines.inputs import BadInput, Input, Verb
from relay_actors.protocols.json_lines.lines import Line

from ..display.terminal import printable
from ..display.wording import cut, payload

_COMMANDS: dict[str, Verb] = {"/abort": "abort", "/retry": "retry", "/stop": "stop"}
_DECISIONS: dict[str, Verb] = {"y": "approve", "yes": "approve", "n": "reject", "no": "reject"}
_BRIEF = 160


class ChatView:
    """With `echoed`, what is typed is on the screen already, and is not shown again."""

    def __init__(self, out: IO[str], echoed: bool) -> None:
        self._out, self._echoed = out, echoed
        self._on_screen: list[str] = []
        self._root: str | None = None
        self._last_text: str | None = None
        self._streaming: tuple[str, str] | None = None

    def read(self, line: bytes, question: Question | None) -> Input:
        text = line.decode(errors="replace").strip()
        if text in _COMMANDS:
            return Input(_COMMANDS[text])
        if question and is_yes_or_no(question.schema):
            if text.lower() not in _DECISIONS:
                raise BadInput(f"answer y or n: {question.question}")
            return Input(_DECISIONS[text.lower()], question=question.id)
        if question and not takes_text(question.schema):
            return Input("answer", text, question=question.id)
        if self._echoed:
            self._on_screen.append(text)
        return Input("say", text, question=question.id if question else None)

    def show(self, line: Line) -> None:
        about, content = line.get("metadata", {}), line.get("content", "")
        self._root = self._root or about.get("agent")
        nested = line.get("agent", self._root) != self._root or "subagent" in about
        if line["event"] == "assistant.message" and not nested:
            self._stream(line["messageId"], _text_of(line), line["partial"])
        elif line["type"] == "ask":
            self._print(f"? {content} {_hint(about['schema'])}".rstrip(), fg="yellow", bold=True)
            if about.get("details") is not None:
                self._print(f"  {payload(about['details'], None)}", fg="yellow")
        elif line["event"] == "system.error":
            self._print(f"! {content}", fg="red")
        elif line["event"] == "user.message" and content in self._on_screen:
            self._on_screen.remove(content)
        elif line["event"] == "user.message" and not nested:
            self._print(f"> {_text_of(line)}", fg="cyan")
        elif line["event"] == "assistant.completion":
            if _text_of(line) != self._last_text:
                self._print(f"= {_text_of(line)}", fg="green")
        elif not line["partial"] and (aside := _aside(line)):
            self._print(("    " if nested else "  ") + cut(" ".join(aside.split()), _BRIEF), dim=True)

    def _stream(self, id: str, text: str, partial: bool) -> None:
        shown = self._streaming[1] if self._streaming and self._streaming[0] == id else None
        if shown is None or not text.startswith(shown):
            self._end_stream()
            shown = ""
        click.echo(printable(text[len(shown) :], multiline=True), self._out, nl=False)
        self._streaming, self._last_text = (id, text), text
        if not partial:
            self._end_stream()

    def _end_stream(self) -> None:
        if self._streaming and not self._streaming[1].endswith("\n"):
            click.echo(file=self._out)
        self._streaming = None

    def _print(self, text: str, **style: Any) -> None:
        self._end_stream()
        click.secho(printable(text, multiline=True), self._out, **style)


def _aside(line: Line) -> str | None:
    about, content = line.get("metadata", {}), line.get("content", "")
    match line["event"], line.get("logEvent"):
        case "system.welcome", _:
            return f"{content}. /stop ends a turn, and /abort the agent; Ctrl-C leaves it running."
        case "tool.request", _:
            return f"{about.get('name')} {payload(about.get('arguments'), None)}"
        case "tool.output", _:
            went = "failed:" if about.get("error") else "->"
            return f"{about.get('name')} {went} {content or payload(about.get('value'), None)}"
        case "tool.approved" | "tool.rejected" as event, _:
            return f"{event.removeprefix('tool.')} by {about['by']}"
        case _, "subagent.started":
            return f"sub-agent started: {about.get('description') or about.get('kind')}"
        case _, "subagent.finished":
            return f"sub-agent finished: {about.get('error') or about.get('result') or about.get('kind')}"
        case _, "agent.progress" | "turn.started" | "turn.ended" | "message.replied":
            return _text_of(line)
        case "task.completed", _ if about["cause"] not in ("completed", "released"):
            return "/retry tries again; /abort leaves."
        case ("task.completed", _) | ("system.info", None | "agent.exited" | "step.failed"):
            return str(content)
        case "task.resumed" | "api.request_retried" | "context.condensed" | "context.truncated", _:
            return str(line["event"]).replace(".", " ").replace("_", " ")
    return None


def _hint(schema: Any) -> str:
    if is_yes_or_no(schema):
        return "[y/n]"
    if isinstance(schema, dict) and "enum" in schema:
        return f"[{'/'.join(map(str, schema['enum']))}]"
    return "" if takes_text(schema) else f"[JSON: {payload(schema, None)}]"


def _text_of(line: Line) -> str:
    data = line.get("metadata", {}).get("data", "")
    return str(line.get("content") or (data if isinstance(data, str) else payload(data, None)))

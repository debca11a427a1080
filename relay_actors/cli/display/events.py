"""An event as a line of a timeline, and an error's traceback without the library's frames."""

import re

from relay_actors import (
    ActionCompleted,
    ActionDeniedEvent,
    ActionEvent,
    ActionFailedEvent,
    ActionInvoked,
    ActionProgress,
    AgentBlocked,
    AgentContinued,
    AgentEvent,
    AgentExitedEvent,
    AgentIdle,
    AgentProgress,
    AgentReady,
    AgentResult,
    AgentResumed,
    AgentSpawned,
    Emitted,
    Event,
    MessageCreated,
    MessageEvent,
    MessageReacted,
    OperationEvent,
    QuestionAnswered,
    QuestionAsked,
    Usage,
)

from .lines import SafeLine, Tone, block, line, padded, paint
from .statuses import waits
from .wording import BRIEF, clock, cut, payload, spent

_TYPE_WIDTH = len("operation.completed")


def event_lines(event: Event, *, full: bool, subject_width: int | None) -> list[SafeLine]:
    """With no `subject_width`, whose event it is goes unsaid. `full` cuts nothing, and adds ids and tracebacks."""
    subject = "" if subject_width is None else line(padded(paint(subject_of(event), "strong"), subject_width), "  ")
    kind = padded(paint(event.type, _tone(event)), _TYPE_WIDTH)
    text = line(paint(clock(event.at), "faint"), "  ", kind, "  ", subject, _detail(event, None if full else BRIEF))
    if isinstance(event, AgentEvent) and event.kept:
        text = line(text, paint(" (kept)", "faint"))
    if full and isinstance(event, AgentEvent):
        text = line(text, paint(f" [{event.id}]", "faint"))
    if full and isinstance(event, ActionEvent):
        text = line(text, paint(f" [{event.invocation_id}]", "faint"))
    traceback = getattr(event, "traceback", None) if full else None
    return [SafeLine(text.rstrip()), *(block(traceback, 4, "faint") if traceback else ())]


def subject_of(event: Event) -> str:
    match event:
        case ActionEvent(action=name) | AgentEvent(agent=name) | MessageCreated(to=name) | MessageReacted(channel=name):
            return name
    return ""


def fault(error_type: str | None, error: str | None) -> str:
    return ": ".join(filter(None, (error_type, error)))


def _tone(event: Event) -> Tone:
    if isinstance(event, AgentExitedEvent):
        return "good" if event.cause == "completed" else "warn" if event.cause == "released" else "bad"
    if event.type.endswith((".failed", ".denied", ".blocked")):
        return "bad"
    return "warn" if isinstance(event, QuestionAsked | AgentResumed) else "plain"


def _detail(event: Event, most: int | None) -> str:
    # An error is what the reader came for, so it gets more room than a payload.
    longer = most and 3 * most
    match event:
        case ActionInvoked():
            return f"{payload(event.input, most)} from {event.caller.name}"
        case ActionCompleted():
            return f"-> {payload(event.output, most)}"
        case ActionFailedEvent():
            return f"{cut(fault(event.error_type or event.code, event.error), longer)}, on {payload(event.input, most)}"
        case ActionDeniedEvent():
            return f"to {event.caller.name}: {cut(event.reason, longer)}"
        case ActionProgress(data=data) | AgentProgress(data=data) | Emitted(data=data):
            return payload(data, most)
        case AgentSpawned(input=input) | AgentContinued(input=input):
            return f"{event.kind} {payload(input, most)}"
        case AgentReady():
            return f"on {event.worker}"
        case AgentResumed():
            return f"on {event.worker}, after a {event.reason}"
        case AgentIdle():
            return waits(event.waiting_on)
        case AgentResult():
            return payload(event.data, most) + ("" if event.final else " (not final)")
        case AgentBlocked():
            return cut(event.error, longer)
        case AgentExitedEvent():
            return cut(fault(event.cause, fault(event.error_type, event.error)), longer)
        case OperationEvent():
            return _operation(event, most, longer)
        case MessageReacted(emoji=emoji, sender=sender):
            return f"{emoji} {'removed' if event.removed else 'added'} by {sender.name}, on {event.message_id}"
        case MessageCreated(data=data, sender=sender) | MessageEvent(data=data, sender=sender):
            return payload(data, most) + ("" if event.type == "message.replied" else f" from {sender.name}")
        case QuestionAsked():
            return f"{cut(event.question, most)} [{event.question_id}]"
        case QuestionAnswered():
            return f"{payload(event.answer, most)} by {event.by}"
    return ""


def _operation(event: OperationEvent, most: int | None, longer: int | None) -> str:
    arguments = "" if event.arguments in ("[]", "null", "[null]") else cut(event.arguments, most)
    words = ["" if event.operation == "step" else event.operation, event.name, arguments]
    if event.type.endswith(".failed"):
        words += ["->", cut(fault(event.error_type or event.code, event.error), longer)]
    elif event.value is not None:
        words += ["->", (most and _gist(event.operation, event.value)) or payload(event.value, most)]
    if event.seconds is not None:
        words.append(f"({event.seconds:g}s)")
    return " ".join(filter(None, words))


def _gist(operation: str, value: object) -> str | None:
    """Some values are the engine's own records and not the app's payloads."""
    match operation, value:
        case (("spawn" | "invoke" | "send" | "join" | "leave" | "release" | "cancel"), ["ok", *_]):
            return "accepted"
        case "spend", {"input_tokens": int(read), "output_tokens": int(written), "usd": float(usd)}:
            return spent(Usage(input_tokens=read, output_tokens=written, usd=usd))
        case (("wait" | "outcome"), {"type": "agent.result", "data": str(data)} | {"final": {"data": str(data)}}):
            return f"result {cut(data)}"
        case (("wait" | "outcome"), {"type": "agent.exited", "cause": cause} | {"exit": {"cause": cause}}):
            return f"exited: {cause}"
    return None


# A frame of this library or of the machinery under it, with the indented lines that follow it.
_NOT_THEIRS = re.compile(
    r'^  File "[^"\n]*/(?:relay_actors/(?:runtime|client|model|store)|asyncio|concurrent/futures)/.*\n(?:    .*\n)*',
    re.MULTILINE,
)


def own_frames(traceback: str) -> str:
    """The frames that the reader wrote. Empty if there are none, as when the library itself refused something."""
    kept = _NOT_THEIRS.sub("", traceback)
    return kept if '  File "' in kept else ""

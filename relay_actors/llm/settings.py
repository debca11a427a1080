"""What a conversation was set up with."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypedDict, get_args

from relay_actors import Usage
from relay_actors.llm.adapters.protocol import Adapter
from relay_actors.llm.events import Listeners
from relay_actors.llm.messages import Message
from relay_actors.llm.prompts import Prompts
from relay_actors.llm.steps import Steps
from relay_actors.llm.tools.tool import Tool

ToolMode = Literal["native", "text"]
Continuation = Literal["remainder", "prefill"]
Policy = Literal["skip", "execute", "raise"]
Selector = Callable[[Sequence[Message], Sequence[Tool]], Awaitable[Sequence[Tool]]]
Summarizer = Callable[[Sequence[Message]], Awaitable[str]]


class HarnessOptions(TypedDict, total=False):
    """The options that a `Conversation` and a model agent share. docs/models/harness.md gives their defaults."""

    tool_mode: ToolMode
    retries: int
    patience: int | None
    continuation: Continuation
    max_continuations: int
    parallel: bool
    max_steps: int
    max_tools: int | None
    selector: Selector | None
    compact_at: int | None
    summarizer: Summarizer | None
    price: Callable[[Usage], float] | None
    prompts: Prompts | None


@dataclass(frozen=True, kw_only=True)
class ConversationSettings:
    """The options of a `Conversation`, checked, and shared by the parts of its turns."""

    adapter: Adapter
    system: str
    on_unhandled: Policy
    prompts: Prompts
    steps: Steps
    tool_mode: ToolMode = "native"
    retries: int = 3
    patience: int | None = 256
    continuation: Continuation = "remainder"
    max_continuations: int = 8
    parallel: bool = False
    max_steps: int = 25
    max_tools: int | None = None
    selector: Selector | None = None
    compact_at: int | None = None
    summarizer: Summarizer | None = None
    price: Callable[[Usage], float] | None = None
    listeners: Listeners = field(default_factory=Listeners)

    def __post_init__(self) -> None:
        for name, choices in (("tool_mode", ToolMode), ("continuation", Continuation), ("on_unhandled", Policy)):
            if (value := getattr(self, name)) not in get_args(choices):
                raise ValueError(f"{name} must be one of {get_args(choices)}, got {value!r}")
        floors = {"retries": 0, "patience": 0, "max_continuations": 0, "max_steps": 1, "max_tools": 1, "compact_at": 1}
        for name, floor in floors.items():
            if (value := getattr(self, name)) is None and name in ("patience", "max_tools", "compact_at"):
                continue
            if not isinstance(value, int):
                raise ValueError(f"{name} must be a whole number, got {value!r}")
            if value < floor:
                raise ValueError(f"{name} must be at least {floor}, got {value}")

"""A conversation's memory, and how it is kept short."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from relay_actors.llm.messages import Audio, Block, File, Image, Message, Text, ToolCall, ToolResult, to_json
from relay_actors.llm.prompts import fill
from relay_actors.llm.replies.model import Model

_CHARACTERS_PER_TOKEN = 4
_TOKENS_PER_ATTACHMENT = 1000


class ChatHistory:
    """The messages of the rounds that have ended, and a view of the round in progress."""

    def __init__(self, messages: Iterable[Message]) -> None:
        self.settled = list(messages)
        self.unsettled: Callable[[], list[Message]] = list  # The round in progress.

    @property
    def messages(self) -> tuple[Message, ...]:
        return (*self.settled, *self.unsettled())

    async def compact(self, id: str, model: Model) -> None:
        """Past `compact_at` tokens, replace all but the newest messages with a summary."""
        settings, sizes = model.settings, [_tokens(message) for message in self.settled]
        if settings.compact_at is None or sum(sizes) <= settings.compact_at:
            return
        cut = self._cut(sizes, keep=settings.compact_at // 2)
        old = self.settled[:cut]
        if all(message.purpose == "summary" for message in old):
            return
        if settings.summarizer:
            summary = await settings.summarizer(old)
        else:
            summary = await model.answer(id, "summary", fill(settings.prompts.summarize, transcript=transcript(old)))
        if summary.strip():
            text = fill(settings.prompts.summary, summary=summary)
            self.settled[:cut] = [Message("user", (Text(text),), "summary")]
            await model.emit("history.compacted", id, messages=cut, tokens=sum(sizes[:cut]))

    def _cut(self, sizes: list[int], keep: int) -> int:
        """Where the kept messages start: never between a call and its result, and never after the last message."""
        starts = [index for index, message in enumerate(self.settled) if message.role != "tool"]
        return next((start for start in starts if sum(sizes[start:]) <= keep), starts[-1])


def transcript(messages: Sequence[Message]) -> str:
    return "\n".join(f"{message.role}: {line}" for message in messages for line in _lines(message.content))


def _lines(blocks: Iterable[Block]) -> Iterator[str]:
    for block in blocks:
        match block:
            case Text(text):
                yield text
            case ToolCall(_, name, arguments):
                yield f"calls {name} with {to_json(arguments)}"
            case ToolResult(_, name):
                yield f"{name} {'gave' if block.success else 'failed'}: {block.text}"
            case Image() | File() | Audio():
                yield f"[{type(block).__name__.lower()}]"


def _tokens(message: Message) -> int:
    """An estimate, so that it is known before a request and is the same for every provider."""
    attachments = sum(isinstance(block, Image | File | Audio) for block in message.content)
    return sum(map(len, _lines(message.content))) // _CHARACTERS_PER_TOKEN + attachments * _TOKENS_PER_ATTACHMENT

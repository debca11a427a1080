"""The model that the example apps use: `RELAY_MODEL=openai:NAME` or `RELAY_MODEL=anthropic:NAME`.

Each SDK reads its own variables for the rest, such as `OPENAI_API_KEY` and `OPENAI_BASE_URL`.
"""

import os

from relay_actors import RelayError
from relay_actors.llm import AnthropicMessages, OpenAIChat, OpenAIResponses

HOW = "set RELAY_MODEL to openai:NAME or anthropic:NAME, and OPENAI_API_KEY or ANTHROPIC_API_KEY"

Model = OpenAIResponses | OpenAIChat | AnthropicMessages
_PROVIDERS: dict[str, type[Model]] = {"openai": OpenAIResponses, "anthropic": AnthropicMessages}


def configured_model() -> Model | None:
    """A new adapter, for the caller to close, or None if no model is configured."""
    if not (setting := os.environ.get("RELAY_MODEL")):
        return None
    provider, _, name = setting.partition(":")
    if provider not in _PROVIDERS or not name:
        raise RelayError(f"RELAY_MODEL is {setting!r}: {HOW}")
    if provider == "openai" and os.environ.get("OPENAI_BASE_URL"):  # Many other servers speak only the older API.
        return OpenAIChat(name)
    return _PROVIDERS[provider](name)

"""What it takes to write an adapter for another provider."""

from relay_actors.llm.adapters.protocol import Adapter, CallPiece, Chunk, Finish, Raw, Request, ToolSpec
from relay_actors.llm.messages import Opaque, Reasoning

__all__ = ["Adapter", "CallPiece", "Chunk", "Finish", "Opaque", "Raw", "Reasoning", "Request", "ToolSpec"]

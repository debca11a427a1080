"""A streaming function-calling harness. It needs no Redis, and no extra until an adapter is made."""

from relay_actors.llm.adapters.anthropic_messages import AnthropicMessages
from relay_actors.llm.adapters.openai_chat import OpenAIChat
from relay_actors.llm.adapters.openai_responses import OpenAIResponses
from relay_actors.llm.agents.conversation import agent_conversation
from relay_actors.llm.agents.definition import llm_agent
from relay_actors.llm.agents.delegates import action_tool, agent_tool
from relay_actors.llm.conversation import Conversation
from relay_actors.llm.errors import InvalidCall, ModelError, ToolError, TurnEnded, UnhandledCall
from relay_actors.llm.events import ConversationEvent
from relay_actors.llm.messages import Audio, File, Image, Message, Text, ToolCall, ToolResult
from relay_actors.llm.parsing.parser import Parsed, StreamParser, parse_lenient
from relay_actors.llm.parts import CallState, TextPart, ToolPart
from relay_actors.llm.prompts import Prompts
from relay_actors.llm.steps import Reply, Steps
from relay_actors.llm.tools.functions import function_tool, method_tools
from relay_actors.llm.tools.http import HttpRequest
from relay_actors.llm.tools.mcp import mcp_tools
from relay_actors.llm.tools.openapi import openapi_tools
from relay_actors.llm.tools.tool import Tool
from relay_actors.llm.turn import Outcome, Turn

__all__ = [
    "AnthropicMessages",
    "Audio",
    "CallState",
    "Conversation",
    "ConversationEvent",
    "File",
    "HttpRequest",
    "Image",
    "InvalidCall",
    "Message",
    "ModelError",
    "OpenAIChat",
    "OpenAIResponses",
    "Outcome",
    "Parsed",
    "Prompts",
    "Reply",
    "Steps",
    "StreamParser",
    "Text",
    "TextPart",
    "Tool",
    "ToolCall",
    "ToolError",
    "ToolPart",
    "ToolResult",
    "Turn",
    "TurnEnded",
    "UnhandledCall",
    "action_tool",
    "agent_conversation",
    "agent_tool",
    "function_tool",
    "llm_agent",
    "mcp_tools",
    "method_tools",
    "openapi_tools",
    "parse_lenient",
]

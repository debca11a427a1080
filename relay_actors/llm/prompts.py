"""Everything the harness itself says to a model."""

from dataclasses import dataclass
from string import Template


@dataclass(frozen=True, kw_only=True)
class Prompts:
    """Override any of them by keyword. `$name` is filled in; braces need no escaping."""

    text_tools: str = (
        "You can call these tools:\n\n$tools\n\n"
        'To call one, write <tool_call name="NAME">, its arguments as a JSON object, and </tool_call>. '
        "After your last call, stop and wait for the results."
    )
    text_call_required: str = "You must call a tool."
    text_value: str = "Reply with one JSON object and nothing else. It must satisfy this JSON Schema:\n$schema"
    output: str = "Give your final answer by calling this tool."
    describe: str = ""
    """Added to the system prompt of a request that follows tool results."""
    feedback: str = (
        "That is not valid. Each error is marked:\n```json\n$annotated\n```\nSend all of it again, corrected."
    )
    rejected: str = "That was not accepted: $reason\nSend all of it again, corrected."
    remainder: str = (
        "Your reply was cut off by the output limit. Send the remainder, with no introduction and no code fence. "
        "Begin by repeating exactly these last characters of it, then go straight on:\n$anchor"
    )
    skipped: str = "This call was not run."
    denied: str = "A person refused this call, so it was not run."
    unanswered: str = "This call needs a person's approval and got none in time, so it was not run."
    interrupted: str = "This call was interrupted, and may or may not have taken effect."
    select: str = (
        "These tools exist:\n$tools\n\nThe conversation so far:\n$transcript\n\n"
        "Name the tools needed to answer the last message, at most $limit, the most useful first. Give only names."
    )
    summarize: str = (
        "Summarize this conversation for an assistant that must carry on without it. "
        "Keep the goals, decisions, facts, identifiers and unfinished work.\n\n$transcript"
    )
    summary: str = "A summary of the conversation so far:\n$summary"


def fill(prompt: str, **values: object) -> str:
    return Template(prompt).safe_substitute(values)

"""An agent's tools, and which of their calls a person must approve."""

from collections.abc import Callable, Collection, Iterable, Mapping
from copy import deepcopy
from typing import Any

from relay_actors import Action, Agent
from relay_actors.llm.agents.delegates import Delegate, action_tool, agent_tool
from relay_actors.llm.tools.functions import function_tool
from relay_actors.llm.tools.tool import Tool
from relay_actors.protocols.tool_names import legal_name

AgentTool = Tool | Delegate | Action[Any, Any] | Agent[Any, Any] | Callable[..., Any]
Approvals = Collection[str] | Mapping[str, Callable[[dict[str, Any]], bool]]


class Toolbox:
    def __init__(self, tools: Iterable[AgentTool], approve: Approvals) -> None:
        self.prepared = [_prepared(each) for each in tools]
        self.tools = [each._tool if isinstance(each, Delegate) else each for each in self.prepared]
        self.delegated = {each._tool.name: each for each in self.prepared if isinstance(each, Delegate)}
        if isinstance(approve, str):
            raise TypeError(f"approve must be a list of tools' names, such as [{approve!r}]")
        rules = approve if isinstance(approve, Mapping) else dict.fromkeys(approve, _always)
        names = [tool.name for tool in self.tools]
        for name, rule in rules.items():
            # A misspelled name must not leave a tool unguarded.
            if not isinstance(name, str) or legal_name(name) not in names:
                raise ValueError(f"approve names {name!r}, which is not a tool's name; there are: {', '.join(names)}")
            if not callable(rule):
                raise TypeError(f"approve[{name!r}] must be a function of the call's arguments, got {rule!r}")
        self.rules = {legal_name(name): rule for name, rule in rules.items()}

    def needs_approval(self, name: str, arguments: dict[str, Any]) -> bool:
        try:
            return self.rules[name](deepcopy(arguments))
        except Exception:  # The model chose these arguments, so they must neither end the agent nor get past a rule.
            return True


def _prepared(given: AgentTool) -> Tool | Delegate:
    if isinstance(given, Tool | Delegate):
        return given
    if isinstance(given, Action):
        return action_tool(given)
    if isinstance(given, Agent):
        return agent_tool(given)
    if not callable(given):
        raise TypeError(f"{given!r} cannot be a tool: give a function, a Tool, an Action or an Agent")
    return function_tool(given)


def _always(arguments: dict[str, Any]) -> bool:
    return True

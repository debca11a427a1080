"""`current_context`: the context for code that is not handed one, such as another framework's tools."""

from typing import Any

from ..model.instruments import doing
from .agents.context import AgentContext
from .execution.contexts import ActionContext, ListenerContext


def current_context() -> AgentContext[Any] | ActionContext[Any] | ListenerContext[Any] | None:
    """The `ctx` of the agent, action, actor's turn or listener that the calling code is part of. Otherwise None.

    In a step it is the agent's. Like `current_work`, it follows the code into its tasks and threads.
    """
    ctx = doing.get()
    return ctx if isinstance(ctx, AgentContext | ActionContext | ListenerContext) else None

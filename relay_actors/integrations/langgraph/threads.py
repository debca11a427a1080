"""How a chat's state goes from one turn to the next: as it does in a thread of LangGraph's own."""

from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.channels import EphemeralValue, UntrackedValue
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple, empty_checkpoint

from .updates import Graph


class LastState(BaseCheckpointSaver[int]):
    """Gives a run the state to start from, and saves nothing. As input, what the input's schema lacks would be lost."""

    def __init__(self, graph: Graph, state: dict[str, Any]) -> None:
        super().__init__()
        lasting = (key for key, each in graph.channels.items() if not isinstance(each, EphemeralValue | UntrackedValue))
        self._values = {key: state[key] for key in lasting if key in state}

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        if config["configurable"].get("checkpoint_ns"):  # A subgraph starts afresh.
            return None
        checkpoint = empty_checkpoint()
        checkpoint["channel_values"], checkpoint["channel_versions"] = self._values, dict.fromkeys(self._values, 1)
        return CheckpointTuple(config, checkpoint, {"step": -1}, pending_writes=[])

    async def aput(self, config: RunnableConfig, *_: Any, **__: Any) -> RunnableConfig:
        return config

    async def aput_writes(self, *_: Any, **__: Any) -> None:
        pass

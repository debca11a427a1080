"""`Grants`: what a command-line agent's process may reach. Its tools need no approval, so it gets only these."""

from collections.abc import Collection
from dataclasses import dataclass

from relay_actors import ActionInfo, App, Caller


@dataclass(frozen=True, slots=True)
class Grants:
    """The app that defines a kind, and the names in the kind's `actions=`, `spawns=` and `recipients=`."""

    app: App
    actions: Collection[str]
    spawns: Collection[str]
    recipients: Collection[str]

    def offers(self, action: ActionInfo, agent: Caller) -> bool:
        """An action that is open to every caller was not meant for another app's process."""
        granted = action.callers is not None or action.name in self.actions or action.name in self.app.action_names
        return granted and action.available_to(agent)

    def may_message_kind(self, kind: str) -> bool:
        return kind in self.recipients or kind in self.spawns or kind in self.app.agents

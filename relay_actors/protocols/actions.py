"""Plain actions and those of stateful actors, for an outsider who knows them only by name."""

from typing import Any

from relay_actors import ActionInfo, ActionNotFound, ActorAction, Caller, Catalog, Invocation, Relay


def actions_for(caller: Caller, catalog: Catalog) -> list[ActionInfo]:
    """Those that are available to the caller, the plain ones first."""
    groups = (catalog.actions, *catalog.actors.values())
    return [action for group in groups for action in group.values() if action.available_to(caller)]


async def invoke_by_name(relay: Relay, name: str, input: Any, key: str | None, **options: Any) -> Invocation[Any]:
    """`key` says which actor, for an action of one. The options are those of `Relay.invoke`."""
    if key is not None:
        # A call by handle would queue for ever under a mistyped kind, so it is looked up first.
        catalog = await relay.catalog()
        if actor := _actor_of(catalog, name):
            return await relay.invoke(ActorAction(actor, name.removeprefix(f"{actor}.")).key(key), input, **options)
        if name in catalog.actions:
            raise ActionNotFound(f"{name} belongs to no stateful actor, so call it with no key")
        raise ActionNotFound(f"no worker has announced a stateful actor with the action {name!r}")
    try:
        return await relay.invoke(name, input, **options)
    except ActionNotFound:
        if _actor_of(await relay.catalog(), name):
            raise ActionNotFound(f"{name} belongs to a stateful actor. To say which one, send its `key`.") from None
        raise


def _actor_of(catalog: Catalog, name: str) -> str | None:
    return next((actor for actor, actions in catalog.actors.items() if name in actions), None)

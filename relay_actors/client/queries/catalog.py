"""Reading what workers have announced."""

import msgspec

from ...model.info import ActionInfo, AgentInfo, Catalog
from ...store.commands.base import pairs
from ...store.commands.workers import ReadCatalog
from ...store.store import Store


async def read_catalog(store: Store) -> Catalog:
    catalog = Catalog(actions={}, agents={}, actors={})
    for queue, text in sorted(pairs((await store.run(ReadCatalog()))[1]).items()):
        (family, _, name), described = queue.partition(":"), msgspec.json.decode(text)
        if family == "mailbox":
            catalog.actions[name] = msgspec.convert(described, ActionInfo)
        elif family == "ready" and "actor" in described:
            catalog.actors[name] = {each["name"]: msgspec.convert(each, ActionInfo) for each in described["actions"]}
        elif family == "ready":
            catalog.agents[name] = msgspec.convert(described, AgentInfo)
    return catalog

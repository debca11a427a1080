"""Reading what workers have announced."""

import msgspec

from ...model.info import ActionInfo, AgentInfo, Catalog
from ...store.commands.reads import ReadCatalog
from ...store.store import Store


async def read_catalog(store: Store) -> Catalog:
    catalog = Catalog(actions={}, agents={}, actors={})
    for queue, text in sorted((await store.submit(ReadCatalog())).items()):
        name, described = queue.name, msgspec.json.decode(text)
        if queue.type == "action":
            catalog.actions[name] = msgspec.convert(described, ActionInfo)
        elif queue.type == "agent" and "actor" in described:
            catalog.actors[name] = {each["name"]: msgspec.convert(each, ActionInfo) for each in described["actions"]}
        elif queue.type == "agent":
            catalog.agents[name] = msgspec.convert(described, AgentInfo)
    return catalog

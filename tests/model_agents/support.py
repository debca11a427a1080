from relay_actors import Emitted

PATIENCE = 60


async def activity(agent, *families, **options):
    """The `(type, data)` of what the agent has emitted so far."""
    events = [event async for event in agent.events(follow=False, **options) if isinstance(event, Emitted)]
    return [(event.type, event.data) for event in events if event.type.startswith(families or "")]


async def first_event(agent, type):
    async for event in agent.events():
        if event.type == type:
            return event
    raise AssertionError(f"{agent} exited without a {type} event: {await agent.wait_for_exit()}")


def shown_text(events):
    """The text that a reader has by following the documented rules for deltas alone."""
    deltas = []
    for type, data in events:
        if type in ("model.requested", "model.failed"):
            deltas = [delta for delta in deltas if delta.get("request") != data["id"]]
        elif type == "text.delta":
            deltas.append(data)
    return "".join(delta["delta"] for delta in deltas)

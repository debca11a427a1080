"""`relay.agents` against the same selection made by hand."""

import asyncio
import random

import pytest

from relay_actors import AgentContext


async def everything(relay, limit, **filters):
    found, after = [], None
    while True:
        page = await relay.agents(limit=limit, after=after, **filters)
        found += page
        if not (after := page.next):
            return found


def fits(status, filters):
    return (
        all(getattr(status, name) == filters[name] for name in ("kind", "tenant", "cause") if name in filters)
        and status.state == filters.get("status", status.state)
        and status.name.startswith(filters.get("prefix", ""))
        and filters.get("labels", {}).items() <= status.labels.items()
        and filters.get("since", status.spawned_at) <= status.spawned_at
        and ("until" not in filters or status.spawned_at < filters["until"])
    )


async def test_any_filters_find_just_their_agents_in_pages_and_newest_first(app, relay, serve):
    async def run(ctx: AgentContext, how: str):
        if how == "fail":
            raise ValueError
        if how == "wait":
            await ctx.receive()

    chance, kinds = random.Random(1), {kind: app.agent(kind)(run) for kind in ("a", "b", "rare")}
    await serve()
    handles = [
        await relay.spawn(
            kinds["rare" if number % 40 == 0 else chance.choice("ab")],
            chance.choice(["fail", "wait", "end"]),
            name=f"{chance.choice(['x', 'xé', 'y'])}-{number}",
            tenant=chance.choice([None, "t", "t2"]),
            labels={key: chance.choice(["1", "10"]) for key in "kl" if chance.random() < 0.7},
        )
        for number in range(90)
    ]
    await asyncio.gather(*(handle.wait_for_idle() for handle in handles))
    known = [await handle.status() for handle in handles]
    choices = {
        "kind": list(kinds),
        "status": ["parked", "exited"],
        "prefix": ["x", "xé", "y-1", "z"],
        "tenant": ["t", "t2"],
        "labels": [{"k": "1"}, {"k": "10", "l": "1"}],
        "cause": ["failed", "completed"],
        "since": [known[20].spawned_at],
        "until": [known[70].spawned_at],
        "order": ["newest"],
    }
    singles = [{name: value} for name, values in choices.items() for value in values]
    mixed = [{name: chance.choice(choices[name]) for name in chance.sample(list(choices), 3)} for _ in range(25)]
    for filters in (*singles, *mixed, {"kind": "rare", "order": "newest"}):
        found = [each.name for each in await everything(relay, chance.choice([2, 25]), **filters)]
        expected = sorted(((each.spawned_at, each.name) for each in known if fits(each, filters)), reverse=True)
        if filters.keys() <= {"kind", "status", "prefix"}:
            assert sorted(found) == sorted(name for _, name in expected), filters
        else:
            assert found == [name for _, name in expected], filters


async def test_a_name_that_is_started_again_is_found_only_by_its_new_marks(app, relay):
    idle = app.agent("idle")(_idle)
    await (await relay.spawn(idle, name="a", tenant="old", labels={"v": "1"})).release()
    assert [each.name for each in await relay.agents(cause="released")] == ["a"]
    await relay.spawn(idle, name="a", tenant="new", if_exists="replace")
    for filters in ({"tenant": "old"}, {"labels": {"v": "1"}}, {"cause": "released"}):
        assert not await relay.agents(**filters)
    assert [each.tenant for each in await relay.agents(order="newest")] == ["new"]


async def _idle(ctx: AgentContext):
    await ctx.receive()


@pytest.mark.parametrize("filters", [{"cause": "died"}, {"order": "oldest"}, {"since": 5}, {"tennant": "a"}])
async def test_a_bad_filter_is_refused_by_name(relay, filters):
    with pytest.raises((ValueError, TypeError), match=next(iter(filters))):
        await relay.agents(**filters)

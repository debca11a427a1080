"""The blocking classes have all that the async ones have."""

import inspect
import re
from typing import get_overloads

import pytest

import relay_actors
from relay_actors import BlockingRelay, Relay
from tests.blocking.app import double, doubler

TWINS = ["Relay", "AgentHandle", "Invocation", "Channel", "Subscription"]


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def forms(member):
    """Each way to call it: the arguments with their kinds and defaults, and in overloads their types."""
    if not callable(member):
        return "not a method"
    overloads = [as_blocking(str(inspect.signature(each))) for each in get_overloads(member)]
    return [(each.name, each.kind, each.default) for each in inspect.signature(member).parameters.values()], overloads


def as_blocking(signature):
    return re.sub(r" \| [\w.]*AsyncIterable\[.*?\]|\w+\.|Async|Blocking", "", signature)


def gaps(twin, blocking):
    return sorted(
        name
        for name in public(twin)
        if not hasattr(blocking, name)
        or forms(getattr(twin, name)) != forms(getattr(blocking, name))
        or inspect.iscoroutinefunction(getattr(blocking, name))
    )


@pytest.mark.parametrize("name", TWINS)
def test_every_method_has_a_blocking_form_with_the_same_arguments(name):
    assert gaps(getattr(relay_actors, name), getattr(relay_actors, f"Blocking{name}")) == []


def test_both_relays_are_made_from_the_same_arguments():
    assert inspect.signature(BlockingRelay) == inspect.signature(Relay)


def test_a_new_method_or_argument_is_a_gap():
    class Later(Relay):
        async def pause(self): ...

        async def resume(self, name, *, force=False): ...

    assert gaps(Later, BlockingRelay) == ["pause", "resume"]


async def test_instances_have_the_same_attributes(url, namespace):
    async with Relay(url, namespace=namespace) as twin:
        with BlockingRelay(url, namespace=namespace) as relay:
            assert public(twin) == public(relay) - {"close"}
            assert public(await twin.spawn(doubler, 1)) == public(relay.spawn(doubler, 1))
            assert public(await twin.invoke(double, 1)) == public(relay.invoke(double, 1))
            assert public(twin.channel("#a")) == public(relay.channel("#a"))

"""Annotations that are text, and that name classes defined inside functions."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date

import pytest

from relay_actors import App, InvalidSchema


def test_a_handler_finds_the_types_of_every_function_around_it(app):
    @dataclass
    class Lead:
        url: str

    def register():
        @app.action("echo")
        async def echo(ctx, lead: Lead) -> None: ...

        return echo

    assert register().input.decode('{"url": "a"}') == Lead("a")


async def test_a_step_finds_its_type_after_the_function_that_defined_it_has_returned(relay, serve):
    def make_app():
        app = App()

        @dataclass
        class Facts:
            staff: int

        def research() -> Facts:
            return Facts(7)

        @app.agent("scorer")
        async def scorer(ctx) -> int:
            return (await ctx.step("research", research)).staff

        return app

    await serve(make_app())
    assert await (await relay.spawn("scorer")).result() == 7


def new_year() -> date:
    return date(2030, 1, 1)


async def test_an_agents_variable_does_not_hide_the_type_of_a_step(app, relay, serve):
    @app.agent("planner")
    async def planner(ctx, date: str) -> int:
        return (await ctx.step("new year", new_year)).year

    await serve()
    assert await (await relay.spawn(planner, "soon")).result() == 2030


def test_a_field_whose_type_cannot_be_found_is_refused_with_the_remedy(app):
    @dataclass
    class Inner:
        number: int

    @dataclass
    class Outer:
        inner: Inner

    with pytest.raises(InvalidSchema, match=r"'Inner' is not defined.*top level of the module"):
        app.register_action("echo", lambda ctx, value: value, input=Outer)

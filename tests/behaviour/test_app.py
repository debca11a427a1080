"""Definitions: what an `App` accepts, and what it refuses at once."""

from functools import wraps

import pytest

from relay_actors import Action, Agent, App, InvalidSchema, Issue, Settings, Usage


async def echo(ctx, value):
    return value


def test_a_handle_has_its_name_and_types(app):
    @app.action("math.double")
    async def double(ctx, number: int) -> str: ...

    assert double.name == "math.double"
    assert (double.input.json_schema, double.output.json_schema) == ({"type": "integer"}, {"type": "string"})


def test_given_types_replace_the_annotations(app):
    @app.action("double", input=float, output={"type": "null"})
    async def double(ctx, number: int) -> str: ...

    assert (double.input.json_schema, double.output.json_schema) == ({"type": "number"}, {"type": "null"})


def test_apps_share_no_state():
    first, second = App().register_action("echo", echo), App().register_action("echo", echo)
    assert first is not second


def test_a_name_can_be_defined_once(app):
    app.register_action("echo", echo)
    app.agent("echo")(echo)
    app.listener("*", group="echo")(echo)

    with pytest.raises(ValueError, match="the action 'echo' is already defined"):
        app.register_action("echo", echo)
    with pytest.raises(ValueError, match="'echo' is already defined"):
        app.agent("echo")(echo)
    with pytest.raises(ValueError, match="the listener 'echo' is already defined"):
        app.listener("*", group="echo")(echo)


@pytest.mark.parametrize("name", ["", "  ", "two\nlines", "tab\there", "\ud800"])
def test_an_unusable_name_is_refused(app, name):
    for define in (app.action, app.agent, Action, Agent, lambda name: app.listener("*", group=name)):
        with pytest.raises(ValueError, match="must"):
            define(name)


@pytest.mark.parametrize("decorator", ["action", "agent"])
def test_a_decorator_without_a_name_is_shown_how_to_give_one(app, decorator):
    with pytest.raises(TypeError, match=rf'as in @app.{decorator}\("echo"\)'):
        getattr(app, decorator)(echo)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"retries": -1}, "retries must be a whole number"),
        ({"retries": 1.5}, "retries must be a whole number"),
        ({"timeout": "5s"}, "timeout must be seconds or a timedelta"),
        ({"timeout": float("nan")}, "timeout must be zero or more"),
        ({"timeout": 0}, "timeout must be more than zero"),
        ({"backoff": -1}, "backoff must be zero or more"),
        ({"available_to": "alice"}, r"must be a list, such as \['alice'\]"),
        ({"available_to": [3]}, "a name must be a string"),
        ({"policy": True}, "policy must be a function"),
        ({"policy": lambda ctx: True}, r"policy must be a function of \(ctx, input\)"),
        ({"rate": "fast"}, "rate must read like"),
        ({"concurrency": 0}, "concurrency must be a whole number"),
        ({"retry": 3}, "retry"),
    ],
)
def test_a_bad_option_is_refused_and_defines_nothing(app, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        app.register_action("echo", echo, **options)
    app.register_action("echo", echo)


def generator(ctx):
    yield


@pytest.mark.parametrize(
    ("handler", "message"),
    [
        (lambda: None, r"must take \(ctx\) or \(ctx, input\)"),
        (lambda ctx, first, second: None, r"must take \(ctx\) or \(ctx, input\)"),
        (generator, "is a plain generator"),
        ("echo", "must be a function"),
    ],
)
def test_a_function_that_cannot_be_a_handler_is_refused(app, handler, message):
    with pytest.raises(TypeError, match=message):
        app.register_action("echo", handler)


def test_a_listener_must_take_the_event(app):
    with pytest.raises(TypeError, match=r"function of \(ctx, event\)"):
        app.listener("*", group="all")(lambda event: None)
    with pytest.raises(ValueError, match='"oldest" or "latest"'):
        app.listener("*", group="all", start="newest")


def test_an_annotation_that_cannot_be_read_is_named(app):
    async def handler(ctx: "OnlyForCheckers", lead: "Missing"): ...  # noqa: F821

    with pytest.raises(InvalidSchema, match="'Missing'"):
        app.register_action("score", handler)


def test_a_quoted_annotation_may_name_a_local_type(app):
    Numbers = list[int]

    @app.action("sum")
    async def total(ctx: "OnlyForCheckers", numbers: "Numbers") -> "int": ...  # noqa: F821

    assert total.input.json_schema == {"type": "array", "items": {"type": "integer"}}


def test_a_lifespan_must_be_a_context_manager():
    async def undecorated():
        yield

    with pytest.raises(TypeError, match="asynccontextmanager"):
        App(lifespan=undecorated)
    with pytest.raises(TypeError, match="lifespan must be"):
        App(lifespan={"pool": None})


def test_an_include_that_clashes_takes_nothing(app):
    other = App()
    other.register_action("first", echo)
    other.register_action("second", echo)
    app.register_action("second", echo)

    with pytest.raises(ValueError, match="'second' is already defined"):
        app.include(other)
    app.register_action("first", echo)


def test_an_included_app_cannot_later_take_a_name_of_its_includer(app):
    other = App()
    app.include(other)
    app.register_action("echo", echo)

    with pytest.raises(ValueError, match="'echo' is already defined"):
        other.register_action("echo", echo)


def test_apps_cannot_include_each_other(app):
    other = App()
    app.include(other)
    with pytest.raises(ValueError, match="cannot include itself"):
        other.include(app)


async def test_only_the_apps_own_handle_can_unregister():
    with pytest.raises(TypeError, match="only the handle that the App gave"):
        await Action("echo").unregister()


@pytest.mark.parametrize("options", [{"max_inbox": 0}, {"call_retention": 0}, {"wait_for_replicas": -1}])
def test_settings_out_of_range_are_refused(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        Settings(**options)


def test_handles_carry_their_descriptions_and_an_app_lists_its_agents(app):
    other = App()
    app.include(other)

    @other.agent("scorer")
    async def scorer(ctx, lead: str) -> int:
        """Scores a lead."""

    assert app.register_action("echo", echo, description="Says it back").description == "Says it back"
    assert list(app.agents) == ["scorer"]
    assert (app.agents["scorer"].description, app.agents["scorer"].input) == ("Scores a lead.", scorer.input)


async def test_a_mistyped_option_is_answered_with_the_real_ones(app, relay):
    with pytest.raises(TypeError, match=r"an action takes no retry\. Its options are .*retries"):
        app.register_action("echo", echo, retry=3)
    with pytest.raises(TypeError, match=r"an agent takes no timeout\. Its options are .*deadline"):
        app.agent("echo", timeout=3)
    with pytest.raises(TypeError, match=r"spawn takes no idempotency_key\. Its options are .*name"):
        await relay.spawn(Agent("echo"), idempotency_key="once")


@pytest.mark.parametrize("payload", [int, list[str], "dict[str, int]", Usage, Issue])
def test_a_handler_that_forgets_its_context_is_refused(app, payload):
    async def double(number: payload): ...

    with pytest.raises(TypeError, match=r"must take the context first: \(ctx, number"):
        app.register_action("double", double)


async def test_an_agent_may_be_wrapped_by_a_plain_decorator(app, relay, serve):
    @wraps(echo)
    def traced(*args):
        return echo(*args)

    agent = app.agent("echo")(traced)
    await serve()
    assert await (await relay.spawn(agent, 7)).result() == 7

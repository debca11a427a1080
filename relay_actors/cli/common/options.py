"""The options that several commands take."""

import logging
import os
from collections.abc import Callable
from typing import Any, TypeVar, get_args

import click

from relay_actors import Budget, Priority

from .apps import import_here
from .arguments import duration
from .exits import CommandError

F = TypeVar("F", bound=Callable[..., Any])


def _set_log_level(ctx: click.Context, parameter: click.Parameter, level: str | None) -> None:
    if level:
        ctx.meta["log_level"] = level
        logging.getLogger().setLevel(level.upper())


def _import_credential_provider(ctx: click.Context, parameter: click.Parameter, url: str | None) -> str | None:
    """So that it is found in the current folder, as an app is."""
    module = os.environ.get("RELAY_CREDENTIAL_PROVIDER", "").partition(":")[0]
    if module and not ctx.resilient_parsing:
        import_here(module)
    return url


def connection_options(function: F) -> F:
    """Adds `--url` and `--namespace`, passed as `url` and `namespace`, and `--log-level`, which takes effect itself."""
    url = click.option(
        "--url",
        envvar="RELAY_URL",
        show_envvar=True,
        metavar="URL",
        callback=_import_credential_provider,
        help="The Redis to use. Without it, a private server in ./.relay.",
    )
    namespace = click.option(
        "--namespace",
        envvar="RELAY_NAMESPACE",
        show_envvar=True,
        default="relay",
        show_default=True,
        metavar="NAME",
        help="Keeps apart the apps that share a Redis.",
    )
    log_level = click.option(
        "--log-level",
        envvar="RELAY_LOG_LEVEL",
        show_envvar=True,
        type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
        callback=_set_log_level,
        expose_value=False,
        help="The least that is logged to stderr.",
    )
    return url(namespace(log_level(function)))


def refuse_memory(url: str | None) -> None:
    """For commands whose work involves another process."""
    if url and url.startswith("memory://"):
        raise CommandError("no other process can reach memory://. For a private server, use --url embedded://DIR.")


def _pairs(ctx: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    if odd := [each for each in given if "=" not in each]:
        raise click.BadParameter(f"give KEY=VALUE, got {odd[0]!r}.")
    return dict(each.split("=", 1) for each in given)


def label_option(help: str) -> Callable[[F], F]:
    return click.option("--label", "labels", multiple=True, callback=_pairs, metavar="KEY=VALUE", help=help)


def mark_options(function: F) -> F:
    """Adds what is passed as `tenant`, `labels` and `priority`, for a command that starts work."""
    tenant = click.option("--tenant", metavar="NAME", help="Whose work it is.")
    priority = click.option("--priority", type=click.Choice(get_args(Priority)), help="Its share of the starts.")
    return tenant(label_option("To find it by. May be repeated.")(priority(function)))


def mark_filters(function: F) -> F:
    """Adds what is passed as `tenant` and `labels`, for a command that lists."""
    tenant = click.option("--tenant", metavar="NAME", help="Only this tenant's.")
    return tenant(label_option("Only those with this label. May be repeated.")(function))


def cap_options(function: F) -> F:
    """Adds the options that cap a generation of an agent, which `with_budget` reads."""
    deadline = click.option("--deadline", type=duration, help="End the agent after this long.")
    return deadline(budget_options(function))


def budget_options(function: F) -> F:
    tokens = click.option("--max-tokens", type=click.IntRange(0), metavar="N", help="Its budget in tokens.")
    usd = click.option("--max-usd", type=click.FloatRange(0), metavar="USD", help="Its budget in dollars.")
    on_exceeded = click.option(
        "--on-exceeded", type=click.Choice(["exit", "pause"]), help="What it does when that budget is passed."
    )
    return tokens(usd(on_exceeded(function)))


def with_budget(max_tokens: int | None, max_usd: float | None, on_exceeded: Any, **options: Any) -> dict[str, Any]:
    """A command's options, as the arguments of `Relay.spawn`, `retry`, `resume` or `fork`."""
    budget = Budget(tokens=max_tokens, usd=max_usd, on_exceeded=on_exceeded)
    return options | {"budget": None if budget == Budget() else budget}

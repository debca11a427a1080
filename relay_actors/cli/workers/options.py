"""The options for monitoring, which `worker` and `serve` share."""

import re

import click

from ..common.options import F
from .config import LOOPBACK, Address


def _address(text: str) -> Address:
    found = re.fullmatch(r"(?:(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]+)):)?(\d{1,5})", text, re.ASCII)
    if not found or int(found[3]) > 65535:
        raise click.BadParameter(f"{text!r} is not [HOST:]PORT, such as 9464, 0.0.0.0:9464 or [::]:9464")
    return Address(found[1] or found[2] or LOOPBACK, int(found[3]))


def monitoring_options(function: F) -> F:
    """Adds `--monitor` and `--otel`, passed under those names."""
    monitor = click.option(
        "--monitor",
        envvar="RELAY_MONITOR",
        show_envvar=True,
        metavar="[HOST:]PORT",
        type=_address,
        help=f"Serve /livez, /readyz and /metrics there, with no token. HOST is {LOOPBACK} unless given.",
    )
    otel = click.option(
        "--otel",
        envvar="RELAY_OTEL",
        show_envvar=True,
        is_flag=True,
        help="Send OpenTelemetry traces to OTEL_EXPORTER_OTLP_ENDPOINT.",
    )
    return monitor(otel(function))

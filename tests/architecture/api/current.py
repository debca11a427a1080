"""The API of this checkout."""

from pathlib import Path

from tests.architecture.api import outside
from tests.architecture.api.python import python_api

ROOT = Path(__file__).parents[3]


def current_api():
    return {
        **python_api("relay_actors", ROOT),
        **outside.commands(),
        **outside.exit_codes(),
        **outside.routes(),
        **outside.events(ROOT),
        **outside.error_codes(ROOT),
    }

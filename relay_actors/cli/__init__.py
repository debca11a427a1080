"""The `relay-actors` command."""

from .group import main

__all__ = ["main"]

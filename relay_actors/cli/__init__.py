"""The `relay-actors` command."""

from .main import main

__all__ = ["main"]

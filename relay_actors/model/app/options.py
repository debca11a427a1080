"""Keyword options that are passed along as `**options`, where Python's own error would name an inner function."""

from collections.abc import Collection, Iterable
from typing import Literal


def check_options(what: str, given: Iterable[str], known: Collection[str]) -> None:
    if unknown := sorted(name for name in given if name not in known):
        raise TypeError(f"{what} takes no {', '.join(unknown)}. Its options are {', '.join(sorted(known))}.")


OnFailure = Literal["exit", "block"]


def check_on_failure(given: OnFailure) -> OnFailure:
    if given not in ("exit", "block"):
        raise ValueError(f'on_failure must be "exit" or "block", got {given!r}')
    return given

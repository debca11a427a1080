"""Keyword options that are passed along as `**options`, where Python's own error would name an inner function."""

from collections.abc import Collection, Iterable


def check_options(what: str, given: Iterable[str], known: Collection[str]) -> None:
    if unknown := sorted(name for name in given if name not in known):
        raise TypeError(f"{what} takes no {', '.join(unknown)}. Its options are {', '.join(sorted(known))}.")

"""What each `__all__` holds. It is read from the source, since no one environment can import every extra."""

from functools import cache
from pathlib import Path

import griffe

ROOT = Path(__file__).parents[2]


@cache
def package():
    return griffe.load("relay_actors", search_paths=[ROOT], allow_inspection=False)


def public_modules(module):
    if module.exports is not None:
        yield module
    for member in module.members.values():
        if not member.is_alias and member.is_module:
            yield from public_modules(member)


def definition(member):
    return member.final_target if member.is_alias else member


def exported(module, name):
    """A function may have the name of the module that it comes from, which hides it from griffe."""
    found = definition(module[name])
    return found[name] if found.is_module else found


def exports():
    """Each public name in full, with its definition."""
    modules = public_modules(package())
    return {f"{module.path}.{name}": exported(module, name) for module in modules for name in module.exports}

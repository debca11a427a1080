"""The listing of the public API is current, and that API is enough to use the library with."""

import ast

import griffe

from tests.architecture.exports import ROOT, definition, exports, package
from tests.architecture.listing import FILE, listing
from tests.docs.reference import NOT_MADE_BY_USERS


def test_the_listing_is_current():
    assert FILE.read_text().splitlines() == listing().splitlines(), "run python scripts/api-snapshot"


def public_members(kind):
    return [definition(member) for name, member in kind.all_members.items() if name[0] != "_"]


def annotations_of(thing):
    if thing.is_attribute:
        yield thing.annotation
    elif thing.is_function:
        yield from (each.annotation for each in thing.parameters if each.name[0] != "_")
        yield from (form.returns for form in (thing, *(thing.overloads or ())))
    else:
        made = "__init__" in thing.members and thing.name not in NOT_MADE_BY_USERS
        for member in public_members(thing) + ([thing["__init__"]] if made else []):
            yield from annotations_of(member)


def classes_in(annotation, seen=()):
    """The package's own, also behind its aliases."""
    for part in annotation.iterate(flat=True) if isinstance(annotation, griffe.Expr) else ():
        try:
            found = definition(package().modules_collection[part.canonical_path])
        except (AttributeError, KeyError):  # Punctuation, or a name from another package.
            continue
        if found.is_class:
            yield found
        elif found.is_attribute and found not in seen:
            yield from classes_in(found.value, (*seen, found))


def needs_a_name(kind):
    """The keys of a TypedDict are keyword arguments, and a decorator's type has nothing to show."""
    is_options = any(base.canonical_name == "TypedDict" for each in (kind, *kind.mro()) for base in each.bases)
    return public_members(kind) and not is_options


def test_a_type_that_reaches_users_is_exported():
    public = {thing.path: thing for thing in exports().values()}
    reached = {kind for thing in public.values() for each in annotations_of(thing) for kind in classes_in(each)}
    unexported = {kind.name for kind in reached if kind.path not in public and needs_a_name(kind)}

    assert "Status" in {kind.name for kind in reached}
    assert unexported == set()


def test_the_example_apps_import_only_public_names():
    imported = {
        f"{node.module}.{each.name}"
        for file in (ROOT / "workers").rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("relay_actors")
        for each in node.names
    }

    assert "relay_actors.App" in imported
    assert imported - exports().keys() == set()

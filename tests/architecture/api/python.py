"""What each `__all__` promises. It is read from the source, since no one environment can import every extra."""

import ast
import re

import griffe

# Users are given these and never make one, so their constructors are free to change.
NOT_MADE_BY_USERS = frozenset(
    """
    ActionContext ActorContext AgentContext ListenerContext Actor ActorAction Predicate MessagePredicate Schema
    AgentHandle Channel Invocation Subscription
    BlockingAgentHandle BlockingChannel BlockingInvocation BlockingSubscription
    TextPart ToolPart Turn
    """.split()  # noqa: SIM905
)
SPECIAL_METHODS = {f"__{name}__" for name in "enter exit aenter aexit iter aiter await call len and or invert".split()}  # noqa: SIM905
Kind = griffe.ParameterKind


def python_api(package, root):
    return _Reader(griffe.load(package, search_paths=[root], allow_inspection=False)).api


def public_modules(module):
    if module.exports is not None:
        yield module
    for member in module.members.values():
        if not member.is_alias and member.is_module:
            yield from public_modules(member)


def _target(member):
    return member.final_target if member.is_alias else member


class _Reader:
    """A class that is only given or taken, and is in no `__all__`, appears under its bare name."""

    def __init__(self, package):
        self.api, self._package = {}, package
        exported = {
            f"{module.path}.{name}": self._exported(module, name)
            for module in public_modules(package)
            for name in module.exports
        }
        self._names = {each.path: name for name, each in exported.items()}
        for name, each in exported.items():
            self._add(name, each)

    def _exported(self, module, name):
        """A function may have the name of the module that it comes from, which hides it from griffe."""
        found = _target(module[name])
        return found[name] if found.is_module else found

    def _add(self, name, thing):
        if thing.is_class:
            self._add_class(name, thing)
        elif thing.is_function:
            self.api[name] = {"async" if "async" in thing.labels else "sync"}
            if not thing.name.startswith("__"):
                self._add_arguments(name, thing)
            for form in _forms(thing):
                self._follow(form.returns)
        else:
            self.api[name] = self._follow(thing.annotation)

    def _add_class(self, name, kind):
        self.api[name] = {f"is:{base.name}" for base in kind.mro() if base.path in self._names}
        made_by_users = "." in name and kind.name not in NOT_MADE_BY_USERS
        for key, member in kind.all_members.items():
            member = _target(member)
            if key == "__init__" and made_by_users:
                self._add_arguments(name, member)
            elif (key in SPECIAL_METHODS or key[0] != "_") and not self._told_elsewhere(kind, member):
                self._add(f"{name}.{key}", member)
                if key == "code" and isinstance(member.value, str) and member.value[0] == "'":
                    self.api[f"{name}.{key}"].add(member.value)
        for key in _attributes_set_together(kind):
            self.api.setdefault(f"{name}.{key}", set())
        if made_by_users and _is_struct(kind):
            self._add_fields(name, kind)

    def _told_elsewhere(self, kind, member):
        return member.parent is not kind and member.parent.path in self._names

    def _add_fields(self, name, struct):
        """A Struct's constructor. One with required keywords is the library's to make, and may gain any field."""
        fields = [each for each in struct.attributes.values() if each.annotation and "property" not in each.labels]
        by_keyword = struct.keywords.get("kw_only") == "True"
        if by_keyword and any(field.value is None for field in fields):
            return
        for position, field in enumerate(fields):
            holds = {"keyword": True, f"position:{position}": not by_keyword, "optional": field.value is not None}
            self.api[f"{name}({field.name})"] = set(filter(holds.get, holds))

    def _add_arguments(self, name, function):
        arguments = [each for each in function.parameters if each.name not in ("self", "cls")]
        for position, each in enumerate(arguments):
            if each.kind is Kind.var_keyword and (options := self._unpacked(each.annotation)):
                for key, option in options.all_members.items():
                    promises = {"keyword"} if _is_required(_target(option)) else {"keyword", "optional"}
                    self.api[f"{name}({key})"] = promises | self._follow(option.annotation)
            elif each.kind in (Kind.var_keyword, Kind.var_positional):
                self.api[f"{name}({'**' if each.kind is Kind.var_keyword else '*'})"] = {"optional"}
            elif each.name[0] != "_":
                holds = {
                    "keyword": each.kind is not Kind.positional_only,
                    f"position:{position}": each.kind is not Kind.keyword_only,
                    "optional": each.default is not None,
                }
                self.api[f"{name}({each.name})"] = set(filter(holds.get, holds)) | self._follow(each.annotation)

    def _unpacked(self, annotation):
        if isinstance(annotation, griffe.ExprSubscript) and annotation.left.canonical_name == "Unpack":
            return self._find(annotation.slice)
        return None

    def _follow(self, annotation, seen=()):
        """Adds the classes that an annotation names, and gives the strings of its literals."""
        if not isinstance(annotation, griffe.Expr):
            return set()
        literals = set(re.findall(r"'[^' ]+'", "".join(re.findall(r"Literal\[.*?\]", str(annotation)))))
        for part in annotation.iterate(flat=True):
            if isinstance(part, str) or (found := self._find(part)) is None or found.path in seen:
                continue
            if found.is_attribute:
                literals |= self._follow(found.value, (*seen, found.path))
            elif found.is_class and found.path not in self._names and found.name not in self.api and _shows(found):
                self._add_class(found.name, found)
        return literals

    def _find(self, name):
        package, _, rest = name.canonical_path.partition(".")
        try:
            return _target(self._package[rest]) if package == self._package.name else None
        except (KeyError, griffe.AliasResolutionError):
            return None


def _forms(function):
    return [function, *(function.overloads or ())]


def _shows(kind):
    """The name of a class with nothing public, such as the type of a decorator, is no promise."""
    return any(key[0] != "_" for key in kind.all_members)


def _attributes_set_together(kind):
    """griffe misses those of `self.a, self.b = a, b`."""
    constructors = (each.members.get("__init__") for each in (kind, *kind.mro()))
    for node in (node for each in constructors if each and each.lineno for node in ast.walk(ast.parse(each.source))):
        match node:
            case ast.Attribute(attr=name, value=ast.Name(id="self"), ctx=ast.Store()) if name[0] != "_":
                yield name


def _is_struct(kind):
    return any(base.canonical_path == "msgspec.Struct" for each in (kind, *kind.mro()) for base in each.bases)


def _is_required(option):
    text = str(option.annotation)
    total = option.parent.keywords.get("total") != "False"
    return text.startswith("Required[") or (total and not text.startswith("NotRequired["))

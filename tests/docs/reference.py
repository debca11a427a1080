"""The API reference, made from signatures and docstrings. `scripts/api-reference` writes it."""

import inspect
import re

import click
import griffe

from relay_actors.cli.main import group
from tests.architecture.exports import definition, exported, package, public_modules

PACKAGE = "relay_actors"
PREFACE = """\
<!-- Written by scripts/api-reference from the source. Change the docstrings, not this page. -->
# {title}

The public names of {scope}. The [topic pages](../README.md) explain them, and have their options' defaults
where `...` stands here. A `Duration` is seconds or a `timedelta`. See also [{other_title}]({other}).
"""
COMMANDS = """\
<!-- Written by scripts/api-reference from the source. Change the commands' help, not this page. -->
# Commands

This is what each command's `--help` says. [The command line](cli.md) has the options and exit codes that all share.
"""
SHARED_OPTIONS = ("--url", "--namespace", "--log-level")
CORE, EXTRAS = "api.md", "api-extras.md"
TITLES = {CORE: "API reference: the core", EXTRAS: "API reference: the other packages"}
# Users are given these and never make one, so their constructors are left out.
NOT_MADE_BY_USERS = frozenset(
    """
    ActionContext ActorContext AgentContext ListenerContext Actor ActorAction Predicate MessagePredicate Schema
    AgentHandle Channel Invocation Subscription
    BlockingAgentHandle BlockingChannel BlockingInvocation BlockingSubscription
    StepRunner TextPart ToolPart Turn
    """.split()  # noqa: SIM905
)
Kind = griffe.ParameterKind


class Reference:
    """It reads the source and imports nothing, since no one environment has every extra."""

    def __init__(self):
        self._package = package()
        modules = sorted(public_modules(self._package), key=lambda module: module.path)
        self._exports = {module.path: [exported(module, name) for name in sorted(module.exports)] for module in modules}
        self._public = {thing.path for things in self._exports.values() for thing in things}

    def pages(self):
        others = [path for path in self._exports if path != PACKAGE]
        return {
            CORE: self._page(CORE, EXTRAS, f"`{PACKAGE}`", [PACKAGE]),
            EXTRAS: self._page(EXTRAS, CORE, f"the packages in `{PACKAGE}`", others),
            "commands.md": "\n".join([COMMANDS, *_commands(click.Context(group, info_name="relay-actors"), "##")]),
        }

    def undocumented(self):
        things = [thing for things in self._exports.values() for thing in things]
        methods = [
            member for thing in things if thing.is_class for member in self._members(thing) if member.is_function
        ]
        return sorted({thing.path for thing in things + methods if not _told(thing)})

    def _page(self, name, other, scope, modules):
        parts = [PREFACE.format(title=TITLES[name], scope=scope, other=other, other_title=TITLES[other])]
        for module in modules:
            parts += [f"## {module}\n", *map(self._entry, self._exports[module])]
        return "\n".join(parts)

    def _entry(self, thing):
        paragraphs = [f"### {thing.name}", self._heading(thing), _told(thing)]
        if thing.is_class:
            members = self._members(thing)
            plain = [member for member in members if member.is_attribute and not _told(member)]
            told = [member for member in members if member not in plain]
            if "dataclass" in thing.labels:  # Its constructor shows its fields.
                plain = [member for member in plain if f"{member.name}: " not in self._heading(thing)]
            if plain:
                paragraphs.append("Has " + ", ".join(f"`{_attribute(member)}`" for member in plain) + ".")
            for member in told:
                paragraphs += [f"#### {thing.name}.{member.name}", self._heading(member), _told(member)]
        return "\n\n".join(filter(None, paragraphs)) + "\n"

    def _heading(self, thing):
        if thing.is_attribute:
            return f"`{_attribute(thing)}`"
        if thing.is_function:
            prefix = "".join(f"{label} " for label in ("classmethod", "staticmethod", "async") if label in thing.labels)
            returns = _joined(form.returns for form in thing.overloads or [thing])
            if any(each.callable_path.endswith("asynccontextmanager") for each in thing.decorators):
                prefix, returns = "", returns.replace("AsyncIterator", "AsyncContextManager")
            return f"`{prefix}{thing.name}({self._parameters(thing)}) -> {returns}`"
        init = thing.all_members.get("__init__")
        arguments = f"({self._parameters(definition(init))})" if init and thing.name not in NOT_MADE_BY_USERS else ""
        base = next((f", a kind of `{base.name}`" for base in thing.mro() if base.path in self._public), "")
        return f"`class {thing.name}{arguments}`{base}"

    def _members(self, kind):
        """Its own, and those of bases that have no entry."""
        members = [definition(member) for name, member in kind.all_members.items() if name[0] != "_"]
        return [member for member in members if member.parent is kind or member.parent.path not in self._public]

    def _parameters(self, function):
        words, previous = [], None
        for each in function.parameters:
            if each.name in ("self", "cls") or each.name[0] == "_":
                continue
            options = self._options(each)
            kind = Kind.keyword_only if options else each.kind
            if previous is Kind.positional_only and kind is not previous:
                words.append("/")
            if kind is Kind.keyword_only and previous not in (Kind.keyword_only, Kind.var_positional):
                words.append("*")
            words += options or [_parameter(each, function)]
            previous = kind
        return ", ".join(words)

    def _options(self, parameter):
        """The keys of `**options: Unpack[Options]`."""
        annotation = parameter.annotation
        if not (isinstance(annotation, griffe.ExprSubscript) and annotation.left.canonical_name == "Unpack"):
            return []
        options = definition(self._package[annotation.slice.canonical_path.removeprefix(f"{PACKAGE}.")])
        return [f"{name}: {_text(option.annotation)} = ..." for name, option in options.all_members.items()]


def _commands(parent, level):
    for name in parent.command.list_commands(parent):
        command = parent.command.get_command(parent, name)
        context = click.Context(command, parent, info_name=name, **command.context_settings)
        usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
        own = [each for each in command.params if isinstance(each, click.Option) and each.opts[0] not in SHARED_OPTIONS]
        records = [each.get_help_record(context) for each in own]
        options = "\n".join(f"- `{flags}`: {_text(meaning)}" for flags, meaning in filter(None, records))
        title = context.command_path.partition(" ")[2]
        yield (
            "\n\n".join(filter(None, [f"{level} {title}", f"`{usage}`", inspect.cleandoc(command.help), options]))
            + "\n"
        )
        if isinstance(command, click.Group):
            yield from _commands(context, f"{level}#")


def _told(thing):
    """A method with no docstring has that of the method it overrides."""
    if thing.is_attribute and (mirrored := re.fullmatch(r"blocking\((.*)\)", str(thing.value))):
        return f"As `{mirrored[1]}`, without `await`."
    bases = thing.parent.mro() if thing.parent.is_class else []
    forms = [thing, *(base.members[thing.name] for base in bases if thing.name in base.members)]
    text = next((form.docstring.value for form in forms if form.docstring), "")
    return re.sub(r"docs/([\w/-]+\.md)", r"[\1](../\1)", text)


def _text(expression):
    return " ".join(str(expression).split())


def _attribute(attribute):
    named = f"{attribute.name}: {_text(attribute.annotation)}" if attribute.annotation else attribute.name
    is_constant = isinstance(attribute.value, str) and "class-attribute" in attribute.labels
    return f"{named} = {attribute.value}" if is_constant or attribute.parent.is_module else named


def _annotation(parameter, function):
    """An overloaded function's own annotations are mostly `Any`, so join those of its overloads."""
    forms = [form.parameters[parameter.name] for form in function.overloads or () if parameter.name in form.parameters]
    return _joined(each.annotation for each in forms or [parameter])


def _joined(annotations):
    choices = []
    for annotation in annotations:
        is_union = isinstance(annotation, griffe.ExprBinOp)
        choices += [annotation.left, annotation.right] if is_union else [annotation]
    return " | ".join(dict.fromkeys(map(_text, choices)))


def _parameter(parameter, function):
    stars = {Kind.var_positional: "*", Kind.var_keyword: "**"}.get(parameter.kind, "")
    named = f"{stars}{parameter.name}: {_annotation(parameter, function)}" if parameter.annotation else parameter.name
    if parameter.default is None or stars:
        return named
    default = _text(parameter.default)
    return f"{named} = {default if len(default) <= 30 and default[0] != '_' else '...'}"

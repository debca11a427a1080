"""The layers, import circles, and what `import relay_actors` loads."""

import ast
import re
import shutil
import subprocess
import sys
import tomllib
from graphlib import CycleError, TopologicalSorter
from importlib.metadata import packages_distributions
from pathlib import Path

import grimp
import pytest

import relay_actors

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
PACKAGE = ROOT / "relay_actors"
CORE = ("model", "store", "client", "runtime")


def verdicts(root):
    """Whether each contract is kept, and the linter's report."""
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache", HERE / "imports.toml"]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    return re.findall(r"\b(KEPT|BROKEN)\b", done.stdout), done.stdout + done.stderr


def test_the_import_contracts_are_kept():
    found, report = verdicts(ROOT)

    assert found == ["KEPT"] * 4, report


def test_each_contract_can_be_broken(tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "relay_actors", ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "model/upward.py").write_text("from ..store import keys")
    (copy / "llm/inside.py").write_text("def late():\n    from relay_actors.client.scope import Scope")
    (copy / "runtime/direct.py").write_text("import redis.asyncio")

    found, report = verdicts(tmp_path)

    assert found == ["BROKEN"] * 4, report


def circle_in(package):
    """The modules of one import circle, if there is any."""
    graph = grimp.build_graph(package, cache_dir=None)
    try:
        TopologicalSorter({each: graph.find_modules_directly_imported_by(each) for each in graph.modules}).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []


def test_no_modules_import_each_other_in_a_circle():
    circle = circle_in("relay_actors")

    assert not circle, " imports ".join(circle)


def test_a_circle_through_a_function_and_type_checking_is_noticed(tmp_path, monkeypatch):
    (package := tmp_path / "circular").mkdir()
    (package / "__init__.py").touch()
    (package / "one.py").write_text("from . import two")
    (package / "two.py").write_text("def late():\n    from .three import Thing")
    (package / "three.py").write_text("from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import circular.one")
    monkeypatch.syspath_prepend(tmp_path)

    assert set(circle_in("circular")) == {"circular.one", "circular.two", "circular.three"}


def foreign_private_attributes(sources):
    """The `x._name` that these sources use, and that none of them defines."""
    used, defined = set(), set()
    for node in (node for source in sources for node in ast.walk(ast.parse(source))):
        match node:
            case ast.Attribute(attr=name, value=ast.Name(id="self" | "cls"), ctx=ast.Store()):
                defined.add(name)
            case ast.Name(id=name, ctx=ast.Store()) | ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                defined.add(name)
            case ast.Attribute(attr=name) if re.match("_[a-z]", name):
                used.add(name)
    return used - defined


def sources_in(folder):
    return [file.read_text() for file in folder.rglob("*.py")]


OUTER = [each for each in PACKAGE.iterdir() if each.is_dir() and each.name not in (*CORE, "__pycache__")]


@pytest.mark.parametrize("folder", [*sorted(OUTER), ROOT / "workers"], ids=lambda folder: folder.name)
def test_the_folders_after_runtime_use_no_private_attribute_of_another(folder):
    of_python = {"_exit", "_run_exitfuncs", "_replace", "_asdict", "_fields"}
    # These are why the frameworks' extras have upper bounds.
    of_frameworks = {"_afunc", "_aroute", "_arun_one", "_convert_tool_output_as_structured"}
    of_frameworks |= {"_explicit_id", "_registered_model_id", "_serde_allowlist"}

    assert foreign_private_attributes(sources_in(folder)) - of_python - of_frameworks == set()


def test_a_private_attribute_of_another_folder_is_noticed():
    source = "class Mine:\n    def _own(self, relay, other):\n        other._own(relay._store)"

    assert foreign_private_attributes([source]) == {"_store"}


# redis-py 8 loads OpenTelemetry if it finds it. Once that is forgotten, an import of ours would bring it back.
LIST_LOADED = """
import sys, redis.asyncio
for name in [name for name in sys.modules if name.startswith("opentelemetry")]:
    del sys.modules[name]
import relay_actors
print(*sys.modules)
"""


def test_importing_the_package_loads_no_extra_no_outer_folder_and_no_runtime():
    def normal(requirement):
        return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", requirement)[0]).lower()

    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    optional = {normal(requirement) for extra in extras.values() for requirement in extra}
    loaded = set(subprocess.check_output([sys.executable, "-c", LIST_LOADED], cwd=ROOT, text=True).split())
    owners = packages_distributions()
    distributions = {normal(owner) for module in loaded for owner in owners.get(module, ())}

    assert "msgspec" in distributions
    assert distributions & optional == set()
    assert loaded & {f"relay_actors.{folder.name}" for folder in OUTER} == set()
    assert "relay_actors.runtime" not in loaded


@pytest.mark.parametrize("name", ["ActorContext", "current_context"])
def test_any_name_of_the_runtime_can_be_the_first_that_is_used(name):
    code = f"from relay_actors import {name}; from relay_actors import *; import relay_actors as it; print(*dir(it))"

    assert set(subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()) > {
        *relay_actors.__all__
    }

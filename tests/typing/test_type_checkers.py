"""Both checkers infer the types in usage.py with no cast, and find exactly its marked mistakes."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
USAGE = Path(__file__).with_name("usage.py")


def output_of(*arguments):
    done = subprocess.run([sys.executable, "-m", *arguments, USAGE], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 1, done.stdout + done.stderr
    return done.stdout


def mypy():
    lines = output_of("mypy", "--strict", "--follow-imports=silent", "--output=json").splitlines()
    return {each["line"]: each["message"] for each in map(json.loads, lines) if each["severity"] == "error"}


def pyright():
    report = json.loads(output_of("pyright", "--outputjson", "--pythonpath", sys.executable))
    errors = (each for each in report["generalDiagnostics"] if each["severity"] == "error")
    return {each["range"]["start"]["line"] + 1: each["message"] for each in errors}


@pytest.mark.timeout(300)
@pytest.mark.parametrize("checker", [pytest.param(mypy, marks=pytest.mark.slow), pyright])
def test_types_are_inferred_and_mistakes_are_errors(checker):
    lines = dict(enumerate(USAGE.read_text().splitlines(), start=1))
    marked = {number for number, line in lines.items() if line.endswith("# error")}

    errors = checker()

    assert [f"{lines[number].strip()}: {errors[number]}" for number in sorted(errors.keys() - marked)] == []
    assert [lines[number].strip() for number in sorted(marked - errors.keys())] == []

"""docs/orchestrating.md quotes the app as it is, and its program prints what the guide shows."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "docs/orchestrating.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", GUIDE, re.DOTALL | re.MULTILINE)


def unindented(code):
    return "\n".join(line.strip() for line in code.strip().splitlines())


def output_of(*arguments, **environment):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("RELAY_")}
    command = [sys.executable, *arguments]
    return subprocess.check_output(command, cwd=ROOT, env=inherited | environment, text=True, timeout=100)


def test_every_excerpt_is_in_the_file_that_it_names():
    *excerpts, _ = blocks("python")

    assert excerpts
    for excerpt in excerpts:
        comment, _, code = excerpt.partition("\n")
        source = unindented((ROOT / comment.removeprefix("# ")).read_text())
        for part in unindented(code).split("\n...\n"):
            assert part in source


def test_the_program_prints_what_the_guide_shows():
    assert [output_of("-c", blocks("python")[-1])] == blocks("text")


def test_the_command_scores_every_row_of_the_sample(server, namespace):
    (command,) = blocks("sh")

    output = output_of("-m", "relay_actors", *shlex.split(command)[1:], RELAY_URL=server.url, RELAY_NAMESPACE=namespace)

    assert output.count('"ok":true') == 12
    assert output.count('"tier":"hot"') == 3

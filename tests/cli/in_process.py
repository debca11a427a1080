"""Runs a command that takes over descriptor 1, as `map` does, and which click's runner therefore cannot capture."""

import os

import pytest

from relay_actors.cli.main import group


def invoke(arguments, capfd):
    """Gives the exit code, stdout and stderr."""
    stdout = os.dup(1)
    try:
        with pytest.raises(SystemExit) as ended:
            group([str(each) for each in arguments])
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)
    return ended.value.code, *capfd.readouterr()

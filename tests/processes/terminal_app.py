"""The app of test_terminal.py's workers."""

import sys

from relay_actors import App
from relay_actors.processes import Terminal, cli_agent

PYTHON = Terminal([sys.executable, "-qi", "-I", "-S"], ready=">>> ")

app = App()
repl = cli_agent(app, "repl", PYTHON, chat=True)

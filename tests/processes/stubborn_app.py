"""A process that ignores SIGTERM, with a child that holds its stdout and one that also leaves its session."""

import sys

from relay_actors import App
from relay_actors.processes import Command, cli_agent

SOURCE = """
import json, os, signal, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
leave, pids = json.loads(input()) == "leave", [os.getppid(), os.getpid()]
for escapes in {False, sys.platform == "linux"}:
    ready, tell = os.pipe()
    if not (pid := os.fork()):
        if escapes:
            os.setsid()
        os.write(tell, b".")
        time.sleep(120)
        os._exit(0)
    os.read(ready, 1)
    pids.append(pid)
os.write(1, json.dumps(pids).encode())
if not leave:
    time.sleep(120)
"""

app = App()
stubborn = cli_agent(app, "stubborn", Command([sys.executable, "-I", "-S", "-c", SOURCE], grace=0.2))

"""Stands in for a CLI: `stand_in.py FOLDER ARGS...` notes how it was started, then makes the moves of its run."""

import json
import os
import signal
import sys
import time
from pathlib import Path

folder = Path(sys.argv[1])
number = len(list(folder.glob("run-*.json")))
runs = json.loads((folder / "plan.json").read_text())
started = {"argv": sys.argv[2:], "stdin": sys.stdin.read(), "env": dict(os.environ), "cwd": os.getcwd()}
(folder / f"{number}.tmp").write_text(json.dumps(started | {"pid": os.getpid()}))
(folder / f"{number}.tmp").rename(folder / f"run-{number}.json")

for move in runs[min(number, len(runs) - 1)]:
    match move:
        case {"type": _}:
            print(json.dumps(move), flush=True)
        case str():
            print(move, flush=True)
        case {"stderr": text}:
            print(text, file=sys.stderr, flush=True)
        case {"exit": code}:
            sys.exit(code)
        case {"signal": name}:
            os.kill(os.getpid(), signal.Signals[name])
        case {"wait": gate}:
            deadline = time.monotonic() + 120
            while not (folder / gate).exists() and time.monotonic() < deadline:
                time.sleep(0.02)

"""`scripts/bench [PART...]`"""

import argparse
import os
import platform
import sys
from importlib.metadata import version

from . import archive, compare, durable, gateway, scaling, streaming
from .machinery import private_redis
from .report import table
from .roster import CALLS, LIMIT, OURS

PARTS = {
    "calls": compare.calls,
    "agents": compare.agents,
    "streaming": streaming.run,
    "scaling": scaling.run,
    "durable": durable.run,
    "gateway": gateway.run,
    "archive": archive.run,
}


def main():
    parser = argparse.ArgumentParser(prog="scripts/bench", description="Measure relay_actors on a private Redis.")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--peers", nargs="+", choices=sorted(CALLS.keys() - {OURS, LIMIT}), help="only these")
    parser.add_argument("--only", metavar="NAME", help="only this measurement of `scaling`, `durable` or `archive`")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=4, help="how long each trial runs")
    parser.add_argument("--chart", default=".tools/calls.png", help="where the chart goes")
    options = parser.parse_args()
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"no such part: {', '.join(sorted(unknown))}")

    with private_redis() as server:
        print(
            f"{os.cpu_count()} cores ({platform.machine()}), Python {platform.python_version()}, "
            f"Redis {server.client().info()['redis_version']}, redis-py {version('redis')}\n"
        )
        findings = [finding for part in options.parts or PARTS for finding in PARTS[part](server, options)]
    table(["Measure", "Measured", "Target", ""], [finding.row() for finding in findings])


sys.exit(main())

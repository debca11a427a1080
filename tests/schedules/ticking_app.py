"""The app of test_killed_workers.py."""

import zoneinfo

from relay_actors import App

zoneinfo.reset_tzpath()  # A forked worker has to read PYTHONTZPATH again.

app = App()


@app.agent("run")
async def run(ctx) -> None:
    await ctx.sleep(0.05)


@app.action("call")
async def call(ctx) -> None: ...

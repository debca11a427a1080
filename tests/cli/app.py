"""The app that the command runs in these tests."""

import asyncio
import os
import sys
import threading
from contextlib import asynccontextmanager
from dataclasses import dataclass

from relay_actors import App
from tests.support.effects import outside

print("printed on import")


@asynccontextmanager
async def lifespan():
    if outside().is_open("raise"):
        raise OSError("the database is away")
    if outside().is_open("die"):
        os._exit(7)
    outside().record("opened", [sys.orig_argv, dict(os.environ)] if outside().is_open("tell") else None)
    yield
    outside().record("closed")


app = App(lifespan=lifespan)


@dataclass
class Job:
    n: int
    mode: str = ""


def pay(n: int) -> int:
    outside().record("paid", n)
    return 2 * n


async def finish(job: Job) -> None:
    if job.mode == "wait":
        outside().record("waiting", job.n)
        await outside().pass_through("go")
    if job.mode == "fail" and not outside().is_open("mended"):
        raise ValueError("it broke \x1b[2J")


@app.agent("double")
async def double(ctx, job: Job) -> int:
    doubled = await ctx.step("pay", pay, job.n)
    await ctx.step("finish", finish, job)
    return doubled


@app.agent("echo")
async def echo(ctx, text: str) -> str:
    print("printed by an agent")
    return text


@app.listener(echo.submitted(), group="slow")
async def slow(ctx, event):
    await asyncio.sleep(0.2)
    outside().record("heard", event.data)


@app.action("wait")
async def wait(ctx) -> int:
    await finish(Job(0, "wait"))
    return os.getpid()


@app.action("hang")
def hang(ctx) -> None:
    outside().record("hanging")
    threading.Event().wait(120)


@app.action("hang_in_default_pool")
async def hang_in_default_pool(ctx) -> None:
    outside().record("hanging")
    await asyncio.to_thread(threading.Event().wait, 120)

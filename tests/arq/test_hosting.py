"""A `Worker` inside an arq worker."""

import asyncio

import pytest
from arq.worker import create_worker

from relay_actors import Action, Relay
from relay_actors.integrations.arq import ArqFunctions, host
from tests.support.effects import until


async def idle(ctx):
    pass


async def test_one_process_runs_jobs_and_agents_and_a_job_can_spawn_one(app, backend, settings, pool, run_arq):
    @app.agent("doubler")
    async def doubler(ctx, number: int) -> int:
        return 2 * number

    async def job(ctx, number):
        return await (await ctx["relay"].spawn(doubler, number)).result(timeout=60)

    class WorkerSettings:
        functions = (job,)
        redis_settings = settings["redis_settings"]
        queue_name = settings["queue_name"]

    queued = await pool.enqueue_job(job.__qualname__, 21)
    run_arq(host(WorkerSettings, app, relay=Relay(**backend)))

    assert await queued.result(timeout=60, poll_delay=0.05) == 42


async def test_a_served_function_shares_the_hosts_ctx_and_its_jobs_run_there(app, relay, backend, settings, run_arq):
    life = []

    async def on_startup(ctx):
        life.append("up")
        ctx["mail"] = []

    async def on_shutdown(ctx):
        life.append(ctx["mail"])

    async def welcome(ctx, user):
        ctx["mail"].append(f"welcome {user}")

    async def sign_up(ctx, user: str) -> None:
        ctx["mail"].append(f"confirm {user}")
        job = await ctx["redis"].enqueue_job(welcome.__qualname__, user)
        await job.result(poll_delay=0.05)

    settings |= {"functions": [welcome, sign_up], "on_startup": on_startup, "on_shutdown": on_shutdown}
    action = ArqFunctions(app, settings).serve(sign_up)
    stop = run_arq(host(settings, app, relay=Relay(**backend)))

    await relay.call(action, {"user": "ada"}, timeout=60)
    await stop()

    assert life == ["up", ["confirm ada", "welcome ada"]]


async def test_sigterm_drains_the_worker_before_on_shutdown(relay, launch, effects):
    process = launch("hosting")
    invocation = await relay.invoke(Action("slow"))
    await effects.wait_for("began")

    process.terminate()
    effects.open("finish")

    assert await invocation.result(timeout=60) == "done"
    await until(lambda: process.poll() is not None)
    assert process.returncode == 0
    assert effects.values("life") == ["finished", "shut down"]


async def test_a_failed_startup_closes_the_relay(app, backend, settings):
    async def on_startup(ctx):
        raise OSError("no database")

    relay = Relay(**backend)
    settings |= {"functions": [idle], "on_startup": on_startup}
    worker = create_worker(host(settings, app, relay=relay), handle_signals=False)

    with pytest.raises(OSError, match="no database"):
        await asyncio.wait_for(worker.async_run(), 60)
    assert relay.healthy
    await worker.close()
    assert not relay.healthy


def test_mistakes_are_refused_before_arq_starts(app, settings):
    relay = Relay("memory://")
    with pytest.raises(TypeError, match="as a class or a dict"):
        host(app, settings)
    with pytest.raises(TypeError, match="no app"):
        host(settings, relay=relay, drain=5)
    with pytest.raises(TypeError, match="must be a Relay"):
        host(settings, app, relay="memory://")
    with pytest.raises(ValueError, match="concurrency"):
        host(settings, app, relay=relay, concurrency=0)

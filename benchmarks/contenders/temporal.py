"""A workflow of three activities, or of three local ones, with the sandbox off.

With `eager`, the worker is in the calling process and is handed each workflow as it starts, which is Temporal's
fastest way.
"""

import asyncio
from contextlib import asynccontextmanager, nullcontext
from datetime import timedelta
from uuid import uuid4

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from . import payload

QUEUE = "bench"


@activity.defn
async def step(value: dict) -> dict:
    return value


@workflow.defn
class ThreeSteps:
    @workflow.run
    async def run(self, value: dict, local: bool) -> dict:
        execute = workflow.execute_local_activity if local else workflow.execute_activity
        for _ in range(3):
            value = await execute(step, value, start_to_close_timeout=timedelta(seconds=30))
        return value


def worker_for(connection):
    return Worker(
        connection,
        task_queue=QUEUE,
        workflows=[ThreeSteps],
        activities=[step],
        workflow_runner=UnsandboxedWorkflowRunner(),
        max_concurrent_workflow_task_polls=16,
        max_concurrent_activity_task_polls=16,
    )


async def serve(url, eager, **_):
    async with nullcontext() if eager else worker_for(await Client.connect(url)):
        await asyncio.Event().wait()


@asynccontextmanager
async def client(url, local, eager):
    connection = await Client.connect(url)

    async def call(number):
        options = {"id": uuid4().hex, "task_queue": QUEUE, "request_eager_start": eager}
        return (await connection.execute_workflow(ThreeSteps.run, args=[payload(number), local], **options))["number"]

    async with worker_for(connection) if eager else nullcontext():
        yield call

import asyncio
import time


async def eventually(read, expected):
    """Polls an async function, for what gives no signal."""
    deadline = time.monotonic() + 10
    while (value := await read()) != expected:
        assert time.monotonic() < deadline, f"{value!r} never became {expected!r}"
        await asyncio.sleep(0.02)


def waits_of(agent):
    async def read():
        return [(wait.type, wait.subject) for wait in (await agent.status()).waiting_on]

    return read


def state_of(agent):
    async def read():
        return (await agent.status()).state

    return read

"""Many model agents streaming text at once on one worker, against the provider's SDK alone on the same streams.

The provider and each of the two sides is a process: `python -m benchmarks.streaming SIDE ARGUMENT...`.
"""

import asyncio
import json
import subprocess
import sys
import time
from statistics import median

import uvloop

from relay_actors import Agent, App, Relay, Worker
from relay_actors.cli.workers.process import tune_garbage_collector

from .report import Finding, table
from .trial import cpu_of, process

STREAMS, CHUNKS, PAUSE = 1000, 200, 0.02
TEXT = "word " * CHUNKS


def frame(delta, finish=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    chunk = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]}
    return f"data: {json.dumps(chunk)}\n\n".encode()


async def provider():
    """Each chunk is a piece of its own in HTTP too, as a provider sends it."""
    word, end = (b"%x\r\n%b\r\n" % (len(each), each) for each in (frame({"content": "word "}), frame({}, "stop")))

    async def answer(reader, writer):
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
        writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n")
        writer.write(b"connection: close\r\n\r\n")
        for _ in range(CHUNKS):
            writer.write(word)
            await asyncio.sleep(PAUSE)
        writer.write(end + b"e\r\ndata: [DONE]\n\n\r\n0\r\n\r\n")
        writer.close()

    server = await asyncio.start_server(answer, "127.0.0.1", 0, backlog=STREAMS)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    await server.serve_forever()


async def sdk(base_url):
    from openai import AsyncOpenAI

    client = AsyncOpenAI(base_url=base_url, api_key="none", timeout=300)

    async def one():
        stream = await client.chat.completions.create(
            model="m", messages=[{"role": "user", "content": "hi"}], stream=True
        )
        assert "".join([chunk.choices[0].delta.content or "" async for chunk in stream]) == TEXT

    await one()
    tune_garbage_collector()
    began = time.process_time()
    await asyncio.gather(*(one() for _ in range(STREAMS)))
    print(time.process_time() - began, flush=True)


async def worker(base_url, url):
    from openai import AsyncOpenAI

    from relay_actors.llm import OpenAIChat, llm_agent

    client = AsyncOpenAI(base_url=base_url, api_key="none", timeout=300)
    llm_agent(app := App(), "talker", adapter=OpenAIChat("m", client=client), input=str, result=str)
    async with Relay(url) as relay, Worker(app, relay, concurrency=STREAMS):
        tune_garbage_collector()
        print("ready", flush=True)
        await asyncio.Event().wait()


def side(*arguments):
    return process(sys.executable, "-m", "benchmarks.streaming", *arguments, stdout=subprocess.PIPE, longest=600)


async def as_agents(server, base_url):
    """The CPU time of the worker, and that of Redis."""
    server.client().flushall()
    with side("worker", base_url, server.url) as running:
        running.stdout.readline()
        async with Relay(server.url) as relay:

            async def one():
                assert (await (await relay.spawn(Agent("talker"), "hi")).result()).strip() == TEXT.strip()

            await one()
            before = cpu_of(running.pid), cpu_of(server.process.pid)
            await asyncio.gather(*(one() for _ in range(STREAMS)))
            return cpu_of(running.pid) - before[0], cpu_of(server.process.pid) - before[1]


def run(server, options):
    rounds = []
    for _ in range(options.rounds):
        with side("provider") as serving:
            base_url = serving.stdout.readline().strip()
            with side("sdk", base_url) as alone:
                rounds.append((float(alone.stdout.readline()), *uvloop.run(as_agents(server, base_url))))
    alone, ours, redis = (median(each) / STREAMS / CHUNKS * 1e6 for each in zip(*rounds, strict=True))
    table(["", "µs a chunk"], [["The OpenAI SDK alone", alone], ["The worker", ours], ["Redis", redis]])
    yield Finding("1,000 streaming agents: the worker's CPU a chunk, against the SDK alone", ours / alone, at_most=1.3)


if __name__ == "__main__":
    uvloop.run({"provider": provider, "sdk": sdk, "worker": worker}[sys.argv[1]](*sys.argv[2:]))

"""`relay-actors map`: in this process, except where a test is about processes, signals or the standard streams."""

import asyncio
import json
import os
import pty
import signal
from contextlib import suppress
from types import SimpleNamespace

import pytest

from relay_actors import Agent
from tests.cli import app as jobs
from tests.cli.in_process import invoke
from tests.support.effects import VARIABLE, until

APP = ("--app", "tests.cli.app:app")


@pytest.fixture
def table(tmp_path):
    def write(*rows):
        (tmp_path / "jobs.csv").write_text("\n".join(["n,mode", *rows, ""]))
        return tmp_path / "jobs.csv"

    return write


@pytest.fixture(autouse=True)
def _effects_of_this_process(monkeypatch, tmp_path):
    monkeypatch.setenv(VARIABLE, str(tmp_path))


@pytest.fixture
def map_here(server, namespace, capfd):
    """Runs `map` in a thread, and checks its exit code."""

    async def map_here(*arguments, exit_code=0):
        arguments = ["map", *arguments, "--url", server.url, "--namespace", namespace]
        code, stdout, stderr = await asyncio.to_thread(invoke, arguments, capfd)
        assert code == exit_code, stderr
        return SimpleNamespace(rows=[json.loads(line) for line in stdout.splitlines()], stderr=stderr)

    return map_here


def results_of(command):
    return [row["result"] if row["ok"] else row["cause"] for row in command.rows]


async def test_bad_rows_keep_their_place_and_a_mended_file_resumes(map_here, serve, table, effects):
    await serve(jobs.app)
    first = await map_here("double", table("1,", "two,", "3,fail", "4,"), "--name", "b", exit_code=1)

    assert first.rows[0] == {"row": 1, "agent": "b-1", "ok": True, "result": 2}
    assert results_of(first) == [2, "invalid", "failed", 8]
    assert [row["agent"] for row in first.rows] == ["b-1", None, "b-3", "b-4"]
    assert first.rows[1]["error"].startswith('row 2 (line 3): column "n"')
    assert "row 3 (line 4): " in first.stderr
    assert "4 rows: 2 ok, 2 failed" in first.stderr
    assert "\x1b" not in first.stderr

    effects.open("mended")
    second = await map_here("double", table("1,", "2,", "3,fail", "40,"), "--name", "b", exit_code=1)

    assert results_of(second) == [2, 4, "failed", "changed"]
    assert "Use another --name" in second.rows[3]["error"]

    third = await map_here("double", table("1,", "2,", "3,fail", "4,"), "--name", "b", "--retry-failed")

    assert results_of(third) == [2, 4, 6, 8]
    assert effects.counts("paid") == {1: 1, 2: 1, 3: 1, 4: 1}


async def test_a_failed_row_that_was_edited_starts_afresh(map_here, serve, table):
    await serve(jobs.app)

    checked = await map_here("double", table("1.5,", "7,fail"), "--name", "b", exit_code=1)
    corrected = await map_here("double", table("1,", "7,"), "--name", "b", "--retry-failed")

    assert results_of(checked) == ["invalid", "failed"]
    assert results_of(corrected) == [2, 14]


async def test_running_workers_are_used_and_killing_one_loses_no_row(start, map_here, serve, table, effects):
    worker = start("worker", APP[1], "--lease", 1)
    await worker.logged("is running")
    batch = asyncio.create_task(map_here("double", table(*(f"{n},wait" for n in range(60))), "--concurrency", 20))
    await effects.wait_for("waiting", 20)
    assert len(effects.of("paid")) == 20

    await serve(jobs.app, lease=1)
    worker.process.kill()
    effects.open("go")

    assert results_of(await batch) == [2 * n for n in range(60)]
    assert effects.counts("paid") == dict.fromkeys(range(60), 1)


@pytest.mark.parametrize(
    ("stop", "exit_code", "workers"), [(signal.SIGKILL, -signal.SIGKILL, 1), (signal.SIGINT, 130, 2)]
)
async def test_a_stopped_batch_leaves_no_worker_and_resumes_by_name(
    start, map_here, serve, table, effects, gone, stop, exit_code, workers
):
    file = table(*(f"{n},{'wait' if n >= 10 else ''}" for n in range(30)))
    arguments = ("double", file, "--name", "b", "--concurrency", 5)
    first = start("map", *arguments, *APP, "--workers", workers)
    await effects.wait_for("waiting", 5)
    await until(lambda: len(first.rows) == 10)

    first.process.send_signal(stop)
    effects.open("go")

    assert await first.exit_code() == exit_code
    await gone([each.pid for each in effects.of("opened")])
    await serve(jobs.app)
    second = await map_here(*arguments)
    assert results_of(second) == [2 * n for n in range(30)]
    assert effects.counts("paid") == dict.fromkeys(range(30), 1)
    assert "had been started by an earlier run" in second.stderr


async def test_piped_text_comes_back_whole_and_listeners_hear_the_last_row(run, effects):
    texts = ["plain", "\x1b[2J \x9b2J \u202e é", "last"]
    reading, writing = os.pipe()
    os.write(writing, json.dumps(texts).encode())
    os.close(writing)

    batch = await run("map", "echo", "-", *APP, stdin=reading)
    os.close(reading)

    assert results_of(batch) == texts
    assert batch.stdout.replace("\n", "").isprintable()
    assert "printed on import" in batch.stderr
    assert "printed by an agent" in batch.stderr
    assert sorted(effects.values("heard")) == sorted(texts)


async def test_the_readers_options_and_warnings_reach_a_terminal_with_a_bar(start, serve, tmp_path):
    await serve(jobs.app)
    (tmp_path / "jobs.csv").write_bytes("n;mode\n1.000;café\n2;\n".encode("cp1252"))
    terminal, device = pty.openpty()
    batch = start("map", "double", tmp_path / "jobs.csv", "--decimal", ",", stderr=device, env={"TERM": "xterm"})
    os.close(device)

    shown = b""
    with suppress(OSError):  # how Linux ends a terminal's output
        while chunk := await asyncio.to_thread(os.read, terminal, 65536):
            shown += chunk
    os.close(terminal)

    assert await batch.exit_code() == 0
    assert results_of(batch) == [2000, 4]
    assert "reading it as cp1252" in shown.decode()
    assert "━" in shown.decode()


async def test_an_unreadable_file_starts_no_worker(map_here, effects, tmp_path):
    (tmp_path / "jobs.csv").write_text("colour,mode\nred,\n")

    batch = await map_here("double", tmp_path / "jobs.csv", *APP, exit_code=2)

    assert batch.rows == []
    assert batch.stderr.splitlines()[-1].startswith("Error: ")
    assert not effects.of("opened")


async def test_a_batch_names_the_descendant_that_no_worker_serves(
    map_here, app, relay, serve, table, caplog, monkeypatch
):
    monkeypatch.setattr("relay_actors.cli.diagnosis.stalls._FIRST_PAUSE", 0.01)

    @app.agent("foreman")
    async def foreman(ctx, row: dict[str, str]) -> None:
        await (await ctx.spawn(Agent("ghost"), name="casper")).result()

    await serve()

    batch = asyncio.create_task(map_here("foreman", table("1,"), exit_code=1))

    await until(lambda: "casper cannot run: no live worker hosts 'ghost'" in caplog.text)
    await (await relay.attach("casper")).release()
    await batch

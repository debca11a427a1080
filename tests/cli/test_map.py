"""`relay-actors map`, as real processes."""

import json
import os
import pty
import signal
from contextlib import suppress

import pytest

from relay_actors import Agent
from tests.support.effects import until

APP = ("--app", "tests.cli.app:app")


@pytest.fixture
def table(tmp_path):
    def write(*rows):
        (tmp_path / "jobs.csv").write_text("\n".join(["n,mode", *rows, ""]))
        return tmp_path / "jobs.csv"

    return write


def results_of(command):
    return [row["result"] if row["ok"] else row["cause"] for row in command.rows]


async def test_bad_rows_keep_their_place_and_a_mended_file_resumes(run, table, effects):
    first = await run("map", "double", table("1,", "two,", "3,fail", "4,"), *APP, "--name", "b", exit_code=1)

    assert first.rows[0] == {"row": 1, "agent": "b-1", "ok": True, "result": 2}
    assert results_of(first) == [2, "invalid", "failed", 8]
    assert [row["agent"] for row in first.rows] == ["b-1", None, "b-3", "b-4"]
    assert first.rows[1]["error"].startswith('row 2 (line 3): column "n"')
    assert "row 3 (line 4): " in first.stderr
    assert "4 rows: 2 ok, 2 failed" in first.stderr
    assert "printed on import" in first.stderr
    assert "printed by a step" in first.stderr
    assert "\x1b" not in first.stderr

    effects.open("mended")
    second = await run("map", "double", table("1,", "2,", "3,fail", "40,"), *APP, "--name", "b", exit_code=1)

    assert results_of(second) == [2, 4, "failed", "changed"]
    assert "Use another --name" in second.rows[3]["error"]

    third = await run("map", "double", table("1,", "2,", "3,fail", "4,"), *APP, "--name", "b", "--retry-failed")

    assert results_of(third) == [2, 4, 6, 8]
    assert effects.counts("paid") == {1: 1, 2: 1, 3: 1, 4: 1}


async def test_running_workers_are_used_and_killing_one_loses_no_row(start, run, table, effects):
    workers = start("worker", APP[1], "--processes", 2, "--lease", 1)
    await workers.logged("is running", 2)
    batch = start("map", "double", table(*(f"{n},wait" for n in range(60))), "--concurrency", 20)
    waiting = await effects.wait_for("waiting", 20)
    assert len(effects.of("paid")) == 20

    os.kill(waiting[0].pid, signal.SIGKILL)
    effects.open("go")

    assert await batch.exit_code() == 0
    assert results_of(batch) == [2 * n for n in range(60)]
    assert effects.counts("paid") == dict.fromkeys(range(60), 1)

    checked = await run("map", "double", table("1.5,", "7,fail"), "--name", "b", exit_code=1)
    assert results_of(checked) == ["invalid", "failed"]
    corrected = await run("map", "double", table("1,", "7,"), "--name", "b", "--retry-failed")
    assert results_of(corrected) == [2, 14]


@pytest.mark.parametrize(("stop", "exit_code"), [(signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)])
async def test_a_stopped_batch_leaves_no_worker_and_resumes_by_name(start, run, table, effects, gone, stop, exit_code):
    file = table(*(f"{n},{'wait' if n >= 10 else ''}" for n in range(30)))
    arguments = ("map", "double", file, *APP, "--name", "b", "--concurrency", 5)
    first = start(*arguments, "--workers", 2)
    await effects.wait_for("waiting", 5)
    await until(lambda: len(first.rows) == 10)

    first.process.send_signal(stop)
    effects.open("go")

    assert await first.exit_code() == exit_code
    await gone([each.pid for each in effects.of("opened")])
    second = await run(*arguments)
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
    assert sorted(effects.values("heard")) == sorted(texts)


async def test_the_readers_options_and_warnings_reach_a_terminal_with_a_bar(start, tmp_path):
    (tmp_path / "jobs.csv").write_bytes("n;mode\n1.000;café\n2;\n".encode("cp1252"))
    terminal, device = pty.openpty()
    batch = start("map", "double", tmp_path / "jobs.csv", *APP, "--decimal", ",", stderr=device, env={"TERM": "xterm"})
    os.close(device)

    shown = b""
    with suppress(OSError):  # how Linux ends a terminal's output
        while chunk := os.read(terminal, 65536):
            shown += chunk
    os.close(terminal)

    assert await batch.exit_code() == 0
    assert results_of(batch) == [2000, 4]
    assert "reading it as cp1252" in shown.decode()
    assert "━" in shown.decode()


async def test_an_unreadable_file_starts_no_worker(run, effects, tmp_path):
    (tmp_path / "jobs.csv").write_text("colour,mode\nred,\n")

    batch = await run("map", "double", tmp_path / "jobs.csv", *APP, exit_code=2)

    assert batch.stdout == ""
    assert batch.stderr.splitlines()[-1].startswith("Error: ")
    assert not effects.of("opened")


async def test_a_batch_names_the_descendant_that_no_worker_serves(start, app, serve, table):
    @app.agent("foreman")
    async def foreman(ctx, row: dict[str, str]) -> None:
        await (await ctx.spawn(Agent("ghost"), name="casper")).result()

    await serve()

    await start("map", "foreman", table("1,")).logged("casper cannot run: no live worker hosts 'ghost'")

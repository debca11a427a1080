"""`worker --reload`, as a real process."""

import signal

APP = """
from relay_actors import App

app = App()

@app.action("version")
async def version(ctx) -> int:
    return {}
"""


async def test_a_reloading_worker_follows_edits_and_outlives_a_syntax_error(start, relay, tmp_path):
    source = tmp_path / "project" / "edited.py"
    source.parent.mkdir()
    source.write_text(APP.format("("))

    worker = start("worker", "edited", "--reload", cwd=source.parent)
    await worker.logged("Waiting for a file to change")
    assert "SyntaxError" in worker.stderr

    for version in (1, 2):
        source.write_text(APP.format(version))
        await worker.logged("is running edited", times=version)
        assert await relay.call("version", timeout=60) == version

    worker.process.send_signal(signal.SIGINT)
    assert await worker.exit_code() == 0
    assert (await relay.overview()).workers == ()

"""`schedules`, and what `doctor` says of them."""

import pytest

from relay_actors import Agent, App
from tests.cli.operating.conftest import suggested


@pytest.fixture
def backend(server, namespace):
    return {"url": server.url, "namespace": namespace, "shards": 4}


async def test_setting_listing_pausing_and_removing(cli, serve):
    app = App()

    @app.action("note")
    async def note(ctx, text: str) -> None: ...

    await serve(app)
    [made] = (await cli("schedules", "set", "s", "0 9 1 1 *", "note", "42", "--timezone", "Asia/Tokyo", "--json")).rows
    assert (made["input"], made["next_tick"][4:]) == ("42", "-01-01T00:00:00Z")
    assert "bad hour" in (await cli("schedules", "set", "s", "0 25 * * *", "note", "x", exit_code=2)).stderr

    await cli("schedules", "pause", "s")
    assert "paused" in (await cli("schedules")).stdout
    await cli("schedules", "resume", "s")
    assert (await cli("schedules", "--json")).rows == [made]
    await cli("schedules", "remove", "s", "other", exit_code=2)
    assert (await cli("schedules", "--json")).rows == []


async def test_doctor_names_those_that_no_worker_declares_any_more(cli, relay, serve):
    old, new = App(), App()
    for app, name in [(old, "kept"), (old, "dropped"), (new, "kept")]:
        app.schedule(name, "0 0 1 1 *", Agent("bill"))
    await relay.schedule("by-hand", "0 0 1 1 *", Agent("bill"))
    leaving = await serve(old)
    await serve(new)

    async def findings():
        return [row for row in (await cli("doctor", "--sample", "0", "--json")).rows if row["check"] == "schedules"]

    assert [row["level"] for row in await findings()] == ["ok"]
    await leaving.__aexit__()
    [finding] = await findings()
    assert (finding["level"], finding["subject"]) == ("warn", "dropped")
    await cli(*suggested(finding))
    assert [each.name for each in await relay.schedules()] == ["by-hand", "kept"]

"""`search` and `react`."""

import pytest


@pytest.fixture
def backend(server, namespace):
    return {"url": server.url, "namespace": namespace}


async def test_searching_and_reacting(cli, relay):
    id = await relay.send("#sales", "Acme wants a renewal")
    await relay.send("#sales", "Acme is late")
    await cli("react", "sales", id, "+1", "--as", "ada")

    [row] = (await cli("search", "sales", "renewal", "acme", "--json")).rows
    assert (row["id"], row["reactions"]) == (id, {"+1": ["ada"]})
    assert "+1 1" in (await cli("search", "#sales")).stdout
    assert "has no message" in (await cli("react", "sales", "none", "+1", exit_code=2)).stderr

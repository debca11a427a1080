import pytest


@pytest.fixture
def backend(server, namespace):
    """A real server, which the commands' own processes can reach."""
    return {"url": server.url, "namespace": namespace}

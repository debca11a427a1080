import pytest


@pytest.fixture
def collector(app):
    """An agent that gives the data of every message up to "end"."""

    @app.agent("collector")
    async def collector(ctx) -> list:
        seen = []
        while (data := (await ctx.receive()).data) != "end":
            seen.append(data)
        return seen

    return collector

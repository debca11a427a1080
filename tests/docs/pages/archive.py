import sqlite3
from contextlib import closing


async def walk(page):
    await page.run("relay-actors usage")
    with closing(sqlite3.connect(page.folder / "archive.db")) as database:
        ((tenant, _, usd),) = database.execute(await page.take("SELECT tenant"))
    assert (tenant, usd) == ("acme", 0.02)

import json

APP = """
from dataclasses import dataclass
from relay_actors import App

app = App()

@dataclass
class Lead:
    company: str
    revenue: float

@app.agent("scorer")
async def scorer(ctx, lead: Lead) -> None: ...
"""


async def walk(page):
    (page.folder / "leads.py").write_text(APP)
    (page.folder / "leads.csv").write_text("Leads\ncompany;revenue\n" + "Acme;5\n" * 6 + "Initech;1.250\n")
    rows = map(json.loads, (await page.sh("relay-actors map scorer leads.csv --app leads", exit=1)).splitlines())
    (error,) = [row["error"] for row in rows if not row["ok"]]
    await page.shows("row 7", error)

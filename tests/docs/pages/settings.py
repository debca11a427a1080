from relay_actors import Action, LimitExceeded
from tests.docs.pages._errors import error_of


async def walk(page):
    await page.run("Settings(")
    async with page["relay"] as relay:
        await error_of(relay.invoke(Action("store", input=str), "x" * 1_000_000), LimitExceeded)

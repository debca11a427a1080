async def walk(page):
    link = (await page.run("relay-actors serve")).split()[-1]
    assert "#token=" in link
    assert "<!doctype html>" in (await page.sh(f"curl --fail {link}")).lower()

async def walk(page):
    scores = await page.run("relay-actors map")
    assert (scores.count('"ok":true'), scores.count('"tier":"hot"')) == (12, 3)

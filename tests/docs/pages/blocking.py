import asyncio


async def walk(page):
    await page.run("# jobs.py")
    await page.run("relay-actors worker")
    await page.run("with BlockingRelay()")
    await page.run("def start(")

    def as_two_requests():
        job = page["start"](7, "two words")["job"]
        page["relay"].attach(job).result(60)
        return job, page["progress"](job)

    assert await asyncio.to_thread(as_two_requests) == ("order-7", {"words": 2})
    page["relay"].close()

import asyncio
from contextlib import closing
from http.client import HTTPConnection

from prometheus_client.parser import text_string_to_metric_families


async def fetch(port, path, method="GET", body=None, **headers):
    """The status and the text."""

    def request():
        with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
            connection.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
            response = connection.getresponse()
            return response.status, response.read().decode()

    return await asyncio.to_thread(request)


async def becomes(port, path, status):
    """The text, once the route gives that status."""
    async with asyncio.timeout(60):
        while True:
            answer = await fetch(port, path)
            if answer[0] == status:
                return answer[1]
            await asyncio.sleep(0.05)


class Scrape:
    def __init__(self, text):
        self.families = list(text_string_to_metric_families(text))
        self.samples = [sample for family in self.families for sample in family.samples]

    def select(self, metric, /, **labels):
        return [each for each in self.samples if each.name == metric and labels.items() <= each.labels.items()]

    def value(self, metric, /, **labels):
        (sample,) = self.select(metric, **labels)
        return sample.value


async def scrape(port, path="/metrics"):
    status, text = await fetch(port, path)
    assert status == 200, text
    return Scrape(text)


async def scrape_namespace(port):
    """On a loaded machine Redis can be too slow for one scrape, which then leaves the namespace's gauges out."""
    async with asyncio.timeout(60):
        while True:
            if (metrics := await scrape(port)).value("relay_namespace_up"):
                return metrics

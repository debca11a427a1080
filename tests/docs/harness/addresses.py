"""Points the hosts and ports that a page names at the test's own."""

import re
from collections import defaultdict
from urllib.parse import urlsplit

from tests.support.servers import free_port

_PORT = re.compile(r"(localhost:|127\.0\.0\.1:|-port[ =]|port=|_PORT=)(\d{4})\b")
_RESERVED = re.compile(r"(^|\.)(example(\.com|\.org|\.net)?|test|invalid)$")


class Addresses:
    def __init__(self, redis_url):
        self.redis_url = redis_url
        self.ports = defaultdict(free_port, {6379: urlsplit(redis_url).port})
        self.replacements = {}

    def rewrite(self, text):
        for old, new in self.replacements.items():
            text = text.replace(old, new)
        text = re.sub(r"redis://(?!127\.0\.0\.1:\d{5})[\w.:@-]+", self.redis_url, text)
        text = re.sub(r"\bredis-cli (?!-[up] )", f"redis-cli -u {self.redis_url} ", text)
        text = re.sub(r"relay-actors serve\b(?!.*--port)", "relay-actors serve --port 8000", text)
        text = _PORT.sub(lambda found: f"{found[1]}{self.ports[int(found[2])]}", text)
        for url in re.findall(r"\b(?:https?|rediss?|redis\+sentinel)://[\w.:@-]+", text):
            address = urlsplit(url.rstrip(".:"))
            ours = address.hostname in ("localhost", "127.0.0.1") and (address.port or 0) >= 10_000
            assert ours or _RESERVED.search(address.hostname), f"{url} is not the test's: use page.replace"
        return text

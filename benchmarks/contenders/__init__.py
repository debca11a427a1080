"""One module for each system that is measured. Each runs in an environment of its own.

`serve(url, **tuning)` is the worker. `client(url, **tuning)` yields `call(number)`, which sends a small payload that
holds the number, waits for the result, and gives back the number in that.
"""


def payload(number: int) -> dict[str, object]:
    return {"number": number, "company": "Acme", "hot": True}

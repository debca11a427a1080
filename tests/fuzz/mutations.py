"""Seeded changes to an input: to its bytes, to its lines, or to one value inside a line of JSON."""

import json

TOKENS = [
    *(bytes([each]) for each in b"\"',;:\t\r\n\\/[]{}.-+e0 \x00\x80\xff"),
    *(b"\xef\xbb\xbf", b"\xff\xfe", b"\xe9", b"\xed\xa0\x80", "\u0663\u2028\u00b2".encode(), b"\\ud83d", b"```"),
    *(b"null", b"true", b"NaN", b"inf", b"1e999", b"1e-999", b"9" * 20, b"9" * 400, b"9" * 5000, b"[" * 2000),
]
VALUES = [
    *(None, True, False, 0, -1, 1.5, 2**63, 10**400, 1e308, float("inf"), float("nan")),
    *("", "x", "\ud800", "\x00", "0-0", "1-1", "9" * 30 + "-0", [], {}, [[]], [None], {"": {}}),
    json.loads("[" * 600 + "]" * 600),
]


def mutated(data, random, seeds):
    for _ in range(random.choice((1, 1, 2, 4))):
        data = random.choice((_bytes, _lines, _value, _value))(data, random, random.choice(seeds))
    return data


def _bytes(data, random, other):
    start, source = random.randint(0, len(data)), random.randint(0, len(other))
    new = random.choice([b"", random.choice(TOKENS), random.randbytes(1), other[source : source + 16]])
    return data[:start] + new + data[start + random.choice((0, 0, 1, 4, 16, len(data))) :]


def _lines(data, random, other):
    lines = data.split(b"\n")
    at = random.randrange(len(lines))
    lines[at : at + random.randint(0, 1)] = random.choice([[], [random.choice(lines + other.split(b"\n"))]])
    return b"\n".join(lines)


def _value(data, random, other):
    """Changed bytes seldom get past the syntax, to the code that trusts a value's type."""
    lines = data.split(b"\n")
    at = random.randrange(len(lines))
    try:
        root = [json.loads(lines[at])]
        places = list(_places(root, 8))
        (holder, key), (donor, donated) = random.choice(places), random.choice(places)
        holder[key] = random.choice([random.choice(VALUES), json.loads(json.dumps(donor[donated]))])
        if holder is not root and random.random() < 0.15:
            del holder[key]
        lines[at] = json.dumps(root[0]).encode()
    except (ValueError, RecursionError):
        return _bytes(data, random, other)
    return b"\n".join(lines)


def _places(value, depth):
    if depth and isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key], depth - 1)

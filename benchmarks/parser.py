"""Compares StreamParser with re-parsing the text after every piece, and checks that its cost is linear.

    python benchmarks/parser.py

Needs jiter, which comes with the openai and anthropic extras. Times are CPU time.
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Annotated, Literal

import jiter
import msgspec

from relay_actors.llm import StreamParser

PIECE = 16
ROUNDS = 5
MIN_SPEEDUP, MAX_GROWTH = 10, 12


class Lead(msgspec.Struct):
    company: Annotated[str, msgspec.Meta(max_length=80)]
    score: Annotated[int, msgspec.Meta(ge=0, le=100)]
    stage: Literal["new", "warm", "hot"]
    tags: list[str]
    note: str


class Leads(msgspec.Struct):
    leads: list[Lead]


def pieces_of(size: int) -> list[str]:
    def lead(n: int) -> dict[str, object]:
        note = f'Asked about "plan {n % 7}" and wants a call next week.'
        stage = ("new", "warm", "hot")[n % 3]
        return {"company": f"Company {n:05}", "score": n % 101, "stage": stage, "tags": ["b2b", "eu"], "note": note}

    text = json.dumps({"leads": [lead(n) for n in range(size // len(json.dumps(lead(1)) + ", "))]})
    return [text[at : at + PIECE] for at in range(0, len(text), PIECE)]


def stream(pieces: list[str], *, snapshots: bool = False) -> None:
    parser = StreamParser(Leads)
    for piece in pieces:
        parser.feed(piece)
        assert not parser.faults()
        if snapshots:
            parser.snapshot()
    assert isinstance(parser.close().typed, Leads)


def reparse(pieces: list[str]) -> None:
    """The usual way. It validates nothing, which favours it."""
    text = b""
    for piece in pieces:
        text += piece.encode()
        jiter.from_json(text, partial_mode="trailing-strings")


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def main() -> int:
    small, large = pieces_of(200_000), pieces_of(2_000_000)
    # Ten small values against one large one, in turns, so that both meet the same noise for as long.
    rounds = [
        (seconds(lambda: [stream(small) for _ in range(10)]) / 10, seconds(lambda: stream(large)))
        for _ in range(ROUNDS)
    ]
    ours, ours_large = map(min, zip(*rounds, strict=True))
    watched = min(seconds(lambda: stream(small, snapshots=True)) for _ in range(ROUNDS))
    theirs = seconds(lambda: reparse(small))

    speedup, growth = theirs / ours, ours_large / ours
    for label, took, ratio in [
        (f"200 KB, jiter {jiter.__version__} after every piece", theirs, ""),
        ("200 KB, StreamParser, validating", ours, f"{speedup:.1f} times faster (target {MIN_SPEEDUP})"),
        ("200 KB, with a snapshot for every piece", watched, f"{theirs / watched:.1f} times faster"),
        ("2 MB, StreamParser, validating", ours_large, f"{growth:.1f} times 200 KB (limit {MAX_GROWTH})"),
    ]:
        print(f"{label:42}{took:6.3f} s  {ratio}")
    return 0 if speedup >= MIN_SPEEDUP and growth <= MAX_GROWTH else 1


if __name__ == "__main__":
    sys.exit(main())

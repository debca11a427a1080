"""Lines and tables. All text is made printable on its way in, so the only escapes that come out are these colours."""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal

import click
from rich.cells import cell_len

from .terminal import printable

Tone = Literal["plain", "strong", "faint", "good", "warn", "bad", "command"]

_COLOURS = {"good": "green", "warn": "yellow", "bad": "red", "command": "cyan"}


class SafeLine(str):
    """Text that is fit for a terminal. Formatting one gives a plain `str` again, which would be escaped."""

    __slots__ = ()


def line(*parts: object) -> SafeLine:
    return SafeLine("".join(part if isinstance(part, SafeLine) else printable(str(part)) for part in parts))


def paint(text: object, tone: Tone) -> SafeLine:
    if tone == "plain" or text == "":
        return line(text)
    return SafeLine(
        click.style(line(text), _COLOURS.get(tone), bold=tone == "strong" or None, dim=tone == "faint" or None)
    )


def padded(text: object, width: int) -> SafeLine:
    return line(text, " " * (width - _width(line(text))))


def block(text: str, indent: int, tone: Tone = "plain") -> list[SafeLine]:
    """Text of several lines. The indent keeps them from passing for the command's own."""
    if not text:
        return []
    return [line(" " * indent if each else "", paint(each.expandtabs(4), tone)) for each in text.rstrip().split("\n")]


def table(header: Sequence[str], rows: Iterable[Sequence[object]], numbers: Collection[str] = ()) -> list[SafeLine]:
    """Cuts no cell short, so that names can be copied. The columns in `numbers` are set to the right."""
    cells = [[line(cell) for cell in row] for row in rows]
    if any(header):
        cells.insert(0, [paint(title, "faint") for title in header])
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def fit(cell: SafeLine, title: str, width: int) -> str:
        gap = " " * (width - _width(cell))
        return gap + cell if title in numbers else cell + gap

    return [SafeLine("  ".join(map(fit, row, header, widths)).rstrip()) for row in cells]


def _width(text: SafeLine) -> int:
    return cell_len(click.unstyle(text))

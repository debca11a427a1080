"""Numbers as people write them."""

import re
import unicodedata
from decimal import Decimal

_SPACES = r"[ '\u2019]"


def _grammar(mark: str, group: str) -> re.Pattern[str]:
    grouped = (
        rf"[1-9]\d{{0,2}}(?P<group>{group}|{_SPACES})(?:\d{{3}}(?P=group))*\d{{3}}"
        rf"|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}"  # lakhs: 12,34,567
    )
    return re.compile(
        rf"(?P<sign>[-+]?)(?=\d|{mark}\d)(?P<whole>{grouped}|\d*)(?:{mark}(?P<fraction>\d*))?"
        rf"(?P<exponent>[eE][-+]?\d{{1,3}})?",
        re.ASCII,
    )


_GRAMMARS = {".": _grammar(r"\.", ","), ",": _grammar(",", r"\.")}
_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")  # as accountants write it


def number_readings(text: str) -> dict[str, Decimal]:
    """What `text` means under each decimal mark that fits it: `1,5` has one reading, and `1,500` two."""
    if not text.isascii():
        # Wide digits and special spaces, but not all of NFKC, which reads 10² as 102.
        text = "".join(map(_plain, text))
    if negative := _NEGATIVE.fullmatch(text):
        text = "-" + (negative[1] or negative[2])
    readings = {}
    for mark, grammar in _GRAMMARS.items():
        if match := grammar.fullmatch(text):
            whole = re.sub(r"\D", "", match["whole"])
            readings[mark] = Decimal(f"{match['sign']}{whole}.{match['fraction'] or ''}{match['exponent'] or ''}")
    return readings


def _plain(character: str) -> str:
    if character == "\N{MINUS SIGN}":
        return "-"
    if character.isspace():
        return " "
    if unicodedata.east_asian_width(character) == "F":
        return unicodedata.normalize("NFKC", character)
    return str(unicodedata.decimal(character, character))

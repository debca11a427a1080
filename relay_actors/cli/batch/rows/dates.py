"""Dates and times as people write them."""

import re
from contextlib import suppress
from datetime import date, datetime, time

DATE_ORDERS = ("dmy", "mdy", "ymd")

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {"sept": 9} | {
    spelling: number for number, name in enumerate(_MONTH_NAMES.split(), start=1) for spelling in (name, name[:3])
}
_PART = r"(?:(\d{1,4})(?:st|nd|rd|th)?|([a-z]+))"
_DATE = re.compile(rf"{_PART}[-/., ]+{_PART}[-/., ]+(\d{{1,4}})(?:(?:T|,? +)(\d.*))?", re.ASCII | re.IGNORECASE)
_TIME = re.compile(r"(\d{1,2})(:\d\d(?::\d\d(?:[.,]\d+)?)?)? *(?:([AP])M)? *(Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?", re.ASCII)


def date_readings(text: str, *, short_years: bool) -> dict[str, datetime]:
    """What `text` means in each order of day, month and year that fits it: `01/02/2024` has two readings."""
    if not (match := _DATE.fullmatch(" ".join(text.split()))):
        return {}
    parts = (match[1] or match[2], match[3] or match[4], match[5])
    clock = read_time(match[6]) if match[6] else time()
    readings = {}
    for order in DATE_ORDERS:
        day, month, year = (parts[order.index(letter)] for letter in "dmy")
        if clock is None or len(day) > 2 or len(year) not in ((2, 4) if short_years else (4,)):
            continue
        with suppress(ValueError):
            when = date(_full_year(year), _MONTHS.get(month.lower()) or int(month), int(day))
            readings[order] = datetime.combine(when, clock)
    # A year of four digits in front, or a month by name, says nothing of how the file's other dates are ordered.
    if len(readings) == 1 and (len(parts[0]) == 4 or match[2] or match[4]):
        return dict.fromkeys(DATE_ORDERS, *readings.values())
    return readings


def read_time(text: str) -> time | None:
    match = _TIME.fullmatch(" ".join(text.upper().split()))
    if not match or not (match[2] or match[3]):
        return None
    hour, rest, half, zone = int(match[1]), match[2] or ":00", match[3], match[4] or ""
    if half:
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + (12 if half == "P" else 0)
    try:
        return time.fromisoformat(f"{hour:02}{rest}{'Z' if zone.isalpha() else zone}")
    except ValueError:
        return None


def _full_year(digits: str) -> int:
    year = int(digits)
    return year if len(digits) == 4 else year + (1900 if year >= 69 else 2000)  # POSIX's rule

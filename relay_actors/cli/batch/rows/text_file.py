"""From a path to text that can be read more than once.

Detection was measured on tables of names, cities and companies that Faker made, read with chardet 7.8. The margins were
chosen on the same tables. Spellings that no Western language has, such as `Gdañsk`, are refused too, so the misreads
are an upper bound.

- Windows-1252, 1 to 200 rows: 558 read right, 2 refused, none misread.
- Windows-1250, 1254, 1257 or Mac Roman: with 1 row, 23 read right, 95 refused and 14 misread; with 5 rows, 3, 127 and
  2; with 30 or 200, all 176 refused.
- Big5, Greek or Hebrew, 1 to 200 rows: all 120 refused.
"""

import codecs
import logging
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import chardet

from .row import FileError, Unreadable, quote

logger = logging.getLogger("relay_actors")

MAX_ROW = 64 << 20  # characters; far more than a payload, and it bounds what an unclosed quote or bracket can swallow

# What spreadsheets save, and chardet tells apart well.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1252", "cp1251", "cp932", "gb18030", "cp949"),
)
# These would pass for one of those. chardet notices them, but mixes them up too often to be trusted.
_SUSPECTS = ("cp1250", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "big5hkscs", "mac-roman")
_MARGINS: dict[str | None, int] = {"cp1252": 1, "cp1251": 10}
# In a few words chardet misses what no Western language spells: "Gdañsk", "JosŽ", or "Doðan" with no Icelandic vowel.
_GIVEAWAYS = {"cp1250": "ñ(?![aeiouáéíóú])", "mac-roman": "[a-z][ŽŠŒŸ]", "cp1254": r"\A(?=[^áéíóúæø]*\Z).*[ðþÐÞ]"}
_SURE = 0.07  # Text in yet another code page scores less. So does much Western text, which is exempt.
_SAMPLE = 1 << 16
_CELL_END = re.compile(rb'[\x00-\x1f,;"]')  # not |, which is half of some Japanese characters
_UNDECODED = re.compile(r"[\ud800-\udfff]")

# Unlike "surrogateescape", this also marks the broken units of UTF-16.
codecs.register_error("relay_actors.mark", lambda error: ("\udcff", getattr(error, "end", 0)))


@dataclass(frozen=True, slots=True)
class TextFile:
    """`name` is the path as the user gave it, and `path` is that or a pipe's copy."""

    name: Path
    path: Path
    encoding: str

    @property
    def suffix(self) -> str:
        return self.name.suffix.lower()

    def open(self) -> TextIO:
        return self.path.open(encoding=self.encoding, errors="relay_actors.mark")

    def lines(self) -> Iterator[str]:
        with self.open() as stream:
            while line := stream.readline(MAX_ROW):
                if len(line) == MAX_ROW:
                    raise Unreadable(f"it has {MAX_ROW:,} characters or more. Shorten it.")
                yield line

    def encoding_problem(self, text: str) -> str | None:
        """Bytes that do not decode spoil their row only."""
        if bad := _UNDECODED.search(text):
            near = quote(text[max(0, bad.start() - 20) : bad.end() + 20].strip())
            encoding = self.encoding.removesuffix("-sig")
            return f"the text {near} is not valid {encoding}. Save the file as UTF-8, or pass --encoding."
        return None


@contextmanager
def open_text(name: Path, encoding: str | None) -> Iterator[TextFile]:
    with ExitStack() as stack:
        path = name
        # On macOS, every open of /dev/stdin shares one position, even when it is a file.
        if not name.is_file() or name.is_relative_to("/dev"):
            spool = stack.enter_context(tempfile.NamedTemporaryFile(prefix="relay-actors-"))
            with name.open("rb") as pipe:
                shutil.copyfileobj(pipe, spool)
            spool.flush()
            path = Path(spool.name)
        encoding = encoding or _detect_encoding(name, _sample(path))
        try:
            "".encode(encoding)
        except LookupError:
            raise FileError(f"--encoding {encoding} is not an encoding. Try utf-8, cp1252 or shift_jis.") from None
        yield TextFile(name, path, "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding)


def _sample(path: Path) -> bytes:
    """The cells that are not ASCII. Among the rest, a few Russian names would pass for Western text."""
    cells = b""
    with path.open("rb") as stream:
        if b"\0" in (head := stream.read(_SAMPLE)):  # UTF-16, UTF-32 or no text at all, so it has no such cells
            return head
        stream.seek(0)
        while len(cells) < _SAMPLE and (block := stream.read(_SAMPLE) + stream.readline(_SAMPLE)):
            if not block.isascii():
                cells += b"\n".join(cell for cell in _CELL_END.split(block) if not cell.isascii())
    return cells + b"\n" if cells and not block else cells  # or a last accent would pass for UTF-8 that was cut


def _detect_encoding(name: Path, sample: bytes) -> str:
    guesses = chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=_ENCODINGS + _SUSPECTS, compat_names=False
    )
    western = max((guess["confidence"] for guess in guesses if guess["encoding"] == "cp1252"), default=0)
    # Files that are hard to tell are far more often Western, so a rival must win clearly. Windows-1251 scores up to
    # four times as much for "Donà", and a hundred times for Russian.
    found = max(
        (guess for guess in guesses if guess["confidence"] >= western * _MARGINS.get(guess["encoding"], 2)),
        key=lambda guess: guess["confidence"],
    )
    encoding = "utf-8" if found["encoding"] == "ascii" else found["encoding"]
    if encoding and encoding.startswith("utf"):
        return encoding
    if not encoding:
        raise FileError(f"{name} is not a text file. Unpack an archive; save a workbook as CSV or JSON Lines.")
    if encoding == "cp1252" and sample.decode(errors="ignore").isascii():
        text = sample[:200].decode(encoding, errors="replace")
        encoding = next((other for other, sign in _GIVEAWAYS.items() if re.search(sign, text, re.DOTALL)), encoding)
    if encoding in _SUSPECTS:
        if sample.decode(encoding, errors="replace") != sample.decode("cp1252", errors="replace"):
            raise FileError(
                f"{name} is not UTF-8. Pass --encoding {encoding} if it says {_example(sample, encoding)}, or "
                f"--encoding cp1252 if it says {_example(sample, 'cp1252')}. Otherwise save it as UTF-8."
            )
        encoding = "cp1252"
    # Windows-1252 can decode nearly anything, and would garble a UTF-8 file that has one stray byte.
    sure = sample.decode(errors="ignore").isascii() if encoding == "cp1252" else found["confidence"] >= _SURE
    if not sure:
        raise FileError(f"{name} is not all UTF-8. Save it as that, or name its encoding, as in --encoding cp1250.")
    example = _example(sample, encoding)
    logger.warning("%s is not UTF-8; reading it as %s. If %s looks wrong, pass --encoding.", name, encoding, example)
    return encoding


def _example(sample: bytes, encoding: str) -> str:
    return quote(" ".join(sample[:200].decode(encoding, errors="ignore").split()))

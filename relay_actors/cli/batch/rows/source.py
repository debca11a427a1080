"""From a path to text that can be read more than once."""

import codecs
import json
import logging
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from .row import FileError, quote

logger = logging.getLogger("relay_actors")

MAX_ROW = 64 << 20  # characters; more than any payload, and it bounds what an unclosed quote can swallow

_EXPORT = "Save it as CSV or JSON Lines."
_SIGNATURES = {
    b"PK\x03\x04": f"is a workbook (.xlsx, .ods) or a zip archive. {_EXPORT}",
    b"\xd0\xcf\x11\xe0": f"is an Excel workbook (.xls). {_EXPORT}",
    b"PAR1\x15": f"is a Parquet file. {_EXPORT}",
    b"%PDF-": f"is a PDF. {_EXPORT}",
    b"\x1f\x8b": "is compressed with gzip. Unpack it first.",
    b"```": "starts with a Markdown code fence. Delete the ``` lines.",
}
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a]")
_UNDECODED = re.compile(r"[\ud800-\udfff]")
# Western text has accents here and there; Cyrillic, Greek or CJK read as Windows-1252 has nothing else.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{4}|[\x81\x8d\x8f\x90\x9d]")

# Unlike "surrogateescape", this also marks the broken units of UTF-16.
codecs.register_error("relay_actors.mark", lambda error: ("\udcff", getattr(error, "end", 0)))


@dataclass(frozen=True, slots=True)
class TextFile:
    name: Path  # as the user gave it
    file: Path
    encoding: str

    @property
    def suffix(self) -> str:
        return self.name.suffix.lower()

    def open(self) -> TextIO:
        return self.file.open(encoding=self.encoding, errors="relay_actors.mark")

    def encoding_problem(self, text: str) -> str | None:
        """Bytes that do not decode spoil their row only."""
        if bad := _UNDECODED.search(text):
            near = quote(text[max(0, bad.start() - 20) : bad.end() + 20].strip())
            encoding = self.encoding.removesuffix("-sig")
            return f"the text {near} is not valid {encoding}. Save the file as UTF-8, or pass --encoding."
        return None


@contextmanager
def open_source(path: Path, encoding: str | None) -> Iterator[TextFile]:
    with ExitStack() as stack:
        file = path
        # On macOS, every open of /dev/stdin shares one position, even when it is a file.
        if not path.is_file() or path.is_relative_to("/dev"):
            spool = stack.enter_context(tempfile.NamedTemporaryFile(prefix="relay-actors-"))
            with path.open("rb") as pipe:
                shutil.copyfileobj(pipe, spool)
            spool.flush()
            file = Path(spool.name)
        with file.open("rb") as stream:
            head = stream.read(4096)
        for signature, what in _SIGNATURES.items():
            if head.startswith(signature):
                raise FileError(f"{path} {what}")
        # json's detector knows the byte-order marks, and UTF-16 and UTF-32 without one.
        unicode = json.detect_encoding(head)
        if not encoding and _is_binary(head, unicode):
            raise FileError(f"{path} is not a text file. {_EXPORT}")
        if encoding:
            yield TextFile(path, file, _named_encoding(encoding))
        else:
            yield TextFile(path, file, _unmarked_encoding(path, file) if unicode == "utf-8" else unicode)


def _is_binary(head: bytes, unicode: str) -> bool:
    text = head.decode(unicode, errors="replace")
    if unicode.endswith(("-le", "-be")) and not text[:2].isascii():  # a NUL near the start, but not UTF-16 after all
        return True
    return len(_CONTROL.findall(text)) > max(2, len(text) // 20)


def _named_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise FileError(f"--encoding {name} is not an encoding. Try utf-8, utf-16, cp1252 or shift_jis.") from None
    return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name


def _unmarked_encoding(name: Path, file: Path) -> str:
    """UTF-8, or else what Excel saves in the West. Statistical detectors take a few accented names for another page."""
    samples = _non_ascii_lines(file, 200)
    if not samples or any(map(_is_utf8, samples)):
        return "utf-8"
    if any(map(_NOT_WESTERN.search, samples)):
        raise FileError(
            f"{name} is neither UTF-8 nor Windows-1252. Save it as UTF-8, or name its encoding, as in "
            f"--encoding cp1251 or --encoding shift_jis."
        )
    start = next(index for index, byte in enumerate(samples[0]) if byte > 0x7F)
    example = quote(samples[0][max(0, start - 20) :].decode("cp1252").strip())
    logger.warning("%s is not UTF-8; reading it as Windows-1252. If %s looks wrong, pass --encoding.", name, example)
    return "cp1252"


def _non_ascii_lines(file: Path, count: int) -> list[bytes]:
    lines: list[bytes] = []
    with file.open("rb") as stream:
        while len(lines) < count and (block := stream.read(1 << 16) + stream.readline(1 << 16)):
            if not block.isascii():
                lines += [line for line in block.splitlines() if not line.isascii()]
    return lines


def _is_utf8(line: bytes) -> bool:
    try:
        # Incremental, because a very long line may have been cut inside a character.
        return not codecs.getincrementaldecoder("utf-8")().decode(line).isascii()
    except UnicodeDecodeError:
        return False

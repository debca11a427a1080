"""Providers take few kinds of file: PDFs, and little else. Text and images can go as what they are."""

import re
from base64 import b64encode
from contextlib import suppress
from email.message import EmailMessage

from relay_actors.llm.messages import Block, File, Image, Text

PDF = "application/pdf"
_TEXT_TYPES = re.compile(r"text/.*|.*[/+-](json|ndjson|jsonl|xml|yaml|toml|csv|sql|javascript)")
_UTF_16_MARKS = (b"\xff\xfe", b"\xfe\xff")


def media_type_of(file: File) -> str:
    """Without its parameters."""
    return file.media_type.partition(";")[0].strip().lower()


def data_url(file: File) -> str:
    return f"data:{media_type_of(file)};base64,{b64encode(file.data).decode()}"


def text_of(file: File) -> str | None:
    """None if it is not text. Its type alone cannot tell: browsers call a CSV `application/vnd.ms-excel`."""
    if (media_type := media_type_of(file)) == PDF:
        return None
    header = EmailMessage()
    header["content-type"] = file.media_type
    encoding = "utf-16" if file.data.startswith(_UTF_16_MARKS) else header.get_content_charset("utf-8")
    with suppress(UnicodeError, LookupError):
        if "\0" not in (text := file.data.decode(encoding)):
            return text.removeprefix("\ufeff")
    if not _TEXT_TYPES.fullmatch(media_type):
        return None
    import chardet  # Slow to import, and seldom needed.

    return file.data.decode(chardet.detect(file.data)["encoding"] or "utf-8", errors="replace")


def unpacked(block: Block) -> Block:
    """A file of text as `Text` under its name, and a picture as an `Image`. Any other block is left as it is."""
    if not isinstance(block, File):
        return block
    if (text := text_of(block)) is not None:
        return Text(f"The file {block.name}:\n{text}")
    return Image(data_url(block)) if media_type_of(block).startswith("image/") else block

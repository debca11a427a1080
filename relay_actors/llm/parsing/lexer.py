"""Turns text into tokens, and can stop and resume at any character."""

import re
from collections.abc import Callable
from typing import Protocol

from relay_actors.llm.parsing.literals import is_literal

_WORD = r"""[^\s{}\[\]:,/"']"""
_TOKEN = re.compile(
    rf"""[\s\ufeff]*+(?:
        (?P<mark>[{{}}\[\]:,])
      | "(?P<plain>[^"\\\x00-\x1f]*+)"
      | (?P<quote>["'])
      | (?P<comment>/[/*])
      | (?P<slash>/)
      | (?P<word>{_WORD}+)
    )""",
    re.VERBOSE,
)
_REST_OF_WORD = re.compile(f"{_WORD}*")
_REST_OF_QUOTED_WORD = re.compile(f"(?:{_WORD}|[\"'])*+")
_STRING_STOPS = {quote: re.compile(rf"[{quote}\\\x00-\x1f]") for quote in "\"'"}

_HEX = "[0-9a-fA-F]"
_HIGH, _LOW = f"[dD][89abAB]{_HEX}{{2}}", f"[dD][c-fC-F]{_HEX}{{2}}"
_UNICODE_ESCAPE = re.compile(rf"\\u({_HIGH})\\u({_LOW})|\\u({_HEX}{{4}})")
# A high surrogate counts as unfinished until it is clear whether its other half follows.
_UNFINISHED_ESCAPE = re.compile(rf"\\(u({_HEX}{{0,3}}|{_HIGH}(\\(u{_HEX}{{0,3}})?)?))?")
_PYTHON_ESCAPE = re.compile(rf"\\x({_HEX}{{2}})|\\U(000{_HEX}{{5}}|0010{_HEX}{{4}})")
_UNFINISHED_PYTHON_ESCAPE = re.compile(rf"\\(x{_HEX}?|U{_HEX}{{0,7}})")
_ESCAPES = {'"': '"', "'": "'", "\\": "\\", "/": "/", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}


class Sink(Protocol):
    """Takes the tokens. The lexer stops once `ended` is true."""

    ended: bool

    @property
    def in_json(self) -> bool:
        """Whether an object or an array is open, and unlikely to be brackets in prose."""

    @property
    def after_colon(self) -> bool:
        """Whether the value of an object's member comes next."""

    def mark(self, mark: str) -> bool:
        """Take a punctuation mark, or end and return False to leave it unread."""

    def string(self, text: str) -> None: ...

    def word(self, text: str) -> None: ...

    def raw_control(self) -> None:
        """A string holds an unescaped line break or other control character."""

    def repair(self, message: str) -> None: ...


class Lexer:
    """Gives tokens to a sink. `_resume` is the method that goes on with a token that the last piece left open."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._resume: Callable[[str, int], int] | None = None
        self._pieces: list[str] = []
        self._quote = ""
        self.string_length = 0

    @property
    def in_string(self) -> bool:
        return bool(self._quote)

    def open_string(self) -> str:
        """What has arrived of the string being read."""
        self._pieces[:] = ["".join(self._pieces)]
        return self._pieces[0]

    def scan(self, text: str, at: int) -> int:
        """Read from `at` and say how far. Unless the sink has ended, the few characters left must be sent again."""
        sink, end = self._sink, len(text)
        while at < end and not sink.ended:
            if self._resume is not None:
                reading = self._resume
                at = reading(text, at)
                if self._resume == reading:
                    break
                continue
            token = _TOKEN.match(text, at)
            if token is None:
                return end
            at = token.end()
            match token.lastgroup:
                case "mark":
                    if not sink.mark(token["mark"]):
                        return at - 1
                case "plain":
                    sink.string(token["plain"])
                case "word" if at < end and text[at] not in "\"'" and token["word"] != "#":
                    sink.word(token["word"])
                case "word":
                    self._pieces, self._resume = [token["word"]], self._word
                case "quote":
                    self._pieces, self._quote, self._resume = [], token["quote"], self._string
                    if self._quote == "'":
                        sink.repair("read a single-quoted string")
                case "comment":
                    sink.repair("skipped a comment")
                    self._resume = self._line_comment if token["comment"] == "//" else self._block_comment
                case "slash" if at == end:
                    return at - 1
                case "slash":
                    sink.word("/")
        return at

    def flush_word(self) -> None:
        """Take the end of the text as the end of the word being read, if there is one."""
        if self._resume in (self._word, self._quoted_word):
            self._resume = None
            self._sink.word("".join(self._pieces))

    def _word(self, text: str, at: int) -> int:
        at = self._extend_word(_REST_OF_WORD, text, at)
        if at == len(text):
            return at
        word = "".join(self._pieces)
        if word == "#" and text[at] == " " and self._sink.in_json:  # Elsewhere it is a heading, or a colour.
            self._sink.repair("skipped a comment")
            self._resume = self._line_comment
        elif text[at] in "\"'" and not (self._sink.after_colon and is_literal(word)):
            # `"a":1"b"` lacks a comma, but `it's` is one word, and in `"say "1" now"` the quotes lack escapes.
            self._resume = self._quoted_word
        else:
            self.flush_word()
        return at

    def _quoted_word(self, text: str, at: int) -> int:
        at = self._extend_word(_REST_OF_QUOTED_WORD, text, at)
        if at < len(text):
            self.flush_word()
        return at

    def _extend_word(self, pattern: re.Pattern[str], text: str, at: int) -> int:
        rest = pattern.match(text, at)
        assert rest is not None
        self._pieces.append(rest[0])
        return rest.end()

    def _string(self, text: str, at: int) -> int:
        stops = _STRING_STOPS[self._quote]
        while stop := stops.search(text, at):
            self._keep(text[at : stop.start()])
            at = stop.start()
            if stop[0] == self._quote:
                self._quote, self._resume, self.string_length = "", None, 0
                self._sink.string("".join(self._pieces))
                return at + 1
            if stop[0] != "\\":
                self._sink.raw_control()
                if self._sink.ended:
                    return at
                self._keep(stop[0])
                at += 1
            elif _UNFINISHED_ESCAPE.fullmatch(text, at) or _UNFINISHED_PYTHON_ESCAPE.fullmatch(text, at):
                return at
            else:
                at = self._escape(text, at)
        self._keep(text[at:])
        return len(text)

    def _escape(self, text: str, at: int) -> int:
        if simple := _ESCAPES.get(text[at + 1]):
            self._keep(simple)
            return at + 2
        if escape := _UNICODE_ESCAPE.match(text, at):
            high, low, single = escape.groups()
            self._keep(chr(int(single, 16)) if single else bytes.fromhex(high + low).decode("utf-16-be"))
            return escape.end()
        if self._quote == "'" and (escape := _PYTHON_ESCAPE.match(text, at)):
            self._keep(chr(int(escape[1] or escape[2], 16)))
            return escape.end()
        # Most likely a regular expression or a Windows path, which needs its backslash.
        self._sink.repair("kept the backslash of an unknown escape")
        self._keep("\\")
        return at + 1

    def _keep(self, piece: str) -> None:
        self._pieces.append(piece)
        self.string_length += len(piece)

    def _line_comment(self, text: str, at: int) -> int:
        end = text.find("\n", at)
        if end < 0:
            return len(text)
        self._resume = None
        return end

    def _block_comment(self, text: str, at: int) -> int:
        end = text.find("*/", at)
        if end < 0:
            return len(text) - 1 if text.endswith("*") else len(text)
        self._resume = None
        return end + 2

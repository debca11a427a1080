"""Turns text into tokens, and can stop and resume at any character."""

import re
from collections.abc import Callable
from typing import Protocol

_WORD = r"[^\s{}\[\]:,/]"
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
_STRING_STOPS = {quote: re.compile(rf"[{quote}\\\x00-\x1f]") for quote in "\"'"}

_HEX = "[0-9a-fA-F]"
_HIGH, _LOW = f"[dD][89abAB]{_HEX}{{2}}", f"[dD][c-fC-F]{_HEX}{{2}}"
_UNICODE_ESCAPE = re.compile(rf"\\u({_HIGH})\\u({_LOW})|\\u({_HEX}{{4}})")
# A high surrogate counts as unfinished until it is clear whether its other half follows.
_UNFINISHED_ESCAPE = re.compile(rf"\\(u({_HEX}{{0,3}}|{_HIGH}(\\(u{_HEX}{{0,3}})?)?))?")
_ESCAPES = {'"': '"', "'": "'", "\\": "\\", "/": "/", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}


class Sink(Protocol):
    """Takes the tokens. The lexer stops once `ended` is true."""

    ended: bool

    def mark(self, mark: str) -> bool:
        """Take a punctuation mark, or end and return False to leave it unread."""

    def string(self, text: str) -> None: ...

    def word(self, text: str) -> None: ...

    def raw_control(self) -> None:
        """A string holds an unescaped line break or other control character."""

    def repair(self, message: str) -> None: ...


class Lexer:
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
                at = self._resume(text, at)
                if self._resume is not None:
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
                case "word" if at < end:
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
        if self._resume == self._word:
            self._resume = None
            self._sink.word("".join(self._pieces))

    def _word(self, text: str, at: int) -> int:
        rest = _REST_OF_WORD.match(text, at)
        assert rest is not None
        self._pieces.append(rest[0])
        if rest.end() < len(text):
            self.flush_word()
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
            elif _UNFINISHED_ESCAPE.fullmatch(text, at):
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

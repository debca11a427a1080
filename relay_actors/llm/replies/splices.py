"""Finds where a continuation takes up the text that was cut off."""

import re

_ANCHOR_LENGTH = 24
_PREAMBLE = re.compile(r'(?:[^"{}\[\]]*\n)?\s*(?:<tool_call[^>]*>\s*)?')  # Whole lines with no JSON in them.


class Prefill:
    """Providers refuse a prefill that ends in white space, so it is left off, and dropped if it comes again."""

    joined = True
    held = ""

    def __init__(self, written: str) -> None:
        self.text = written.rstrip()
        self._space = written[len(self.text) :]

    def feed(self, text: str) -> str:
        while text and self._space:
            if text[0] == self._space[0]:
                text, self._space = text[1:], self._space[1:]
            else:
                self._space = ""
        return text


class Remainder:
    """The model is asked to repeat the last few characters first. Once it has, they act as a prefill.

    That shows exactly where the new text begins, through a preamble, a fence or doubt about a space at the cut.
    """

    def __init__(self, unfinished: str) -> None:
        self._rest = Prefill(unfinished)
        self._old = unfinished.strip()
        self.anchor = self._old[-_ANCHOR_LENGTH:].lstrip()
        self.joined = not self.anchor
        self.held = ""

    def feed(self, text: str) -> str:
        if not self.joined:
            self.held += text
            if (end := self._end_of_repeat()) is None:
                return ""
            self.joined, text, self.held = True, self.held[end:], ""
        return self._rest.feed(text)

    def _end_of_repeat(self) -> int | None:
        at = self.held.find(self.anchor)
        if at < 0:
            return None
        preamble = _PREAMBLE.match(self.held, 0, at)
        assert preamble is not None
        start, end = preamble.end(), at + len(self.anchor)
        # Records repeat their keys, so an anchor further on may belong to new text, which must not be skipped.
        if start == at or (self._old.endswith(self.held[start:end]) and self._old.count(self.anchor) == 1):
            return end
        return start + len(self._old) if self.held.startswith(self._old, start) else None

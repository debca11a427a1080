"""Finds where a continuation takes up the text that was cut off."""

_ANCHOR_LENGTH = 24


class Remainder:
    """The model is asked to repeat the last few characters first.

    That shows exactly where the new text begins, through a preamble, a fence or doubt about a space at the cut.
    """

    def __init__(self, unfinished: str) -> None:
        self.anchor = unfinished[-_ANCHOR_LENGTH:].lstrip()  # Servers strip a reply's leading space.
        self.joined = not self.anchor
        self.held = ""
        self._unfinished = unfinished.lstrip()

    def feed(self, text: str) -> str:
        if self.joined:
            return text
        self.held += text
        at = self.held.find(self.anchor)
        if at < 0:
            return ""
        end = at + len(self.anchor)
        # A model that starts over may pass an earlier copy of the anchor, so then all of the old text must match.
        start = self.held.find(self._unfinished[:_ANCHOR_LENGTH], 0, end)
        if 0 <= start < at:
            if not self.held.startswith(self._unfinished, start):
                return ""
            end = start + len(self._unfinished)
        self.joined, new, self.held = True, self.held[end:], ""
        return new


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

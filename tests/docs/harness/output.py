"""Compares the output that a page shows with the real one."""

import re


def assert_shown(block, shown, actual):
    """Spacing is ignored, and `...` stands for anything."""
    if "varies" in block.marks:
        assert actual.strip(), f"{block} shows output, and there was none"
        return
    expected, got = (_plain(text, "numbers vary" in block.marks) for text in (shown, actual))
    pattern = ".*".join(re.escape(part.strip()) for part in re.split(r"\.\.\.|…", expected))
    assert re.fullmatch(pattern, got), f"{block} shows:\n{shown}\nbut the output was:\n{actual}"


def _plain(text, numbers_vary):
    if numbers_vary:
        text = re.sub(r"(?:[\w-]|\.(?=\d))*\d(?:[\w-]|\.(?=\d))*", "0", text)
    return " ".join(text.split())

"""The library's errors advise a Python programmer. This is what to tell someone at a shell in their place."""

import re

_FOR_A_SHELL = {
    r'if_exists="replace"$': "--if-exists replace",
    r"agent\.events\(\)$": "`relay-actors show NAME`",
    r'^after must be "oldest", a datetime, relay\.cursor\(\) or': "--after must be oldest, or",
    r"call relay\.resume\(.*\)\.$": "resume it.",
}


def for_a_shell(message: str) -> str:
    for pattern, words in _FOR_A_SHELL.items():
        message = re.sub(pattern, words, message)
    return message

"""Finds a page's code blocks and their marks, and tells what is to be done with each."""

import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

SHELLS = {"sh", "bash", "console"}
DATA = {"json", "yaml", "toml", "ini"}
MARKS = {"skip", "background until", "exit", "file", "schema", "varies", "numbers vary"}
_FILE_COMMENT = re.compile(r"(?:#|//) ([\w./-]*\w\.[a-z]+|Dockerfile)(, continued)?\n")


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    language: str
    text: str
    marks: dict

    def __str__(self):
        return f"{self.page.name}:{self.line}"

    @property
    def file(self):
        named = _FILE_COMMENT.match(self.text)
        return self.marks.get("file") or (named and named[1])

    @property
    def continues(self):
        named = _FILE_COMMENT.match(self.text)
        return bool(named and named[2])

    @property
    def kind(self):
        if "skip" in self.marks:
            return "skipped"
        if self.file:
            return "excerpt" if "file" not in self.marks and (ROOT / self.file).is_file() else "file"
        if self.language in SHELLS:
            return "shell"
        if self.language in DATA:
            return "data"
        return {"python": "python", "text": "output"}.get(self.language, "other")

    def commands(self):
        """Each command of a shell block, with the output that is shown for it, if any."""
        if self.language != "console":
            return [(self.text, None)]
        found = re.findall(r"^\$ ((?:.*\\\n)*.*\n)((?:(?!\$ ).*\n)*)", self.text, re.MULTILINE)
        assert found, f"{self}: a console block has commands that begin with '$ '"
        return [(command, shown or None) for command, shown in found]


def blocks_of(page):
    blocks, marks = [], {}
    for token in MarkdownIt().parse(page.read_text()):
        if token.type in ("fence", "code_block"):
            blocks.append(Block(page, token.map[0] + 1, token.info.strip(), token.content, marks))
            marks = {}
        elif token.type == "html_block" and (mark := re.match(r"\s*<!-- test (.*?) -->", token.content, re.DOTALL)):
            name, _, value = mark[1].partition(":")
            assert name in MARKS, f"{page.name}:{token.map[0] + 1}: the marks are {sorted(MARKS)}, not {name!r}"
            marks[name] = value.strip()
        else:
            assert not marks, f"{page.name}: the mark {marks} is not just above a code block"
    return blocks

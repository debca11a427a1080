"""Reads the JSON that models write: characters (`lexer`), one value (`builder`), the choice among values (`parser`)."""

"""Reads a user's file as one JSON value for each row, by the JSON Schema of the type that the rows should have."""

from .reader import read_rows as read_rows
from .row import FileError as FileError
from .row import Row as Row

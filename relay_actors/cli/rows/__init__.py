"""Reads a user's file as one JSON value for each row, by the JSON Schema of the type that the rows should have."""

from relay_actors.cli.rows.reader import read_rows as read_rows
from relay_actors.cli.rows.row import FileError as FileError
from relay_actors.cli.rows.row import Row as Row

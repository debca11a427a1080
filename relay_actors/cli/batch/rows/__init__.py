"""Reads a user's file as one JSON value for each row, by the JSON Schema of the type that the rows should have.

reader.py leads through it: text_file.py decodes, table.py or json_records.py splits the text into rows, and values.py
converts each. Whatever has two readings is an error that names the option which settles it, and never a guess.
"""

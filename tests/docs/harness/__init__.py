"""Runs the manual's code blocks. tests/docs/README.md says how to write a page that passes."""

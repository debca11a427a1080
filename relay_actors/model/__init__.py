"""Definitions and values. Nothing here does I/O."""

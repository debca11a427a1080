"""Fuzzing of the project's own parsers. test_fuzz.py is the quick run, and scripts/fuzz the long one."""

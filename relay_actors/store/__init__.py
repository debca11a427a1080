"""The only code that speaks Redis, and the only code that knows a key, a reply's shape or how a head is stored.

The layers above submit the typed commands of `commands/`, and read streams through `logs.py` and `streams.py`.
"""

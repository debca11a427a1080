"""The JSON-lines contract: an agent's log as lines out, and a person's or a script's decisions as lines in.

docs/interfaces/json-lines.md describes it, and `relay-actors run` and `attach` speak it.
"""

"""One support desk, written in three frameworks. Run one with `relay-actors worker workers.frameworks.MODULE:app`.

Each is a chat of the kind `support`. It uses the model in `RELAY_MODEL`, or else a stand-in that needs no key.
"""

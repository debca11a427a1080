"""Runs an app's workers: one in this process (process.py), or several in children that a `Supervisor` keeps alive.

A child runs __main__.py. The two ends of its control socket are child.py and parent.py, with control.py's messages.
"""

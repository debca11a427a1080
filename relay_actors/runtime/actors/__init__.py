"""Stateful actors: agents whose log is their events, and whose inbox is their calls."""

"""Reads of a whole namespace, and of actors' state."""

"""Conversations as durable agents."""

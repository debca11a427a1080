"""Durable listeners: consumer groups on the feed."""

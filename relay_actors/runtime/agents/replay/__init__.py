"""Matching an agent's operations with its log, and giving it their outcomes in a fixed order."""

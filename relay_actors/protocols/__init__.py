"""Agents and their logs in the formats that other programs speak."""
